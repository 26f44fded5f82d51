//! `INTER`, `INTERCARD`, `UNION` and `DIFF`, over expiring sets and plain ones.

use std::collections::HashSet;

use super::common::{NUMKEYS, counted_keys};
use crate::args::number::NOT_NEGATIVE;
use crate::error::Result;
use crate::server::{Access, Arg, Args, Command, Context, Keys, OwnedStr, Reply, Str};
use crate::set::Operand;

/// How many members an intersection tests at a time. With `LIMIT` it starts at the smaller size
/// and doubles, so that it reads little more than it needs.
const MIN_PAGE: usize = 16;
const MAX_PAGE: usize = 1024;

/// `EXPSET.INTER numkeys key [key ...]`
pub const INTER: Command = Command {
    name: c"expset.inter",
    summary: c"Returns the members that are live in every set.",
    complexity: c"O(M * K) for K sets, the smallest with M live members",
    since: c"0.1.0",
    arity: -3,
    fast: false,
    access: Access::Read,
    keys: Keys::Counted,
    args: &[NUMKEYS, Arg::KEY.repeated()],
    run: handler!(INTER, inter),
};

fn inter(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let keys = counted_keys(ctx, &mut args, Access::Read)?;
    args.finish()?;
    intersect(ctx, keys, usize::MAX).map(array)
}

/// `EXPSET.INTERCARD numkeys key [key ...] [LIMIT n]`
pub const INTERCARD: Command = Command {
    name: c"expset.intercard",
    summary: c"Returns how many members are live in every set.",
    keys: Keys::CountedThenOptions,
    args: &[NUMKEYS, Arg::KEY.repeated(), Arg::integer(c"limit").after(c"LIMIT").optional()],
    run: handler!(INTERCARD, inter_card),
    ..INTER
};

fn inter_card(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let keys = counted_keys(ctx, &mut args, Access::Read)?;
    let limit = args.option("LIMIT", |args| args.count("LIMIT", NOT_NEGATIVE))?;
    let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    Ok(intersect(ctx, keys, limit)?.len().min(limit).into())
}

/// `EXPSET.UNION numkeys key [key ...]`
pub const UNION: Command = Command {
    name: c"expset.union",
    summary: c"Returns the members that are live in any set.",
    complexity: c"O(M) for M live members in all the sets",
    run: handler!(UNION, union),
    ..INTER
};

fn union(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let keys = counted_keys(ctx, &mut args, Access::Read)?;
    args.finish()?;
    let mut all = Vec::new();
    for operand in operands(ctx, keys)? {
        all.append(&mut operand.members(ctx)?);
    }
    let mut seen = HashSet::with_capacity(all.len());
    let firsts = all.iter().filter(|member| seen.insert(member.bytes()));
    Ok(array(firsts.map(|member| member.hold()).collect()))
}

/// `EXPSET.DIFF numkeys key [key ...]`
pub const DIFF: Command = Command {
    name: c"expset.diff",
    summary: c"Returns the members that are live in the first set and in no other.",
    complexity: c"O(M * K) for K sets, the first with M live members",
    run: handler!(DIFF, diff),
    ..INTER
};

fn diff(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let keys = counted_keys(ctx, &mut args, Access::Read)?;
    args.finish()?;
    let operands = operands(ctx, keys)?;
    let mut members = operands[0].members(ctx)?;
    for other in &operands[1..] {
        other.filter(ctx, &mut members, false)?;
    }
    Ok(array(members))
}

fn operands<'k>(ctx: &mut Context, keys: &[&'k Str]) -> Result<Vec<Operand<'k>>> {
    let now = ctx.now();
    // Naming a large set many times must not cost many readings of it. Only DIFF minds a repeat,
    // and only of its first key.
    let mut seen = HashSet::new();
    let others = keys[1..].iter().filter(|key| seen.insert(key.bytes()));
    keys[..1].iter().chain(others).map(|key| Operand::new(ctx, key, now)).collect()
}

/// Walks the smallest set, until it has found at least `enough`.
fn intersect(ctx: &mut Context, keys: &[&Str], enough: usize) -> Result<Vec<OwnedStr>> {
    let mut operands = operands(ctx, keys)?;
    operands.sort_by_key(Operand::len);
    let (mut seen, mut pages) = (HashSet::new(), operands[0].pages());
    let mut size = enough.clamp(MIN_PAGE, MAX_PAGE);
    let mut common = Vec::new();
    while common.len() < enough
        && let Some(mut page) = pages.next(ctx, size)?
    {
        for other in &operands[1..] {
            other.filter(ctx, &mut page, true)?;
        }
        // A scan of a plain set can repeat a member.
        page.retain(|member| !operands[0].is_plain() || seen.insert(member.bytes().to_vec()));
        common.append(&mut page);
        size = MAX_PAGE.min(2 * size);
    }
    Ok(common)
}

fn array(members: Vec<OwnedStr>) -> Reply {
    Reply::Array(members.into_iter().map(Reply::Bulk).collect())
}
