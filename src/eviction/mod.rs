//! Evicting the members that nobody touches.
//!
//! The server's cron is the heartbeat, and a timer is set only for work that is due before the
//! next beat. So an idle server does nothing per key, a pause or a step of the clock is noticed
//! within a beat, and `MODULE UNLOAD`, which a pending timer blocks, mostly finds none.

mod repair;
mod scan;
mod slice;
mod turn;
mod watch;

use std::ffi::CStr;

use lazy_static::lazy_static;

pub use repair::{run_all as run_repairs, run_for as run_repairs_for};
pub use watch::{after_write, on_event, on_key_event};

use crate::config;
use crate::model::pacing::{Pacer, Retries};
use crate::model::schedule::Schedule;
use crate::model::time::Millis;
use crate::server::{Context, Global, Timer};
use scan::Scan;

/// The cron runs a little late, and what falls due in that gap should not wait for it.
const HEARTBEAT_SLACK: Millis = 10;

lazy_static! {
    static ref STATE: Global<State> = Global::default();
}
static TIMER: Timer = Timer::new(slice::run);

#[derive(Default)]
struct State {
    role: Role,
    schedule: Schedule,
    scan: Scan,
    pacer: Pacer,
    retries: Retries,
    heartbeat_period: Millis,
    timer_due: Option<Millis>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    /// Loaded, and waiting for the first heartbeat.
    #[default]
    Unknown,
    /// A primary that is not loading.
    Evicting,
    /// Keeps no schedule: a scan builds one on promotion, or at the end of the load.
    Idle,
}

impl Role {
    fn of(ctx: &Context) -> Self {
        if ctx.is_primary() && !ctx.is_loading() { Self::Evicting } else { Self::Idle }
    }
}

impl State {
    /// Takes in any change of role, load or config, and sets the timer afresh.
    fn refresh(&mut self, ctx: &Context) {
        let role = Role::of(ctx);
        let rules_changed = config::take_rules_changed();
        match (std::mem::replace(&mut self.role, role), role) {
            (Role::Evicting, Role::Evicting) if !rules_changed => {}
            (_, Role::Evicting) => self.scan.request(),
            _ => {
                repair::cancel_all(None);
                self.schedule.clear(None);
                self.scan = Scan::default();
            }
        }
        TIMER.stop(ctx);
        self.timer_due = None;
        self.wake_for_next_work(ctx);
    }

    fn has_chores(&self) -> bool {
        repair::any_pending() || self.scan.is_running() || self.schedule.has_memory_to_release()
    }

    fn wake_for_next_work(&mut self, ctx: &Context) {
        let now = ctx.live_time();
        if ctx.writes_paused() {
            // The heartbeat asks again.
        } else if self.has_chores() {
            self.set_timer(ctx, now);
        } else if let Some((time, ..)) = self.schedule.first() {
            self.wake_to_evict(ctx, time, now);
        }
        // Nothing is owed once the work is done, and time spent waiting is not the clients'.
        if self.timer_due.is_none_or(|due| due > now + 1) {
            self.pacer = Pacer::default();
        }
    }

    fn wake_to_evict(&mut self, ctx: &Context, time: Millis, now: Millis) {
        if time <= now + self.heartbeat_period + HEARTBEAT_SLACK && config::active_expire() {
            self.set_timer(ctx, time);
        }
    }

    /// Only ever moves the timer earlier.
    fn set_timer(&mut self, ctx: &Context, time: Millis) {
        if self.timer_due.is_none_or(|due| time < due) {
            self.timer_due = Some(time);
            TIMER.start(ctx, time - ctx.live_time());
        }
    }
}

/// Fields for `INFO`. There are none in the report of a crash inside this layer.
pub fn gauges(now: Millis) -> Vec<(&'static CStr, u64)> {
    STATE.try_lock().map_or_else(Vec::new, |state| {
        vec![
            (c"tracked_keys", state.schedule.len() as u64),
            (c"lag_ms", state.schedule.lag(now).unsigned_abs()),
            (c"scanning", (state.role == Role::Unknown || state.scan.is_running()).into()),
        ]
    })
}

pub fn reset() {
    repair::cancel_all(None);
    STATE.with(std::mem::take);
}
