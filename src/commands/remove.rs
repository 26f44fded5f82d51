//! `REM` and `POP`.

use super::MEMBER;
use super::rows::{COUNT_WITH_VALUES, count_with_values};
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
    run: handler!(pop),
};

fn pop(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let (count, with_values) = count_with_values(args, NOT_NEGATIVE)?;
    let wanted = count.unwrap_or(1).try_into().unwrap_or(usize::MAX);
    let popped = remove_from(ctx, key, |set| set.pop(wanted))?.into_iter();
    if with_values {
        let cells = popped.flat_map(|(member, value)| [Reply::Bulk(member), value.into()]);
        return Ok(Reply::Rows { width: 2, cells: cells.collect() });
    }
    let mut members = popped.map(|(member, _)| Reply::Bulk(member));
    Ok(match count {
        Some(_) => Reply::Set(members.collect()),
        None => members.next().unwrap_or(Reply::Nil),
    })
}

/// The default result is that for a missing key.
pub(super) fn remove_from<T: Default>(
    ctx: &mut Context,
    key: &Str,
    remove: impl FnOnce(&mut ExpiringSet<'_>) -> Result<T>,
) -> Result<T> {
    let now = ctx.now();
    let Some(mut set) = ExpiringSet::open(ctx, key, Mode::Write, now)? else {
        return Ok(T::default());
    };
    set.refuse_if_weighted()?;
    remove(&mut set)
}
