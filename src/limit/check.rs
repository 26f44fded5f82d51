//! Judging a request on all its keys, and recording it in all or none.
//!
//! ```text
//! 1. look     every key, for errors and for the ID. Nothing has been written if this fails.
//! 2. judge    every limit, and the waiters ahead. A live set's window is lengthened first,
//!             because a refusal by a longer window must be remembered for that long too.
//! 3. record   in every key, if all have passed or the call is forced.
//! ```

use super::usage::{self, Usage};
use super::{counted, redate, weighted};
use crate::budget::{Ahead, Clause};
use crate::error::{Error, Result};
use crate::format::call::MAX_COST;
use crate::format::header::{Features, Header};
use crate::format::layout::Kind;
use crate::format::time::{Deadline, Millis};
use crate::plan::Plan;
use crate::server::{self, Context, Reply, Str};
use crate::waiting::lines::{CallName, Obstacle, Refusal};
use crate::write::SetWriter;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// Records the call if it passes.
    Charge,
    /// Never writes.
    Peek,
    /// Records it whether or not it passes.
    Force,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub keys: &'a [&'a Str],
    /// One for each key.
    pub clauses: &'a [Clause],
    pub id: Option<&'a [u8]>,
    pub mode: Mode,
    /// Whether the answer is to say when each window's oldest call ages out, which costs a seek.
    pub wants_oldest: bool,
}

pub struct Verdict {
    pub allowed: bool,
    /// For each limit of each clause, after this call.
    pub usage: Vec<Usage>,
    /// The key that keeps such a call out for longest, and until when.
    pub refusal: Option<Refusal>,
    pub now: Millis,
}

impl Verdict {
    /// As replies give a time: 0 if there is none.
    pub fn millis_until(&self, time: Option<Deadline>) -> Reply {
        Reply::Integer(time.map_or(0, |time| time.counted_from(self.now)))
    }

    pub fn retry_ms(&self) -> Reply {
        self.millis_until(self.refusal.map(|refusal| refusal.until))
    }
}

/// The reply to `MALLOW`.
impl From<Verdict> for Reply {
    fn from(verdict: Verdict) -> Self {
        let row = |usage: &Usage| {
            let times = [usage.passes_at, usage.oldest_goes_at, usage.empty_at];
            let times = times.map(|time| verdict.millis_until(time));
            Self::Array([Self::Total(usage.used)].into_iter().chain(times).collect())
        };
        let rows = Self::Array(verdict.usage.iter().map(row).collect());
        Self::Array(vec![verdict.allowed.into(), verdict.retry_ms(), rows])
    }
}

/// `ahead` has the earlier waiters on each key, or is empty.
pub fn check(ctx: &mut Context, request: &Request<'_>, ahead: &[Ahead]) -> Result<Verdict> {
    let now = ctx.now();
    let mut logs = match (request.keys, request.clauses) {
        ([key], [clause]) => Logs::One(open(ctx, key, clause, now)?),
        _ => Logs::Several(ctx, now),
    };
    let judge = |logs: &mut Logs<'_>, mode| judge(logs, request, mode, ahead, now);
    if look(&mut logs, request)? {
        let mut usage = judge(&mut logs, Mode::Peek)?.usage;
        usage.iter_mut().for_each(|usage| usage.passes_at = None);
        drop(logs);
        if request.mode != Mode::Peek {
            ctx.cover_by_wait();
        }
        return Ok(Verdict { allowed: true, usage, refusal: None, now });
    }
    let mut verdict = judge(&mut logs, request.mode)?;
    match (request.mode, verdict.allowed) {
        (Mode::Peek, _) | (Mode::Charge, false) => {}
        (_, true) => record(&mut logs, request, &mut verdict.usage)?,
        (Mode::Force, false) => {
            record(&mut logs, request, &mut verdict.usage)?;
            verdict = Verdict { allowed: false, ..judge(&mut logs, Mode::Peek)? };
        }
    }
    Ok(verdict)
}

/// Only one key can be open at a time. A request's only key stays open throughout.
enum Logs<'c> {
    One(SetWriter<'c>),
    Several(&'c mut Context, Millis),
}

impl Logs<'_> {
    fn with<T>(
        &mut self,
        key: &Str,
        clause: &Clause,
        body: impl FnOnce(&mut SetWriter<'_>) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::One(set) => body(set),
            Self::Several(ctx, now) => body(&mut open(ctx, key, clause, *now)?),
        }
    }
}

fn open<'c>(
    ctx: &'c mut Context,
    key: &'c Str,
    clause: &Clause,
    now: Millis,
) -> Result<SetWriter<'c>> {
    let window = clause.longest_window();
    let features = if clause.weighted { Features::WEIGHTS } else { Features::NONE };
    let check_rule = |ruled| match ruled >= window {
        true => Ok(()),
        false => Err(Error::WindowFixedByRule(ruled)),
    };
    SetWriter::open_to_add(ctx, key, Header::new(window, features), now, check_rule)
}

/// Step 1. Returns whether the call is a repeat.
fn look(logs: &mut Logs<'_>, request: &Request<'_>) -> Result<bool> {
    let mut is_repeat = false;
    for (key, clause) in request.keys.iter().zip(request.clauses) {
        is_repeat |= logs.with(key, clause, |set| {
            let (Some(id), Some(mut set)) = (request.id, set.live()) else { return Ok(false) };
            if !clause.weighted {
                return Ok(counted::has_call(&mut set, id));
            }
            Plan::check_band(&mut set).map(|()| set.call_with_id(id).is_some())
        })?;
    }
    Ok(is_repeat)
}

/// Step 2.
fn judge(
    logs: &mut Logs<'_>,
    request: &Request<'_>,
    mode: Mode,
    ahead: &[Ahead],
    now: Millis,
) -> Result<Verdict> {
    let mut usage = Vec::with_capacity(request.clauses[0].limits.len());
    let mut refusal = None::<Refusal>;
    for (index, (key, clause)) in request.keys.iter().zip(request.clauses).enumerate() {
        let start = usage.len();
        let kept_out = logs.with(key, clause, |set| {
            measure(set, clause, mode, request.wants_oldest, &mut usage)?;
            let Some(ahead) = ahead.get(index) else { return Ok(None) };
            ahead.keeps_out(clause.amount, now, |window| {
                set.live().map_or(Ok(0), |mut set| usage::sum(&mut set.within(window)))
            })
        })?;
        let until = usage[start..].iter().map(|usage| usage.passes_at).fold(kept_out, Option::max);
        if until > refusal.map(|refusal| refusal.until) {
            refusal = until.map(|until| Refusal { obstacle: Obstacle::Budget(index as u8), until });
        }
    }
    Ok(Verdict { allowed: refusal.is_none(), usage, refusal, now })
}

fn measure(
    set: &mut SetWriter<'_>,
    clause: &Clause,
    mode: Mode,
    wants_oldest: bool,
    usage: &mut Vec<Usage>,
) -> Result<()> {
    let Some(mut view) = set.live() else {
        usage.extend(clause.limits.iter().map(|limit| Usage::none(limit, clause.amount)));
        return Ok(());
    };
    let (writes, window) = (mode != Mode::Peek && clause.leaves_a_trace(), view.layout().window);
    let mut newest = view.latest_time();
    let is_ahead = redate::is_needed(&view, newest, clause.shortest_window());
    if is_ahead {
        redate::begin(set, writes)?;
        newest = set.view().latest_time();
    }
    if writes {
        set.set_window(window.max(clause.longest_window()))?;
    }
    let (start, now) = (usage.len(), set.view().now());
    Usage::measure(&mut set.view(), clause, newest, wants_oldest, usage)?;
    if is_ahead {
        for (usage, limit) in usage[start..].iter_mut().zip(&clause.limits) {
            usage.cap(Deadline::At(now + limit.window));
        }
    }
    Ok(())
}

/// Step 3.
fn record(logs: &mut Logs<'_>, request: &Request<'_>, usage: &mut [Usage]) -> Result<()> {
    let mut usage = usage.iter_mut();
    for (key, clause) in request.keys.iter().zip(request.clauses) {
        let time = logs.with(key, clause, |set| {
            let time = match clause.weighted {
                true => weighted::record(set, clause.amount as u64, request.id)?,
                false if clause.amount == 0 => return Ok(None),
                false => counted::record(set, clause.amount as usize, request.id)?,
            };
            request.id.inspect(|id| set.wake_resends(CallName::Id(id)));
            Ok(Some(time.or_max()))
        })?;
        for (limit, usage) in clause.limits.iter().zip(&mut usage) {
            time.inspect(|time| usage.add(clause.amount, Deadline::At(time + limit.window)));
        }
    }
    Ok(())
}

/// Replaces the cost or weight of the live call with this ID. False if there is none.
pub fn settle(ctx: &mut Context, key: &Str, id: &[u8], amount: u64) -> Result<bool> {
    let now = ctx.now();
    let Some(mut set) = SetWriter::open(ctx, key, server::Mode::Write, now)? else {
        return Ok(false);
    };
    let mut view = set.view();
    if view.is_weighted() {
        return weighted::settle(&mut set, id, amount);
    }
    match view.layout().kind {
        // A set without live members is a missing key, whether or not the timer has been there.
        _ if !view.has_live() => Ok(false),
        Kind::Deadline => Err(Error::OtherKind(Kind::Deadline)),
        Kind::Window if amount > MAX_COST.unsigned_abs() => {
            let why = format!("must be at most {MAX_COST} on a counted set");
            Err(Error::invalid("amount", amount.to_string().as_bytes(), why))
        }
        Kind::Window => counted::settle(&mut set, id, amount as usize),
    }
}
