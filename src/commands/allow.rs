//! `ALLOW`: an exact sliding-window rate limit. The set is the log of allowed calls.

use super::WINDOW;
use super::random::Random;
use crate::args::number::{self, POSITIVE};
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::format::header::{Features, Header};
use crate::format::time::{Deadline, Millis};
use crate::server::{Access, Arg, Args, Command, Context, Keys, OwnedStr, Reply};
use crate::set::ExpiringSet;

const MAX_COST: i64 = 10_000;

struct Limit {
    max: usize,
    window: Millis,
}

/// `EXPSET.ALLOW key limit window [limit window ...] [COST n]`
pub const ALLOW: Command = Command {
    name: c"expset.allow",
    summary: c"Checks and counts a call against exact sliding-window rate limits.",
    complexity: c"O(log N) for each limit and for each unit of cost",
    since: c"0.1.0",
    arity: -4,
    fast: true,
    access: Access::AddAndRead,
    keys: Keys::First,
    args: &[
        Arg::KEY,
        Arg::block(c"limits", &[Arg::integer(c"limit"), WINDOW]).repeated(),
        Arg::integer(c"cost").after(c"COST").optional(),
    ],
    run: handler!(allow),
};

fn allow(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, now) = (args.next("key")?, ctx.now());
    let (mut limits, mut cost) = (Vec::new(), None);
    while !args.is_empty() {
        if args.accept("COST") {
            set_once(&mut cost, "COST", args.count("COST", 0..=MAX_COST)?)?;
        } else {
            limits.push(Limit {
                max: args.count("limit", POSITIVE)?,
                window: args.parsed("window", number::window)?,
            });
        }
    }
    let cost = cost.unwrap_or(1);
    let longest = limits
        .iter()
        .map(|limit| limit.window)
        .max()
        .ok_or(Error::Missing("a limit and a window"))?;
    if limits.iter().any(|limit| limit.max < cost) {
        return Err(Error::invalid(
            "COST",
            cost.to_string().as_bytes(),
            "more than a limit, so it could never pass",
        ));
    }
    let header = Header::new(longest, Features::NONE);
    let set = &mut ExpiringSet::open_to_add(ctx, key, header, now, |ruled| {
        if ruled >= longest { Ok(()) } else { Err(Error::WindowFixedByRule(ruled)) }
    })?;
    let (mut room, mut passes_at) = (usize::MAX, None);
    for limit in &limits {
        let (used, blocked_until) =
            set.read_within(limit.window, |set| usage(set, limit.max - cost))?;
        room = room.min(limit.max.saturating_sub(used));
        passes_at = passes_at.max(blocked_until);
    }
    if passes_at.is_none() && cost > 0 {
        set.set_window(longest.max(set.layout().window))?;
        record_calls(set, cost)?;
        room -= cost;
    }
    let empty_at = set.read_within(longest, |set| Ok(set.last_deadline()))?;
    Ok(Reply::Array(vec![
        passes_at.is_none().into(),
        room.into(),
        Reply::Integer(passes_at.map_or(0, |time| time.counted_from(now))),
        Reply::Integer(empty_at.counted_from(now)),
    ]))
}

/// How many calls are in the window and, if that is over `tolerated`, until when.
fn usage(set: &mut ExpiringSet<'_>, tolerated: usize) -> Result<(usize, Option<Deadline>)> {
    let used = set.live_count()?;
    let last_to_go = match used.saturating_sub(tolerated) {
        0 => return Ok((used, None)),
        1 => return Ok((used, Some(set.next_deadline()))),
        excess => {
            let order = set.order()?;
            set.page(&order, excess - 1..excess)?.pop()
        }
    };
    Ok((used, Some(last_to_go.map_or(Deadline::Never, |entry| set.layout().deadline(entry.score)))))
}

/// The names are 63 random bits, as digits, which a small set stores in 8 bytes.
fn record_calls(set: &mut ExpiringSet<'_>, count: usize) -> Result<()> {
    let mut random = Random::default();
    let names: Vec<_> =
        (0..count).map(|_| OwnedStr::integer((random.bits() >> 1) as i64)).collect();
    let calls: Vec<_> = names.iter().map(|name| (&**name, Deadline::At(set.now()))).collect();
    set.add_all(&calls).map(drop)
}
