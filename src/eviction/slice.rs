//! One run of the timer: turns for due keys, and chores, until the budget is spent.

use std::collections::VecDeque;
use std::time::Instant;

use super::turn::Turns;
use super::{Role, STATE, State, repair, watch};
use crate::config;
use crate::model::Db;
use crate::model::time::Millis;
use crate::server::{Context, OwnedStr, record_latency};
use crate::stats::LONGEST_SLICE_US;

pub fn run(ctx: &mut Context) {
    // Timers fire on replicas and during a pause. The heartbeat sets this one again.
    let may_write = Role::of(ctx) == Role::Evicting;
    if ctx.writes_paused() {
        return STATE.with(|state| state.refresh(ctx));
    }
    repair::run_all(ctx);
    let (started, now) = (Instant::now(), ctx.now());
    let (budget, evicting) = STATE.with(|state| {
        let evicting = may_write && state.role == Role::Evicting && config::active_expire();
        (state.pacer.start_slice(config::slice(), started), evicting)
    });
    let mut turns = Turns::new(now);
    // Keys that need another turn wait behind all the others, so a huge set starves nobody.
    let mut unfinished = VecDeque::new();
    loop {
        let due = evicting.then(|| first_due(now).or_else(|| unfinished.pop_front())).flatten();
        let had_turn = due.is_some();
        if let Some((db, key)) = due
            && turns.give(ctx, db, &key).needs_another()
        {
            unfinished.push_back((db, key));
        }
        let had_work = do_chores(ctx) || had_turn;
        // Chores alone never stretch a slice.
        let evicted = if had_turn { turns.evicted() } else { usize::MAX };
        if !(had_work && budget.allows(started.elapsed(), evicted)) {
            break;
        }
    }
    let took = started.elapsed();
    LONGEST_SLICE_US.raise_to(took.as_micros() as u64);
    record_latency(c"expset-evict", took);
    STATE.with(|state| {
        state.pacer.slice_ended(started + took, took, turns.evicted(), config::slice());
        state.timer_due = None;
        // After the clock steps back, a new timer would fire at once, with no client served between.
        if ctx.live_time() >= now {
            state.wake_for_next_work(ctx);
        }
    });
}

fn first_due(now: Millis) -> Option<(Db, OwnedStr)> {
    STATE.with(|state| {
        let (time, db, key) = state.schedule.first()?;
        (time <= now).then(|| (db, OwnedStr::new(key)))
    })
}

/// False if there were none.
fn do_chores(ctx: &mut Context) -> bool {
    let step = |state: &mut State| {
        (state.scan.is_running() || state.schedule.has_memory_to_release()).then(|| {
            state.schedule.release_some();
            state.scan.step(ctx)
        })
    };
    let Some(keys) = STATE.with(step) else { return false };
    for (db, name) in keys {
        ctx.select(db);
        watch::discover(ctx, &name);
    }
    true
}
