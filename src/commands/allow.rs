//! Limits on one key: `ALLOW`, `SETTLE` and `SUM`.

use super::common::{ID, WINDOW, WITHIN, call_id, read_within};
use crate::args::number::{self, POSITIVE};
use crate::args::set_once;
use crate::budget::{Clause, Limit};
use crate::error::{Error, Result};
use crate::format::call::{MAX_COST, MAX_WEIGHT};
use crate::limit::{self, Mode, Request};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply};
use crate::waiting;
use crate::waiting::lines::CallName;

pub const LIMITS: Arg = Arg::block(c"limits", &[Arg::integer(c"limit"), WINDOW]).repeated();
pub const AMOUNT: Arg = Arg::one_of(
    c"amount",
    &[Arg::integer(c"cost").after(c"COST"), Arg::integer(c"weight").after(c"WEIGHT")],
);
const MODE: Arg = Arg::one_of(c"mode", &[Arg::token(c"PEEK"), Arg::token(c"FORCE")]).optional();

/// `EXPSET.ALLOW key limit window [limit window ...] [COST n|WEIGHT n] [PEEK|FORCE] [ID id]`
pub const ALLOW: Command = Command {
    name: c"expset.allow",
    summary: c"Checks and counts a call against exact sliding-window rate limits.",
    complexity:
        c"O(log N) for each limit and each unit of COST. With WEIGHT, O(log^2 N) for each limit",
    since: c"0.1.0",
    arity: -4,
    fast: true,
    access: Access::AddAndRead,
    keys: Keys::First,
    args: &[Arg::KEY, LIMITS, AMOUNT.optional(), MODE, ID.after(c"ID").optional()],
    run: handler!(ALLOW, streamed allow),
};

fn allow(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let keys = args.take(1, "key")?;
    let (clause, mode, id) = parse(args)?;
    let clauses = &[clause];
    let verdict =
        waiting::check_limits(ctx, &Request { keys, clauses, id, mode, wants_oldest: false })?;
    let rooms = clauses[0]
        .limits
        .iter()
        .zip(&verdict.usage)
        .map(|(limit, usage)| limit.max.saturating_sub(usage.used));
    let empty_at = verdict.usage.iter().filter_map(|usage| usage.empty_at).max();
    out.array(4);
    out.send(verdict.allowed.into());
    out.send(Reply::Total(rooms.min().unwrap_or(0)));
    out.send(verdict.retry_ms());
    out.send(verdict.millis_until(empty_at));
    Ok(())
}

fn parse(mut args: Args<'_>) -> Result<(Clause, Mode, Option<&[u8]>)> {
    let (mut limits, mut cost, mut weight, mut id) = (Vec::new(), None, None, None);
    let (mut peek, mut force) = (false, false);
    while !args.is_empty() {
        if args.accept("COST") {
            set_once(&mut cost, "COST", args.integer("COST", 0..=MAX_COST)?)?;
        } else if args.accept("WEIGHT") {
            set_once(&mut weight, "WEIGHT", args.integer("WEIGHT", 0..=MAX_WEIGHT)?)?;
        } else if args.accept("PEEK") {
            peek = true;
        } else if args.accept("FORCE") {
            force = true;
        } else if args.accept("ID") {
            set_once(&mut id, "ID", call_id(&mut args)?)?;
        } else if args.accept("WAIT") {
            return Err(Error::Syntax("only EXPSET.MALLOW can WAIT, and it takes one key too"));
        } else {
            let max = args.integer("limit", POSITIVE)?.unsigned_abs().into();
            limits.push(Limit { max, window: args.parsed("window", number::window)? });
        }
    }
    let amount = weight.or(cost).unwrap_or(1).unsigned_abs().into();
    let clause = Clause { amount, weighted: weight.is_some(), limits };
    if clause.limits.is_empty() {
        return Err(Error::Missing("a limit and a window"));
    } else if cost.is_some() && weight.is_some() {
        return Err(Error::Syntax("WEIGHT and COST cannot go together"));
    }
    let mode = mode(peek, force)?;
    if !force && clause.could_never_pass() {
        let what = if clause.weighted { "WEIGHT" } else { "COST" };
        let why = "more than a limit, so it could never pass. FORCE records it anyway";
        return Err(Error::invalid(what, amount.to_string().as_bytes(), why));
    }
    Ok((clause, mode, id))
}

pub fn mode(peek: bool, force: bool) -> Result<Mode> {
    match (peek, force) {
        (true, true) => Err(Error::Syntax("PEEK and FORCE cannot go together")),
        (true, false) => Ok(Mode::Peek),
        (false, true) => Ok(Mode::Force),
        (false, false) => Ok(Mode::Charge),
    }
}

/// `EXPSET.SETTLE key id amount`
pub const SETTLE: Command = Command {
    name: c"expset.settle",
    summary: c"Replaces the cost or weight of a call that was recorded with an ID.",
    complexity: c"O(log^2 N) for a weighted call. O(log N) for each unit of COST",
    since: c"0.3.0",
    arity: 4,
    fast: true,
    access: Access::Adjust,
    keys: Keys::First,
    args: &[Arg::KEY, ID, Arg::integer(c"amount")],
    run: handler!(SETTLE, settle),
};

fn settle(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, id) = (args.next("key")?, call_id(&mut args)?);
    let amount = args.integer("amount", 0..=MAX_WEIGHT)?.unsigned_abs();
    if amount > 0 {
        ctx.check_memory(key)?;
    }
    let settled = limit::settle(ctx, key, id, amount)?;
    if amount == 0 {
        waiting::withdraw(ctx, key, CallName::Id(id));
    }
    waiting::hand_over(ctx, key);
    Ok(settled.into())
}

/// `EXPSET.SUM key [WITHIN seconds]`
pub const SUM: Command = Command {
    name: c"expset.sum",
    summary: c"Returns the exact total weight of the live calls.",
    complexity: c"O(log N). With settlements, O(log^2 N)",
    since: c"0.2.0",
    arity: -2,
    fast: true,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, WITHIN],
    run: handler!(SUM, sum),
};

fn sum(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let within = args.option("WITHIN", |args| args.parsed("WITHIN", number::duration))?;
    Ok(Reply::Total(read_within(ctx, key, within, limit::sum)?.unwrap_or(0)))
}
