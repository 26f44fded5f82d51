//! Judging a request on all its keys, and recording it in all or none.
//!
//! ```text
//! 1. look     every key, for errors and for the ID. Nothing has been written if this fails.
//! 2. judge    every limit, and the waiters ahead. A live set's window is lengthened first,
//!             because a refusal by a longer window must be remembered for that long too.
//! 3. record   in every key, if all have passed or the call is forced.
//! ```

use super::request::{Clause, Mode, Request};
use super::usage::Usage;
use super::{counted, redate, weighted};
use crate::error::{Error, Result};
use crate::format::call::MAX_COST;
use crate::format::layout::Kind;
use crate::format::time::{Deadline, Millis};
use crate::plan::Plan;
use crate::server::{self, Context, Str};
use crate::state;
use crate::write::SetWriter;

pub struct Verdict {
    pub allowed: bool,
    /// For each limit of each clause, after this call.
    pub usage: Vec<Usage>,
    /// The clause that keeps such a call out for longest, and until when.
    pub obstacle: Option<(usize, Deadline)>,
}

pub fn check(ctx: &mut Context, request: &Request<'_, '_>, now: Millis) -> Result<Verdict> {
    let mut logs = match request.clauses {
        [only] => Logs::One(open(ctx, only, now)?),
        _ => Logs::Several(ctx, now),
    };
    if look(&mut logs, request)? {
        let mut usage = judge(&mut logs, request, Mode::Peek)?.usage;
        usage.iter_mut().for_each(|usage| usage.passes_at = None);
        return Ok(Verdict { allowed: true, usage, obstacle: None });
    }
    let mut verdict = judge(&mut logs, request, request.mode)?;
    match (request.mode, verdict.allowed) {
        (Mode::Peek, _) | (Mode::Charge, false) => {}
        (_, true) => record(&mut logs, request, &mut verdict.usage)?,
        (Mode::Force, false) => {
            record(&mut logs, request, &mut verdict.usage)?;
            verdict = Verdict { allowed: false, ..judge(&mut logs, request, Mode::Peek)? };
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
        clause: &Clause<'_>,
        body: impl FnOnce(&mut SetWriter<'_>) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::One(set) => body(set),
            Self::Several(ctx, now) => body(&mut open(ctx, clause, *now)?),
        }
    }
}

fn open<'c>(ctx: &'c mut Context, clause: &Clause<'c>, now: Millis) -> Result<SetWriter<'c>> {
    let header = clause.header();
    let check_rule = |ruled| match ruled >= header.layout().window {
        true => Ok(()),
        false => Err(Error::WindowFixedByRule(ruled)),
    };
    SetWriter::open_to_add(ctx, clause.key, header, now, check_rule)
}

/// Step 1. Returns whether the call is a repeat.
fn look(logs: &mut Logs<'_>, request: &Request<'_, '_>) -> Result<bool> {
    let mut is_repeat = false;
    for clause in request.clauses {
        is_repeat |= logs.with(clause, |set| {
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
fn judge(logs: &mut Logs<'_>, request: &Request<'_, '_>, mode: Mode) -> Result<Verdict> {
    let (mut usage, mut obstacle) = (Vec::with_capacity(request.clauses[0].limits.len()), None);
    for (index, clause) in request.clauses.iter().enumerate() {
        let start = usage.len();
        let queued_until = logs.with(clause, |set| {
            measure(set, clause, mode, request.wants_oldest, &mut usage)?;
            let queues = state::has_waiters() && request.mode != Mode::Force && clause.amount > 0;
            Ok(queues.then(|| queued_until(set, request)).flatten())
        })?;
        let passes_at =
            usage[start..].iter().map(|usage| usage.passes_at).fold(queued_until, Option::max);
        if passes_at > obstacle.map(|(_, time)| time) {
            obstacle = passes_at.map(|time| (index, time));
        }
    }
    Ok(Verdict { allowed: obstacle.is_none(), usage, obstacle })
}

fn measure(
    set: &mut SetWriter<'_>,
    clause: &Clause<'_>,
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

/// When the first waiter on this key could pass, if it is ahead of the request.
fn queued_until(set: &mut SetWriter<'_>, request: &Request<'_, '_>) -> Option<Deadline> {
    let (db, key, soon) = (set.context().db(), set.name().bytes(), set.view().now() + 1);
    let time = state::with(|state| state.waiters.budget_ahead(db, key, request.ticket))?;
    Some(time.max(Deadline::At(soon)))
}

/// Step 3.
fn record(logs: &mut Logs<'_>, request: &Request<'_, '_>, usage: &mut [Usage]) -> Result<()> {
    let mut usage = usage.iter_mut();
    for clause in request.clauses {
        let time = logs.with(clause, |set| {
            let time = match clause.weighted {
                true => weighted::record(set, clause.amount as u64, request.id)?,
                false if clause.amount == 0 => return Ok(None),
                false => counted::record(set, clause.amount as usize, request.id)?,
            };
            request.id.inspect(|id| set.wake_twins(None, id));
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
