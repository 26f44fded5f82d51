//! A member's holders: `RELEASE` and `HOLDERS`.

use super::common::{HOLDER, MEMBER, holder, read, remove_from};
use super::rows::{Columns, TimeColumn, WITH_TIME};
use crate::error::Result;
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply};
use crate::waiting;
use crate::waiting::lines::CallName;

/// `EXPSET.RELEASE key member holder`
pub const RELEASE: Command = Command {
    name: c"expset.release",
    summary: c"Ends one holder's hold on a member, and returns how many holders remain.",
    complexity: c"O(log N + H) for H holders of the member",
    since: c"0.2.0",
    arity: 4,
    fast: true,
    access: Access::Remove,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER, HOLDER],
    run: handler!(RELEASE, release),
};

fn release(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, member, holder) = (args.next("key")?, args.next("member")?, holder(&mut args)?);
    let remaining = remove_from(ctx, key, |set| set.release(member, holder.bytes()))?;
    waiting::withdraw(
        ctx,
        key,
        CallName::Holder { member: member.bytes(), holder: holder.bytes() },
    );
    waiting::hand_over(ctx, key);
    Ok(remaining.flatten().map_or(Reply::Integer(-1), Reply::from))
}

/// `EXPSET.HOLDERS key member [WITHPTTL|WITHPTIME]`
pub const HOLDERS: Command = Command {
    name: c"expset.holders",
    summary: c"Returns a member's live holders, due soonest first.",
    complexity: c"O(log N + H) for H holders of the member",
    since: c"0.2.0",
    arity: -3,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER, WITH_TIME],
    run: handler!(HOLDERS, streamed holders),
};

fn holders(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let (key, member) = (args.next("key")?, args.next("member")?);
    let mut columns = Columns::default();
    while !args.is_empty() {
        if !TimeColumn::accept(&mut args, &mut columns.time)? {
            return Err(args.unexpected("WITHPTTL or WITHPTIME"));
        }
    }
    let listed = read(ctx, key, |set| {
        let holders = set.list_holders(member);
        out.rows(holders.len(), columns.width());
        for (name, deadline) in holders {
            out.row();
            out.bulk(&name);
            columns.time.inspect(|time| out.send(time.cell(set, deadline)));
        }
        Ok(())
    })?;
    listed.unwrap_or_else(|| out.array(0));
    Ok(())
}
