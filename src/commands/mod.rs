//! The commands. Each parses all its arguments, then acts, then returns its reply.
//!
//! To add one, declare it beside its handler, under its syntax line, and name it in [`ALL`].
//! In a `complexity`, N is the number of stored members.

/// The `run` of a [`Command`].
macro_rules! handler {
    ($function:ident) => {{
        struct This;
        impl $crate::server::Handler for This {
            fn run(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
                $crate::active_expire::run_repairs_for(ctx, args.rest());
                $function(ctx, args)
            }
        }
        $crate::server::EntryPoint::of::<This>()
    }};
}

mod add;
mod algebra;
mod allow;
mod holders;
mod info;
mod list;
mod lookup;
mod operator;
mod random;
mod remove;
mod rows;
mod scan;
mod snapshot;
mod values;

use crate::error::{Error, Result};
use crate::format::record::{MAX_HOLDER_BYTES, MAX_VALUE_BYTES};
use crate::server::{Arg, Args, Command, Context, Mode, Str};
use crate::set::ExpiringSet;

pub const ALL: &[Command] = &[
    add::ADD,
    add::ADDAT,
    add::PADDAT,
    add::MADD,
    add::TOUCH,
    values::UPDATE,
    values::GET,
    values::MGET,
    holders::RELEASE,
    holders::HOLDERS,
    allow::ALLOW,
    allow::SUM,
    remove::REM,
    remove::POP,
    list::MEMBERS,
    list::CARD,
    lookup::ISMEMBER,
    lookup::MISMEMBER,
    lookup::TTL,
    lookup::PTTL,
    lookup::PEXPIRETIME,
    list::RANDMEMBER,
    scan::SCAN,
    algebra::INTER,
    algebra::INTERCARD,
    algebra::UNION,
    algebra::DIFF,
    snapshot::SNAPSHOT,
    info::INFO,
    operator::RULE,
    scan::SCANKEYS,
    operator::HELP,
];

// Arguments that several files declare.
const MEMBER: Arg = Arg::string(c"member");
const VALUE: Arg = Arg::string(c"value");
const HOLDER: Arg = Arg::string(c"holder");
const WINDOW: Arg = Arg::double(c"window");
const SECONDS: Arg = Arg::double(c"seconds");
const COUNT: Arg = Arg::integer(c"count");
const WITHIN: Arg = SECONDS.after(c"WITHIN").optional();

/// `None` for a missing key.
fn read<'c>(ctx: &'c mut Context, key: &'c Str) -> Result<Option<ExpiringSet<'c>>> {
    let now = ctx.now();
    ExpiringSet::open(ctx, key, Mode::Read, now)
}

fn at_most<'a>(word: &'a Str, what: &'static str, max_bytes: usize) -> Result<&'a Str> {
    if word.bytes().len() > max_bytes { Err(Error::TooLong(what, max_bytes)) } else { Ok(word) }
}

fn value<'a>(args: &mut Args<'a>) -> Result<&'a Str> {
    at_most(args.next("a value")?, "the value", MAX_VALUE_BYTES)
}

fn holder<'a>(args: &mut Args<'a>) -> Result<&'a Str> {
    at_most(args.next("a holder's name")?, "the holder's name", MAX_HOLDER_BYTES)
}
