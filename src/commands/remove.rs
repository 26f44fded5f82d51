//! `REM` and `POP`.

use super::common::{MEMBER, remove_from};
use super::rows::{COUNT_WITH_VALUES, count_with_values};
use crate::args::number::NOT_NEGATIVE;
use crate::error::Result;
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply};

/// `EXPSET.REM key member [member ...]`
pub const REM: Command = Command {
    name: c"expset.rem",
    summary: c"Removes members.",
    complexity: c"O(log N) for each member",
    since: c"0.1.0",
    arity: -3,
    fast: true,
    access: Access::Remove,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER.repeated()],
    run: handler!(REM, remove),
};

fn remove(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    Ok(remove_from(ctx, key, |set| set.remove(args.rest()))?.unwrap_or(0).into())
}

/// `EXPSET.POP key [count [WITHVALUES]]`
pub const POP: Command = Command {
    name: c"expset.pop",
    summary: c"Removes and returns the members that are due soonest.",
    complexity: c"O(log N) for each member",
    since: c"0.1.0",
    arity: -2,
    fast: true,
    access: Access::RemoveAndRead,
    keys: Keys::First,
    args: &[Arg::KEY, COUNT_WITH_VALUES],
    run: handler!(POP, streamed pop),
};

fn pop(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let key = args.next("key")?;
    let (count, with_values) = count_with_values(args, NOT_NEGATIVE)?;
    let start_reply = |out: &mut Replies, found: usize| match count {
        Some(_) if with_values => out.rows(found, 2),
        Some(_) => out.set(found),
        None if found == 0 => out.send(Reply::Nil),
        None => {}
    };
    let popped = remove_from(ctx, key, |set| {
        let members = set.view().first_live(count.unwrap_or(1).try_into().unwrap_or(usize::MAX))?;
        start_reply(out, members.len());
        set.pop(members, |departure| {
            out.row();
            out.bulk(&departure.member);
            if with_values {
                out.send(departure.value().into());
            }
        })
    })?;
    popped.unwrap_or_else(|| start_reply(out, 0));
    Ok(())
}
