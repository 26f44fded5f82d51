//! Questions about a whole set: `MEMBERS`, `CARD` and `RANDMEMBER`.

use super::common::{COUNT, WITHIN, read, read_within};
use super::rows::{
    COUNT_WITH_VALUES, Columns, TimeColumn, WITH_TIME, WITH_VALUES, count_with_values, page_len,
};
use crate::args::number::{self, ANY};
use crate::args::set_once;
use crate::error::Result;
use crate::random::Random;
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply};
use crate::set::SetView;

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
    run: handler!(MEMBERS, streamed members),
};

fn members(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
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
        columns.send_list(out, set, &order, positions, reversed)
    })?;
    listed.unwrap_or_else(|| out.array(0));
    Ok(())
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
    run: handler!(CARD, card),
};

fn card(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let within = args.option("WITHIN", |args| args.parsed("WITHIN", number::duration))?;
    Ok(read_within(ctx, key, within, |set| set.live_count())?.unwrap_or(0).into())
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
    run: handler!(RANDMEMBER, streamed random_member),
};

fn random_member(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let key = args.next("key")?;
    let (count, with_values) = count_with_values(args, -MAX_REPEATED_DRAWS..=i64::MAX)?;
    let drawn = read(ctx, key, |set| draw(out, set, count, Columns::values_if(with_values)))?;
    drawn.unwrap_or_else(|| out.send(count.map_or(Reply::Nil, |_| Reply::Array(Vec::new()))));
    Ok(())
}

/// A negative count allows repeats. Without one, the reply is a member and not a list.
fn draw(
    out: &mut Replies,
    set: &mut SetView<'_, '_>,
    count: Option<i64>,
    columns: Columns,
) -> Result<()> {
    let (order, mut random) = (set.order()?, Random::default());
    let positions = match count.unwrap_or(1) {
        _ if order.len() == 0 => Vec::new(),
        count @ 0.. => random.distinct(count.try_into().unwrap_or(usize::MAX), order.len()),
        count => (count..0).map(|_| random.below(order.len())).collect(),
    };
    match count {
        Some(_) => out.rows(positions.len(), columns.width()),
        None if positions.is_empty() => out.send(Reply::Nil),
        None => {}
    }
    if positions.len() * MEMBERS_PER_FETCH >= order.len()
        && page_len(set, &order, order.len()) >= order.len()
    {
        let all = set.page(&order, 0..order.len())?;
        let drawn: Vec<_> = positions.into_iter().map(|at| all[at].clone()).collect();
        return columns.send_rows(out, set, &drawn).map(drop);
    }
    for at in positions {
        let one = set.page(&order, at..at + 1)?;
        if !columns.send_rows(out, set, &one)? {
            break;
        }
    }
    Ok(())
}
