//! One run of the timer: visits to due keys, and background work, until the budget is spent.
//! [`crate::schedule::pacing`] sets the budget.

use std::collections::VecDeque;
use std::time::Instant;

use super::scan::{self, SCAN, Step};
use super::visit::{Outcome, Visits};
use super::{has_background_work, key_events, refresh, repair, sweep};
use crate::format::time::Millis;
use crate::server::{Context, OwnedStr, record_latency};
use crate::stats::LONGEST_SLICE_US;
use crate::tracker::{self, Role, TRACKER, may_write};
use crate::{Db, config};

pub fn run(ctx: &mut Context) {
    if TRACKER.with(|tracker| tracker.role) != Role::of(ctx) || ctx.writes_paused() {
        return TRACKER.with(|tracker| refresh(tracker, ctx));
    }
    // A store's result must lose its header before a visit can take it for a set.
    repair::run_all(ctx);
    let (started, now) = (Instant::now(), ctx.now());
    let expiring = may_write(ctx) && config::active_expire();
    let budget = TRACKER.with(|tracker| tracker.pacer.start_slice(config::slice(), started));
    let mut visits = Visits::new(now);
    // Keys that need another visit wait behind all the others, so a huge set starves nobody.
    let mut unfinished = VecDeque::new();
    loop {
        let due = expiring.then(|| first_due(now).or_else(|| unfinished.pop_front())).flatten();
        let visited = due.is_some();
        if let Some((db, key)) = due
            && visits.visit_key(ctx, db, &key) == Outcome::MoreToExpire
        {
            unfinished.push_back((db, key));
        }
        let had_work = background_step(ctx) || visited;
        // Background work is not what the writers are owed.
        let removed = if visited { visits.removed() } else { usize::MAX };
        let elapsed = started.elapsed();
        let scanning = || budget.allows_scanning(elapsed) && scan::is_full_scan_running();
        if !(had_work && (budget.allows(elapsed, removed) || scanning())) {
            break;
        }
    }
    let took = started.elapsed();
    LONGEST_SLICE_US.raise_to(took.as_micros() as u64);
    record_latency(c"expset-evict", took);
    TRACKER.with(|tracker| {
        tracker.pacer.slice_ended(started + took, took, visits.removed(), config::slice());
        // They were put back a millisecond only to let the others go first.
        for (db, key) in &unfinished {
            if let Some(info) = tracker.schedule.info(*db, key.bytes()) {
                tracker.schedule.schedule_no_later_than(*db, key.bytes(), now, info);
            }
        }
        tracker.stop_timer(ctx);
        // After the clock steps back, a new timer would fire at once, with no client served between.
        if ctx.live_time() >= now {
            tracker.wake_for_next_work(ctx, now, has_background_work());
        }
    });
}

fn first_due(now: Millis) -> Option<(Db, OwnedStr)> {
    TRACKER.with(|tracker| {
        let (time, db, key) = tracker.schedule.first()?;
        (time <= now).then(|| (db, OwnedStr::new(key)))
    })
}

/// Frees a little of a flushed schedule, sweeps a little and scans a little. False if none was needed.
fn background_step(ctx: &mut Context) -> bool {
    let worked = TRACKER.with(|tracker| tracker.schedule.free_some()) | sweep::step(ctx);
    let Some(step) = SCAN.with(|scan| scan.is_running().then(|| scan.step(ctx))) else {
        return worked;
    };
    let (Step::Scanned(keys) | Step::Named(keys)) = &step;
    for (db, name) in keys {
        ctx.select(*db);
        match step {
            Step::Scanned(_) => _ = key_events::discover(ctx, name),
            // A value that replaces a set takes it out of the schedule. So this command failed, or
            // was for another database, or the arrival has been dealt with.
            Step::Named(_) if tracker::info(ctx, name.bytes()).is_some() => {}
            Step::Named(_) => key_events::on_arrived(ctx, name),
        }
    }
    true
}
