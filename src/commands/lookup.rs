//! Questions about named members: `ISMEMBER`, `MISMEMBER`, `TTL`, `PTTL` and `PEXPIRETIME`.

use super::common::{MEMBER, read};
use crate::error::Result;
use crate::format::time::{Deadline, Millis};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Reply};

/// `EXPSET.ISMEMBER key member`
pub const ISMEMBER: Command = Command {
    name: c"expset.ismember",
    summary: c"Says whether a member is live.",
    complexity: c"O(1)",
    since: c"0.1.0",
    arity: 3,
    fast: true,
    access: Access::Inspect,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER],
    run: handler!(ISMEMBER, is_member),
};

fn is_member(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, member) = (args.next("key")?, args.next("member")?);
    Ok(read(ctx, key, |set| Ok(set.contains(member)))?.unwrap_or(false).into())
}

/// `EXPSET.MISMEMBER key member [member ...]`
pub const MISMEMBER: Command = Command {
    name: c"expset.mismember",
    summary: c"Says whether each of several members is live.",
    complexity: c"O(1) for each member",
    since: c"0.1.0",
    arity: -3,
    fast: true,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER.repeated()],
    run: handler!(MISMEMBER, are_members),
};

fn are_members(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, members) = (args.next("key")?, args.rest().iter());
    let answers = read(ctx, key, |set| {
        Ok(members.clone().map(|member| set.contains(member).into()).collect())
    })?;
    Ok(Reply::Array(answers.unwrap_or_else(|| members.map(|_| false.into()).collect())))
}

/// `EXPSET.TTL key member`
pub const TTL: Command = Command {
    name: c"expset.ttl",
    summary: c"Returns the seconds that a member has left.",
    complexity: c"O(1)",
    since: c"0.1.0",
    arity: 3,
    fast: true,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER],
    run: handler!(TTL, ttl),
};

fn ttl(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    about_deadline(ctx, args, |deadline, now| (deadline - now + 500) / 1000)
}

/// `EXPSET.PTTL key member`
pub const PTTL: Command = Command {
    name: c"expset.pttl",
    summary: c"Returns the milliseconds that a member has left.",
    run: handler!(PTTL, ttl_ms),
    ..TTL
};

fn ttl_ms(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    about_deadline(ctx, args, |deadline, now| deadline - now)
}

/// `EXPSET.PEXPIRETIME key member`
pub const PEXPIRETIME: Command = Command {
    name: c"expset.pexpiretime",
    summary: c"Returns a member's deadline as a unix time in milliseconds.",
    run: handler!(PEXPIRETIME, expire_time_ms),
    ..TTL
};

fn expire_time_ms(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    about_deadline(ctx, args, |deadline, _| deadline)
}

fn about_deadline(
    ctx: &mut Context,
    mut args: Args<'_>,
    answer: fn(Millis, Millis) -> i64,
) -> Result<Reply> {
    let (key, member) = (args.next("key")?, args.next("member")?);
    let found = read(ctx, key, |set| Ok(set.deadline_of(member).zip(Some(set.now()))))?.flatten();
    Ok(Reply::Integer(match found {
        Some((Deadline::At(deadline), now)) => answer(deadline, now),
        Some((Deadline::Never, _)) => -1,
        None => -2,
    }))
}
