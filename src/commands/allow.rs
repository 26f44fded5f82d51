//! `ALLOW` and `SUM`: exact sliding-window limits. The set is the log of the calls.

use super::list::read_within;
use super::random::Random;
use super::{WINDOW, WITHIN};
use crate::args::number::{self, POSITIVE};
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::format::call::MAX_WEIGHT;
use crate::format::header::{Features, Header};
use crate::format::time::{Deadline, Millis};
use crate::server::{Access, Arg, Args, Command, Context, Keys, OwnedStr, Reply};
use crate::set::ExpiringSet;

const MAX_COST: i64 = 10_000;

const LIMITS: Arg = Arg::block(c"limits", &[Arg::integer(c"limit"), WINDOW]).repeated();
const AMOUNT: Arg = Arg::one_of(
    c"amount",
    &[Arg::integer(c"cost").after(c"COST"), Arg::integer(c"weight").after(c"WEIGHT")],
)
.optional();
const MODE: Arg = Arg::one_of(c"mode", &[Arg::token(c"PEEK"), Arg::token(c"FORCE")]).optional();

/// `EXPSET.ALLOW key limit window [limit window ...] [COST n|WEIGHT n] [PEEK|FORCE]`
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
    args: &[Arg::KEY, LIMITS, AMOUNT, MODE],
    run: handler!(allow),
};

fn allow(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, now) = (args.next("key")?, ctx.now());
    let call = Request::parse(args)?;
    let longest = call.limits.iter().map(|limit| limit.window).max().unwrap_or(0);
    let header =
        Header::new(longest, if call.weighted { Features::WEIGHTS } else { Features::NONE });
    let check_rule =
        |ruled| if ruled >= longest { Ok(()) } else { Err(Error::WindowFixedByRule(ruled)) };
    let mut set = match call.peek {
        true => match ExpiringSet::open_to_peek(ctx, key, header, now, check_rule)? {
            Some(set) => set,
            None => return Ok(reply(true, Usage::unused(&call), Deadline::At(now), now)),
        },
        false => ExpiringSet::open_to_add(ctx, key, header, now, check_rule)?,
    };
    let writes = !call.peek && (call.weighted || call.amount > 0);
    if writes {
        // Before the verdict: a refusal by a longer window must be remembered for that long too.
        set.set_window(longest.max(set.layout().window))?;
    }
    let mut usage = Usage::of(&mut set, &call)?;
    let allowed = usage.passes_at.is_none();
    if writes && (allowed || call.force) {
        call.record(&mut set)?;
        match allowed {
            true => usage.room -= call.amount,
            false => usage = Usage::of(&mut set, &call)?,
        }
    }
    Ok(reply(allowed, usage, set.time_to_empty(longest)?, now))
}

fn reply(allowed: bool, usage: Usage, empty_at: Deadline, now: Millis) -> Reply {
    Reply::Array(vec![
        allowed.into(),
        Reply::Total(usage.room),
        Reply::Integer(usage.passes_at.map_or(0, |time| time.counted_from(now))),
        Reply::Integer(empty_at.counted_from(now)),
    ])
}

struct Limit {
    max: u128,
    window: Millis,
}

struct Request {
    limits: Vec<Limit>,
    /// The cost or the weight.
    amount: u128,
    weighted: bool,
    peek: bool,
    force: bool,
}

impl Request {
    fn parse(mut args: Args<'_>) -> Result<Self> {
        let (mut limits, mut cost, mut weight) = (Vec::new(), None, None);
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
            } else {
                let max = args.integer("limit", POSITIVE)?.unsigned_abs().into();
                limits.push(Limit { max, window: args.parsed("window", number::window)? });
            }
        }
        let amount = weight.or(cost).unwrap_or(1).unsigned_abs().into();
        if limits.is_empty() {
            Err(Error::Missing("a limit and a window"))
        } else if cost.is_some() && weight.is_some() {
            Err(Error::Syntax("WEIGHT and COST cannot go together"))
        } else if peek && force {
            Err(Error::Syntax("PEEK and FORCE cannot go together"))
        } else if !force && limits.iter().any(|limit| limit.max < amount) {
            let what = if weight.is_some() { "WEIGHT" } else { "COST" };
            let why = "more than a limit, so it could never pass. FORCE records it anyway";
            Err(Error::invalid(what, amount.to_string().as_bytes(), why))
        } else {
            Ok(Self { limits, amount, weighted: weight.is_some(), peek, force })
        }
    }

    fn record(&self, set: &mut ExpiringSet<'_>) -> Result<()> {
        if self.weighted {
            return set.record_weighted_call(self.amount as u64);
        }
        // The names are 63 random bits, as digits, which a small set stores in 8 bytes.
        let mut random = Random::default();
        let names: Vec<_> =
            (0..self.amount).map(|_| OwnedStr::integer((random.bits() >> 1) as i64)).collect();
        let calls: Vec<_> = names.iter().map(|name| (&**name, Deadline::At(set.now()))).collect();
        set.add_all(&calls).map(drop)
    }
}

/// Under the tightest limit.
struct Usage {
    room: u128,
    /// `None` if the call passes now.
    passes_at: Option<Deadline>,
}

impl Usage {
    fn unused(call: &Request) -> Self {
        Self { room: call.limits.iter().map(|limit| limit.max).min().unwrap_or(0), passes_at: None }
    }

    fn of(set: &mut ExpiringSet<'_>, call: &Request) -> Result<Self> {
        let mut usage = Self::unused(call);
        for Limit { max, window } in &call.limits {
            set.read_within(*window, |set| {
                let used = set.live_weight()?;
                let passes_at = match max.checked_sub(call.amount) {
                    None => Some(Deadline::Never),
                    Some(tolerated) if used > tolerated => {
                        Some(set.time_to_free(used - tolerated)?)
                    }
                    Some(_) => None,
                };
                usage.room = usage.room.min(max.saturating_sub(used));
                usage.passes_at = usage.passes_at.max(passes_at);
                Ok(())
            })?;
        }
        Ok(usage)
    }
}

/// `EXPSET.SUM key [WITHIN seconds]`
pub const SUM: Command = Command {
    name: c"expset.sum",
    summary: c"Returns the exact total weight of the live calls.",
    complexity: c"O(log N)",
    since: c"0.2.0",
    arity: -2,
    fast: true,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, WITHIN],
    run: handler!(sum),
};

fn sum(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.next("key")?;
    let within = args.option("WITHIN", |args| args.parsed("WITHIN", number::duration))?;
    Ok(Reply::Total(read_within(ctx, key, within, |set| set.live_weight())?.unwrap_or(0)))
}
