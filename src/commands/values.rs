//! A member's value: `UPDATE`, `GET` and `MGET`.

use super::common::{MEMBER, VALUE, read, value};
use crate::config;
use crate::error::{Error, Result};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Mode, Replies, Reply, Str};
use crate::set::SetView;
use crate::write::SetWriter;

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
    run: handler!(UPDATE, update),
};

fn update(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, member, value) = (args.next("key")?, args.next("member")?, value(&mut args)?);
    let (db, now) = (ctx.db(), ctx.now());
    let mut set = SetWriter::open(ctx, key, Mode::Write, now)?;
    // A set without live members is a missing key, whether or not the timer has been there.
    match set.take_if(|set| set.view().has_live()).map(|mut set| (set.view().header(), set)) {
        Some((Some(header), _)) if header.is_weighted() => Err(Error::Weighted),
        Some((Some(_), mut set)) => Ok(set.update(member, value)?.into()),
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
    run: handler!(GET, get),
};

fn get(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, member) = (args.next("key")?, args.next("member")?);
    Ok(read(ctx, key, |set| Ok(live_value(set, member)))?.unwrap_or(Reply::Nil))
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
    run: handler!(MGET, streamed get_many),
};

fn get_many(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let (key, members) = (args.next("key")?, args.rest());
    let sent = read(ctx, key, |set| {
        out.array(members.len());
        for member in members {
            out.send(live_value(set, member));
            if out.has_sent_much(0) && set.key().caller_is_dropped() {
                break;
            }
        }
        Ok(())
    })?;
    sent.unwrap_or_else(|| out.send(Reply::Array(members.iter().map(|_| Reply::Nil).collect())));
    Ok(())
}

fn live_value(set: &mut SetView<'_, '_>, member: &Str) -> Reply {
    set.contains(member).then(|| set.value_of(member)).flatten().into()
}
