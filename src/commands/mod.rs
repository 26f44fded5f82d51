//! The commands. Each parses all its arguments, calls one thing, and replies.
//!
//! To add one, declare it beside its handler, under its syntax line, and name it in [`ALL`].
//! In a `complexity`, N is the number of stored members.

/// The `run` of a [`Command`]. The function returns its reply or, if it is `streamed`, writes it.
macro_rules! handler {
    ($command:ident, $function:ident) => {
        handler!($command, streamed |ctx, args, out: &mut $crate::server::Replies| {
            $function(ctx, args).map(|reply| out.send(reply))
        })
    };
    ($command:ident, streamed $function:expr) => {{
        struct This;
        impl $crate::server::Handler for This {
            fn run(
                ctx: &mut Context,
                args: Args<'_>,
                out: &mut $crate::server::Replies,
            ) -> Result<()> {
                ctx.check_categories(&$command, args.rest())?;
                if $crate::state::has_repairs() {
                    $crate::follow::repair::run_for(ctx, $command.keys.find(args.rest()));
                }
                $function(ctx, args, out)
            }
        }
        $crate::server::EntryPoint::of::<This>()
    }};
}

mod acquire;
mod add;
mod algebra;
mod allow;
mod common;
mod feed;
mod holders;
mod inbox;
mod info;
mod list;
mod lookup;
mod mallow;
mod remove;
mod rows;
mod rule;
mod scan;
mod values;
mod waiters;

pub use inbox::DELIVERY;

use crate::error::Result;
use crate::server::{Access, Arg, Args, Command, Context, Keys, Reply};

pub const ALL: &[Command] = &[
    add::ADD,
    add::ADDAT,
    add::PADDAT,
    add::MADD,
    add::TOUCH,
    values::UPDATE,
    values::GET,
    values::MGET,
    acquire::ACQUIRE,
    holders::RELEASE,
    holders::HOLDERS,
    waiters::WAITERS,
    allow::ALLOW,
    mallow::MALLOW,
    allow::SETTLE,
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
    inbox::INBOX,
    inbox::RECEIVE,
    inbox::WATCH,
    inbox::UNWATCH,
    feed::SNAPSHOT,
    feed::FEEDCHECK,
    info::INFO,
    rule::RULE,
    scan::SCANKEYS,
    HELP,
];

/// `EXPSET.HELP`
pub const HELP: Command = Command {
    name: c"expset.help",
    summary: c"Returns each command's syntax and summary.",
    complexity: c"O(1)",
    since: c"0.2.0",
    arity: 1,
    fast: false,
    access: Access::Inspect,
    keys: Keys::None,
    args: &[],
    run: handler!(HELP, help),
};

fn help(_: &mut Context, _: Args<'_>) -> Result<Reply> {
    let mut lines = vec![
        "EXPSET.<command> [<arg> ...]. Times are in seconds, or with P in ms. Commands are:"
            .to_owned(),
    ];
    for command in ALL {
        let name = command.name.to_string_lossy().to_uppercase();
        lines.push(
            Vec::from_iter([name].into_iter().chain(command.args.iter().map(Arg::syntax)))
                .join(" "),
        );
        lines.push(format!("    {}", command.summary.to_string_lossy()));
    }
    Ok(Reply::Array(lines.into_iter().map(Reply::Status).collect()))
}
