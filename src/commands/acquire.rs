//! `ACQUIRE`: a lease with a fencing token and a queue.

use super::common::{HOLDER, MEMBER, TTL, VALUE, WAIT, holder, new_member, value};
use crate::args::number::{self, POSITIVE};
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::format::time::{Deadline, Millis};
use crate::lease::{self, Outcome, Request};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply, Ticket};
use crate::state::{Outlook, Retry, Twin};
use crate::waiting::{self, NEWCOMER, Wait};

const MAXCARD: Arg = Arg::integer(c"n").after(c"MAXCARD").optional();

/// `EXPSET.ACQUIRE key member ttl holder [MAXCARD n] [VALUE v] [WAIT seconds]`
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
        WAIT.optional(),
    ],
    run: handler!(ACQUIRE, streamed acquire),
};

static RETRY: Retry = Retry { command: &ACQUIRE, look, grant, refuse: |_, _, _| Ok(Reply::Nil) };

fn acquire(ctx: &mut Context, args: Args<'_>, out: &mut Replies) -> Result<()> {
    let (all_args, now) = (args.rest(), ctx.now());
    let (request, timeout) = parse(args, now)?;
    waiting::serve_ahead(ctx, &[request.key], true);
    let (place, passes_at) = match lease::acquire(ctx, &request, now, NEWCOMER)? {
        Outcome::Granted(token) => {
            out.send(Reply::Integer(token));
            return Ok(());
        }
        Outcome::Refused(place, passes_at) => (place, passes_at),
    };
    let waits = timeout.is_some_and(|timeout| {
        let twins = vec![Twin::new(ctx.db(), request.key, Some(request.member), request.holder)];
        waiting::begin(
            ctx,
            out,
            Wait { retry: &RETRY, args: all_args, timeout, twins, place, passes_at },
        )
    });
    if !waits {
        out.send(Reply::Nil);
    }
    Ok(())
}

fn look(ctx: &mut Context, args: Args<'_>, ticket: Ticket) -> Result<Outlook> {
    let now = ctx.now();
    let (request, _) = parse(args, now)?;
    lease::look(ctx, &request, now, ticket)
}

fn grant(ctx: &mut Context, args: Args<'_>, ticket: Ticket) -> Result<Reply> {
    let now = ctx.now();
    let (request, _) = parse(args, now)?;
    Ok(match lease::acquire(ctx, &request, now, ticket)? {
        Outcome::Granted(token) => Reply::Integer(token),
        Outcome::Refused(..) => Reply::Nil,
    })
}

/// The request, and when its wait ends if it has one.
fn parse(mut args: Args<'_>, now: Millis) -> Result<(Request<'_>, Option<Deadline>)> {
    let (key, member) = (args.next("key")?, new_member(&mut args)?);
    let (deadline, holder) = (number::ttl(args.bytes("ttl")?, now)?, holder(&mut args)?.bytes());
    if holder.is_empty() {
        return Err(Error::invalid(
            "holder",
            holder,
            "it names this one acquisition, so it cannot be empty",
        ));
    }
    let (mut maxcard, mut new_value, mut timeout) = (None, None, None);
    while !args.is_empty() {
        if args.accept("MAXCARD") {
            set_once(&mut maxcard, "MAXCARD", args.count("MAXCARD", POSITIVE)?)?;
        } else if args.accept("VALUE") {
            set_once(&mut new_value, "VALUE", value(&mut args)?)?;
        } else if args.accept("WAIT") {
            set_once(&mut timeout, "WAIT", number::wait(args.bytes("seconds after WAIT")?, now)?)?;
        } else {
            return Err(args.unexpected("MAXCARD, VALUE or WAIT"));
        }
    }
    Ok((Request { key, member, deadline, holder, maxcard, value: new_value }, timeout))
}
