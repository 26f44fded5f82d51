//! A member's value: `UPDATE`, `GET` and `MGET`.

use super::{MEMBER, VALUE, read, value};
use crate::config;
use crate::error::{Error, Result};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Mode, Reply, Str};
use crate::set::ExpiringSet;

/// `EXPSET.UPDATE key member value`
pub const UPDATE: Command = Command {
    name: c"expset.update",
    summary: c"Changes a live member's value, and leaves its deadline.",
    complexity: c"O(log N)",
    since: c"0.2.0",
    arity: 4,
    fast: true,
    access: Access::Add,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER, VALUE],
    run: handler!(update),
};

fn update(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, member, value) = (args.next("key")?, args.next("member")?, value(&mut args)?);
    let (db, now) = (ctx.db(), ctx.now());
    let mut set = ExpiringSet::open(ctx, key, Mode::Write, now)?;
    // A set without live members is a missing key, whether or not the timer has been there.
    match set.take_if(ExpiringSet::has_live) {
        Some(set) if set.is_weighted() => Err(Error::Weighted),
        Some(mut set) if set.header().is_some() => Ok(set.update(member, value)?.into()),
        None if config::rule_for(db, key.bytes()).is_none_or(|rule| rule.adopt.is_none()) => {
            Ok(false.into())
        }
        _ => Err(Error::NeedsHeader("values")),
    }
}

/// `EXPSET.GET key member`
pub const GET: Command = Command {
    name: c"expset.get",
    summary: c"Returns a live member's value.",
    complexity: c"O(log N)",
    since: c"0.2.0",
    arity: 3,
    fast: true,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER],
    run: handler!(get),
};

fn get(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, member) = (args.next("key")?, args.next("member")?);
    Ok(live_value(&mut read(ctx, key)?, member))
}

/// `EXPSET.MGET key member [member ...]`
pub const MGET: Command = Command {
    name: c"expset.mget",
    summary: c"Returns the values of several live members.",
    complexity: c"O(log N) for each member",
    since: c"0.2.0",
    arity: -3,
    fast: true,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER.repeated()],
    run: handler!(get_many),
};

fn get_many(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let mut set = read(ctx, args.next("key")?)?;
    Ok(Reply::Array(args.rest().iter().map(|member| live_value(&mut set, member)).collect()))
}

fn live_value(set: &mut Option<ExpiringSet<'_>>, member: &Str) -> Reply {
    set.as_mut().and_then(|set| set.contains(member).then(|| set.value_of(member))?).into()
}
