//! `REM` and `POP`.

use super::write;
use crate::model::error::Result;
use crate::model::number::NOT_NEGATIVE;
use crate::server::{Args, Context, Mode, Reply, Str};
use crate::set::ExpiringSet;

pub fn remove(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let removed: usize = remove_from(ctx, key, |set| Ok(set.remove(args.rest())))?;
    Ok(removed.into())
}

pub fn pop(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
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
        .map_or(Ok(T::default()), |set| write(set, remove))
}
