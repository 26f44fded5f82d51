//! Questions about a whole set: `MEMBERS`, `CARD` and `RANDMEMBER`.

use super::random::Random;
use super::rows::{
    COUNT_WITH_VALUES, Columns, TimeColumn, WITH_TIME, WITH_VALUES, count_with_values,
};
use super::{COUNT, WITHIN, read};
use crate::args::number::{self, ANY};
use crate::args::set_once;
use crate::error::Result;
use crate::format::time::Millis;
use crate::server::{Access, Arg, Args, Command, Context, Entry, Keys, Reply, Str};
use crate::set::ExpiringSet;

const PAGE: Arg =
    Arg::block(c"limit", &[Arg::integer(c"offset"), COUNT]).after(c"LIMIT").optional();

const MAX_REPEATED_DRAWS: i64 = 1_000_000;
/// Fetching one member by rank costs about as much as listing this many.
const MEMBERS_PER_FETCH: usize = 8;

/// `EXPSET.MEMBERS key [REV] [WITHIN seconds] [LIMIT offset count] [WITHPTTL|WITHPTIME] [WITHVALUES]`
pub const MEMBERS: Command = Command {
    name: c"expset.members",
    summary: c"Returns the live members, due soonest first.",
    complexity: c"O(log N + M) for M members returned",
    since: c"0.1.0",
    arity: -2,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, Arg::token(c"REV").optional(), WITHIN, PAGE, WITH_TIME, WITH_VALUES],
    run: handler!(members),
};

fn members(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let (mut reversed, mut within, mut limit, mut columns) =
        (false, None, None, Columns::default());
    while !args.is_empty() {
        if args.accept("REV") {
            reversed = true;
        } else if args.accept("WITHIN") {
            set_once(&mut within, "WITHIN", args.parsed("WITHIN", number::duration)?)?;
        } else if args.accept("LIMIT") {
            set_once(
                &mut limit,
                "LIMIT",
                (args.integer("LIMIT offset", ANY)?, args.integer("LIMIT count", ANY)?),
            )?;
        } else if args.accept("WITHVALUES") {
            columns.value = true;
        } else if !TimeColumn::accept(&mut args, &mut columns.time)? {
            return Err(args.unexpected("REV, WITHIN, LIMIT, WITHPTTL, WITHPTIME or WITHVALUES"));
        }
    }
    // As in ZRANGE, a negative offset gives nothing and a negative count gives all the rest.
    let [offset, count] =
        <[i64; 2]>::from(limit.unwrap_or((0, -1))).map(|n| n.try_into().unwrap_or(usize::MAX));
    let listed = read_within(ctx, key, within, |set| {
        let order = set.order()?;
        let (start, end) = (offset.min(order.len()), offset.saturating_add(count).min(order.len()));
        let positions = if reversed { order.len() - end..order.len() - start } else { start..end };
        if columns == Columns::default() {
            return set.page_reply(&order, positions, reversed, None);
        }
        let mut page = set.page(&order, positions)?;
        if reversed {
            page.reverse();
        }
        columns.reply(set, page)
    })?;
    Ok(listed.unwrap_or(Reply::Array(Vec::new())))
}

/// `EXPSET.CARD key [WITHIN seconds]`
pub const CARD: Command = Command {
    name: c"expset.card",
    summary: c"Returns the exact number of live members.",
    complexity: c"O(log N)",
    since: c"0.1.0",
    arity: -2,
    fast: true,
    access: Access::Inspect,
    keys: Keys::First,
    args: &[Arg::KEY, WITHIN],
    run: handler!(card),
};

fn card(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let within = args.option("WITHIN", |args| args.parsed("WITHIN", number::duration))?;
    Ok(read_within(ctx, key, within, |set| set.live_count())?.unwrap_or(0).into())
}

/// `None` for a missing key.
pub(super) fn read_within<T>(
    ctx: &mut Context,
    key: &Str,
    within: Option<Millis>,
    answer: impl FnOnce(&mut ExpiringSet<'_>) -> Result<T>,
) -> Result<Option<T>> {
    let Some(mut set) = read(ctx, key)? else { return Ok(None) };
    match within {
        Some(window) => set.read_within(window, answer).map(Some),
        None => answer(&mut set).map(Some),
    }
}

/// `EXPSET.RANDMEMBER key [count [WITHVALUES]]`
pub const RANDMEMBER: Command = Command {
    name: c"expset.randmember",
    summary: c"Returns random live members.",
    complexity: c"O(log N) for each member returned",
    since: c"0.1.0",
    arity: -2,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, COUNT_WITH_VALUES],
    run: handler!(random_member),
};

fn random_member(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let (count, with_values) = count_with_values(args, -MAX_REPEATED_DRAWS..=i64::MAX)?;
    Ok(match (read(ctx, key)?, count) {
        (None, None) => Reply::Nil,
        (None, Some(_)) => Reply::Array(Vec::new()),
        (Some(mut set), None) => Reply::members(draw(&mut set, 1)?).pop().unwrap_or(Reply::Nil),
        (Some(mut set), Some(count)) => {
            let drawn = draw(&mut set, count)?;
            Columns::values_if(with_values).reply(&mut set, drawn)?
        }
    })
}

/// A negative count allows repeats.
fn draw(set: &mut ExpiringSet<'_>, count: i64) -> Result<Vec<Entry>> {
    let (order, mut random) = (set.order()?, Random::default());
    let positions = match usize::try_from(count) {
        _ if order.len() == 0 => Vec::new(),
        Ok(count) => random.distinct(count, order.len()),
        Err(_) => (count..0).map(|_| random.below(order.len())).collect(),
    };
    if positions.len() * MEMBERS_PER_FETCH >= order.len() {
        let all = set.page(&order, 0..order.len())?;
        return Ok(positions.into_iter().map(|at| all[at].clone()).collect());
    }
    let mut drawn = Vec::with_capacity(positions.len());
    for at in positions {
        drawn.append(&mut set.page(&order, at..at + 1)?);
    }
    Ok(drawn)
}
