//! Questions about a whole set: `MEMBERS`, `CARD`, `RANDMEMBER` and `SCAN`.

use super::random::Random;
use super::{COUNT, WITHIN, read};
use crate::args::number::{self, ANY, POSITIVE};
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::format::time::Millis;
use crate::server::{Access, Arg, Args, Command, Context, Keys, OwnedStr, Reply, Str};
use crate::set::ExpiringSet;

const PAGE: Arg =
    Arg::block(c"limit", &[Arg::integer(c"offset"), COUNT]).after(c"LIMIT").optional();
const WITH: Arg =
    Arg::one_of(c"with", &[Arg::token(c"WITHPTTL"), Arg::token(c"WITHPTIME")]).optional();

const MAX_REPEATED_DRAWS: i64 = 1_000_000;
/// Fetching one member by rank costs about as much as listing this many.
const MEMBERS_PER_FETCH: usize = 8;

#[derive(Clone, Copy)]
enum With {
    Ttl,
    Time,
}

/// `EXPSET.MEMBERS key [REV] [WITHIN seconds] [LIMIT offset count] [WITHPTTL|WITHPTIME]`
pub const MEMBERS: Command = Command {
    name: c"expset.members",
    summary: c"Returns the live members, due soonest first.",
    complexity: c"O(log N + M) for M members returned",
    since: c"0.1.0",
    arity: -2,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, Arg::token(c"REV").optional(), WITHIN, PAGE, WITH],
    run: handler!(members),
};

fn members(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let (mut reversed, mut within, mut limit, mut with) = (false, None, None, None);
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
        } else if args.accept("WITHPTTL") {
            set_once(&mut with, "WITHPTTL or WITHPTIME", With::Ttl)?;
        } else if args.accept("WITHPTIME") {
            set_once(&mut with, "WITHPTTL or WITHPTIME", With::Time)?;
        } else {
            return Err(args.unexpected("REV, WITHIN, LIMIT, WITHPTTL or WITHPTIME"));
        }
    }
    // As in ZRANGE, a negative offset gives nothing and a negative count gives all the rest.
    let [offset, count] =
        <[i64; 2]>::from(limit.unwrap_or((0, -1))).map(|n| n.try_into().unwrap_or(usize::MAX));
    let listed = read_within(ctx, key, within, |set| {
        let order = set.order()?;
        let (start, end) = (offset.min(order.len()), offset.saturating_add(count).min(order.len()));
        let positions = if reversed { order.len() - end..order.len() - start } else { start..end };
        let origin = match with {
            None => return set.page_reply(&order, positions, reversed),
            Some(With::Ttl) => set.now(),
            // A deadline is the stored time plus the window.
            Some(With::Time) => set.layout().window,
        };
        let mut page = set.page(&order, positions)?;
        if reversed {
            page.reverse();
        }
        let pairs = page
            .into_iter()
            .map(|entry| (entry.member, set.layout().deadline(entry.score).counted_from(origin)));
        Ok(Reply::Pairs(pairs.collect()))
    })?;
    Ok(listed.unwrap_or(Reply::Array(Vec::new())))
}

/// `EXPSET.CARD key [WITHIN seconds]`
pub const CARD: Command = Command {
    name: c"expset.card",
    summary: c"Returns the exact number of live members.",
    complexity: c"O(log N), and O(1) when no member is overdue",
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

fn read_within<T>(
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

/// `EXPSET.RANDMEMBER key [count]`
pub const RANDMEMBER: Command = Command {
    name: c"expset.randmember",
    summary: c"Returns random live members.",
    complexity: c"O(log N) for each member returned",
    since: c"0.1.0",
    arity: -2,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, COUNT.optional()],
    run: handler!(random_member),
};

fn random_member(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let count = (!args.is_empty())
        .then(|| args.integer("count", -MAX_REPEATED_DRAWS..=i64::MAX))
        .transpose()?;
    args.finish()?;
    let mut drawn =
        read(ctx, key)?.map_or(Ok(Vec::new()), |mut set| draw(&mut set, count.unwrap_or(1)))?;
    Ok(if count.is_some() { Reply::Array(drawn) } else { drawn.pop().unwrap_or(Reply::Nil) })
}

/// A negative count allows repeats.
fn draw(set: &mut ExpiringSet<'_>, count: i64) -> Result<Vec<Reply>> {
    let (order, mut random) = (set.order()?, Random::default());
    let positions = match usize::try_from(count) {
        _ if order.len() == 0 => Vec::new(),
        Ok(count) => random.distinct(count, order.len()),
        Err(_) => (count..0).map(|_| random.below(order.len())).collect(),
    };
    if positions.len() * MEMBERS_PER_FETCH >= order.len() {
        let all = set.page(&order, 0..order.len())?;
        return Ok(positions.into_iter().map(|at| Reply::Bulk(all[at].member.hold())).collect());
    }
    let mut drawn = Vec::with_capacity(positions.len());
    for at in positions {
        drawn.append(&mut set.page(&order, at..at + 1)?);
    }
    Ok(Reply::members(drawn))
}

/// `EXPSET.SCAN key cursor [MATCH pattern] [COUNT n]`
pub const SCAN: Command = Command {
    name: c"expset.scan",
    summary: c"Iterates over the live members.",
    complexity: c"O(log N + COUNT) for each call",
    since: c"0.1.0",
    arity: -3,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[
        Arg::KEY,
        Arg::integer(c"cursor"),
        Arg::pattern(c"pattern").after(c"MATCH").optional(),
        COUNT.after(c"COUNT").optional(),
    ],
    run: handler!(scan),
};

fn scan(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, cursor) = (args.next("key")?, args.bytes("cursor")?);
    let cursor = number::parse(cursor).ok_or_else(|| {
        Error::invalid("cursor", cursor, "pass 0, or what the last call returned")
    })?;
    let (mut pattern, mut count) = (None, None);
    while !args.is_empty() {
        if args.accept("MATCH") {
            set_once(&mut pattern, "MATCH", args.next("a pattern")?)?;
        } else if args.accept("COUNT") {
            set_once(&mut count, "COUNT", args.integer("COUNT", POSITIVE)?)?;
        } else {
            return Err(args.unexpected("MATCH or COUNT"));
        }
    }
    // The server multiplies the count, and older ones overflow.
    let count = count.unwrap_or(10).min(i32::MAX.into());
    let (cursor, found) = match read(ctx, key)? {
        Some(mut set) => set.scan(cursor, pattern, count)?,
        None => (OwnedStr::integer(0), Vec::new()),
    };
    Ok(Reply::Array(vec![Reply::Bulk(cursor), Reply::Array(Reply::members(found))]))
}
