//! `INTER`, `INTERCARD`, `UNION` and `DIFF`, over expiring sets and plain ones.

use std::collections::HashSet;

use crate::model::error::Result;
use crate::model::number::{NOT_NEGATIVE, POSITIVE};
use crate::server::{Args, Context, OwnedStr, Reply, Str};
use crate::set::Operand;

/// How many members an intersection tests at a time, so that `LIMIT` can stop it early.
const PAGE: usize = 1024;

pub fn inter(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let keys = keys(&mut args)?;
    args.finish()?;
    intersect(ctx, keys, usize::MAX).map(array)
}

pub fn inter_card(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let keys = keys(&mut args)?;
    let limit = args.option("LIMIT", |args| args.count("LIMIT", NOT_NEGATIVE))?;
    let limit = limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
    Ok(intersect(ctx, keys, limit)?.len().min(limit).into())
}

pub fn union(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let keys = keys(&mut args)?;
    args.finish()?;
    let mut all = Vec::new();
    for operand in operands(ctx, keys)? {
        all.append(&mut operand.members_from(ctx, 0, usize::MAX)?);
    }
    let mut seen = HashSet::with_capacity(all.len());
    let firsts = all.iter().filter(|member| seen.insert(member.bytes()));
    Ok(array(firsts.map(|member| member.hold()).collect()))
}

pub fn diff(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let keys = keys(&mut args)?;
    args.finish()?;
    let operands = operands(ctx, keys)?;
    let mut members = operands[0].members_from(ctx, 0, usize::MAX)?;
    for other in &operands[1..] {
        other.filter(ctx, &mut members, false)?;
    }
    Ok(array(members))
}

/// How many keys the command will open: none, if it will refuse `numkeys`.
pub fn key_count(mut args: Args<'_>) -> usize {
    keys(&mut args).map_or(0, <[_]>::len)
}

fn keys<'a>(args: &mut Args<'a>) -> Result<&'a [&'a Str]> {
    let count = args.count("numkeys", POSITIVE)?;
    args.take(count, "keys: there are fewer than numkeys says")
}

fn operands<'k>(ctx: &mut Context, keys: &[&'k Str]) -> Result<Vec<Operand<'k>>> {
    let now = ctx.now();
    keys.iter().map(|key| Operand::new(ctx, key, now)).collect()
}

/// Walks the smallest set, until it has found at least `enough`.
fn intersect(ctx: &mut Context, keys: &[&Str], enough: usize) -> Result<Vec<OwnedStr>> {
    let mut operands = operands(ctx, keys)?;
    operands.sort_by_key(Operand::len);
    let (mut common, mut walked) = (Vec::new(), 0);
    while common.len() < enough {
        let mut page = operands[0].members_from(ctx, walked, PAGE)?;
        if page.is_empty() {
            break;
        }
        walked += page.len();
        for other in &operands[1..] {
            other.filter(ctx, &mut page, true)?;
        }
        common.append(&mut page);
    }
    Ok(common)
}

fn array(members: Vec<OwnedStr>) -> Reply {
    Reply::Array(members.into_iter().map(Reply::Bulk).collect())
}
