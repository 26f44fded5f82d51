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
mod info;
mod list;
mod lookup;
mod random;
mod remove;

use crate::error::Result;
use crate::server::{Arg, Command, Context, Mode, Str};
use crate::set::ExpiringSet;

pub const ALL: &[Command] = &[
    add::ADD,
    add::ADDAT,
    add::PADDAT,
    add::MADD,
    add::TOUCH,
    remove::REM,
    remove::POP,
    allow::ALLOW,
    list::MEMBERS,
    list::CARD,
    lookup::ISMEMBER,
    lookup::MISMEMBER,
    lookup::TTL,
    lookup::PTTL,
    lookup::PEXPIRETIME,
    list::RANDMEMBER,
    list::SCAN,
    algebra::INTER,
    algebra::INTERCARD,
    algebra::UNION,
    algebra::DIFF,
    info::INFO,
];

// Arguments that several files declare.
const MEMBER: Arg = Arg::string(c"member");
const WINDOW: Arg = Arg::double(c"window");
const SECONDS: Arg = Arg::double(c"seconds");
const COUNT: Arg = Arg::integer(c"count");
const WITHIN: Arg = SECONDS.after(c"WITHIN").optional();

/// `None` for a missing key.
fn read<'c>(ctx: &'c mut Context, key: &'c Str) -> Result<Option<ExpiringSet<'c>>> {
    let now = ctx.now();
    ExpiringSet::open(ctx, key, Mode::Read, now)
}
