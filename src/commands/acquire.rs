//! `ACQUIRE`: a lease with a fencing token and a queue.

use super::common::{HOLDER, MEMBER, TTL, VALUE, holder, new_member, value};
use super::waiters::{WAIT_OPTIONS, WaitOptions};
use crate::args::number::{self, POSITIVE};
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::lease::Request;
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies};
use crate::waiting;

const MAXCARD: Arg = Arg::integer(c"n").after(c"MAXCARD").optional();

/// `EXPSET.ACQUIRE key member ttl holder [MAXCARD n] [VALUE v] [WAIT seconds [INBOX inbox]]`
pub const ACQUIRE: Command = Command {
    name: c"expset.acquire",
    summary: c"Takes a lease on a member, waiting its turn if asked, and returns a fencing token.",
    complexity: c"O(log N)",
    since: c"0.3.0",
    arity: -5,
    fast: false,
    access: Access::Wait,
    keys: Keys::First,
    args: &[
        Arg::KEY,
        MEMBER,
        TTL,
        HOLDER,
        MAXCARD,
        VALUE.after(c"VALUE").optional(),
        WAIT_OPTIONS.optional(),
    ],
    run: handler!(ACQUIRE, streamed acquire),
};

fn acquire(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let (key, member) = (args.next("key")?, new_member(&mut args)?);
    let ttl = args.parsed("ttl", number::duration_or_infinity)?;
    let holder = holder(&mut args)?.bytes();
    if holder.is_empty() {
        let why = "it names this one acquisition, so it cannot be empty";
        return Err(Error::invalid("holder", holder, why));
    }
    let (mut maxcard, mut new_value, mut wait) = (None, None, WaitOptions::default());
    while !args.is_empty() {
        if args.accept("MAXCARD") {
            set_once(&mut maxcard, "MAXCARD", args.count("MAXCARD", POSITIVE)?)?;
        } else if args.accept("VALUE") {
            set_once(&mut new_value, "VALUE", value(&mut args)?)?;
        } else if !wait.accept(&mut args)? {
            return Err(args.unexpected("MAXCARD, VALUE, WAIT or INBOX"));
        }
    }
    let wait = wait.resolve(ctx, &ACQUIRE)?;
    waiting::acquire(
        ctx,
        out,
        &Request { key, member, holder, value: new_value, ttl, maxcard },
        wait,
    )
}
