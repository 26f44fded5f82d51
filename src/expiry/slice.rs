//! One run of the timer: visits to due keys, and background work, until the budget is spent.
//! [`crate::expiry::schedule::pacing`] sets the budget.

use std::collections::VecDeque;
use std::time::Instant;

use super::sweep;
use super::visit::{Outcome, Visits};
use crate::config;
use crate::db::Db;
use crate::follow::server_events::refresh;
use crate::follow::{discover, repair};
use crate::format::time::Millis;
use crate::limit::redate;
use crate::server::{Context, OwnedStr, guarded, record_latency};
use crate::state::{self, Role, State, may_write};
use crate::stats::LONGEST_SLICE_US;

pub fn run(ctx: &mut Context) {
    if state::with(|state| state.role) != Role::of(ctx) || ctx.writes_paused() {
        return state::with(|state| refresh(state, ctx));
    }
    // A set that is owed its header would be taken for gone.
    repair::run_all(ctx);
    let (started, now) = (Instant::now(), ctx.now());
    let expiring = may_write(ctx) && config::active_expire();
    let budget = state::with(|state| state.pacer.start_slice(config::slice(), started));
    let mut visits = Visits::new(now);
    // Keys that need another visit wait behind all the others, so a huge set starves nobody.
    let mut unfinished = VecDeque::new();
    loop {
        let visited = expiring && visit_next(ctx, &mut visits, &mut unfinished, now);
        let had_work = background_step(ctx) || visited;
        // Background work is not what the writers are owed.
        let removed = if visited { visits.removed() } else { usize::MAX };
        let elapsed = started.elapsed();
        let scanning =
            || budget.allows_scanning(elapsed) && state::with(|state| state.scan.is_full());
        if !(had_work && (budget.allows(elapsed, removed) || scanning())) {
            break;
        }
    }
    let took = started.elapsed();
    LONGEST_SLICE_US.raise_to(took.as_micros() as u64);
    record_latency(c"expset-evict", took);
    state::with(|state| {
        state.pacer.slice_ended(started + took, took, visits.removed(), config::slice());
        // They were put back a millisecond only to let the others go first.
        for (db, key) in &unfinished {
            if let Some(info) = state.schedule.info(*db, key.bytes()) {
                state.schedule.schedule_no_later_than(*db, key.bytes(), now, info);
            }
        }
        state.stop_expiry_timer(ctx);
        // After the clock steps back, a new timer would fire at once, with no client served between.
        if ctx.live_time() >= now {
            state.wake_for_next_work(ctx, now);
        }
    });
}

/// Visits the next due key, and enters the outcome in the schedule. False if none is due.
fn visit_next(
    ctx: &mut Context,
    visits: &mut Visits,
    unfinished: &mut VecDeque<(Db, OwnedStr)>,
    now: Millis,
) -> bool {
    let next = state::with(|state| {
        let (db, key) = first_due(state, now).or_else(|| unfinished.pop_front())?;
        let blocked_since =
            state.schedule.backlog(db, key.bytes()).and_then(|left| left.blocked_since);
        Some((db, key, blocked_since))
    });
    let Some((db, key, blocked_since)) = next else { return false };
    ctx.select(db);
    let (info, time, backlog) = match visits.visit(ctx, &key, blocked_since) {
        Outcome::Done(info, time) => (info, time, None),
        Outcome::MoreToExpire(info, backlog) => {
            unfinished.push_back((db, key.hold()));
            (info, now + 1, Some(backlog))
        }
        Outcome::Blocked(info, backlog) => {
            (info, state::with(|state| state.schedule.retries.next(now)), Some(backlog))
        }
        Outcome::Gone => {
            discover::on_missing(ctx, key.bytes());
            return true;
        }
    };
    state::with(|state| state.schedule.reschedule(db, key.bytes(), time, info, backlog));
    true
}

fn first_due(state: &State, now: Millis) -> Option<(Db, OwnedStr)> {
    let (time, db, key) = state.schedule.first()?;
    (time <= now).then(|| (db, OwnedStr::new(key)))
}

/// Does a little of each kind of work that has no deadline. False if there was none.
fn background_step(ctx: &mut Context) -> bool {
    let (freed, more) =
        state::with(|state| (state.schedule.free_some(), state.has_background_work()));
    let steps = [sweep::step, redate::step, discover::scan_step, discover::review_step];
    freed | (more && steps.map(|step| guarded(|| step(ctx))).contains(&Some(true)))
}
