//! Questions about named members: `ISMEMBER`, `MISMEMBER`, `TTL`, `PTTL` and `PEXPIRETIME`.

use super::read;
use crate::model::error::Result;
use crate::model::time::{Deadline, Millis};
use crate::server::{Args, Context, Reply};

pub fn is_member(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, member) = (args.next("key")?, args.next("member")?);
    Ok(read(ctx, key)?.is_some_and(|mut set| set.contains(member)).into())
}

pub fn are_members(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let mut set = read(ctx, args.next("key")?)?;
    let answers = args
        .rest()
        .iter()
        .map(|member| set.as_mut().is_some_and(|set| set.contains(member)).into());
    Ok(Reply::Array(answers.collect()))
}

pub fn ttl(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    about_deadline(ctx, args, |deadline, now| (deadline - now + 500) / 1000)
}

pub fn ttl_ms(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    about_deadline(ctx, args, |deadline, now| deadline - now)
}

pub fn expire_time_ms(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    about_deadline(ctx, args, |deadline, _| deadline)
}

fn about_deadline(
    ctx: &mut Context,
    mut args: Args<'_>,
    answer: fn(Millis, Millis) -> i64,
) -> Result<Reply> {
    let (key, member) = (args.next("key")?, args.next("member")?);
    let found = read(ctx, key)?.and_then(|mut set| Some((set.deadline_of(member)?, set.now())));
    Ok(Reply::Integer(match found {
        Some((Deadline::At(deadline), now)) => answer(deadline, now),
        Some((Deadline::Never, _)) => -1,
        None => -2,
    }))
}
