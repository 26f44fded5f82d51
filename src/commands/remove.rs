//! `REM` and `POP`.

use super::{COUNT, MEMBER};
use crate::args::number::NOT_NEGATIVE;
use crate::error::Result;
use crate::server::{Access, Arg, Args, Command, Context, Keys, Mode, Reply, Str};
use crate::set::ExpiringSet;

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
    run: handler!(remove),
};

fn remove(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let removed: usize = remove_from(ctx, key, |set| set.remove(args.rest()))?;
    Ok(removed.into())
}

/// `EXPSET.POP key [count]`
pub const POP: Command = Command {
    name: c"expset.pop",
    summary: c"Removes and returns the members that are due soonest.",
    complexity: c"O(log N) for each member",
    since: c"0.1.0",
    arity: -2,
    fast: true,
    access: Access::RemoveAndRead,
    keys: Keys::First,
    args: &[Arg::KEY, COUNT.optional()],
    run: handler!(pop),
};

fn pop(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let count = (!args.is_empty()).then(|| args.count("count", NOT_NEGATIVE)).transpose()?;
    args.finish()?;
    let popped = remove_from(ctx, key, |set| set.pop(count.unwrap_or(1)))?;
    let mut members = Reply::members(popped);
    Ok(if count.is_some() { Reply::Set(members) } else { members.pop().unwrap_or(Reply::Nil) })
}

fn remove_from<T: Default>(
    ctx: &mut Context,
    key: &Str,
    remove: impl FnOnce(&mut ExpiringSet<'_>) -> Result<T>,
) -> Result<T> {
    let now = ctx.now();
    ExpiringSet::open(ctx, key, Mode::Write, now)?
        .map_or(Ok(T::default()), |mut set| remove(&mut set))
}
