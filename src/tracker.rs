//! The live [`Schedule`], and the timer that follows it.
//!
//! The server's cron is the heartbeat, and a timer is set only for work that is due before the
//! next beat. So an idle server does nothing per key, a pause or a step of the clock is noticed
//! within a beat, and `MODULE UNLOAD`, which a pending timer blocks, mostly finds none.
//!
//! Keys in the lazy lane set no timer. Each beat takes all of them that have fallen due since the
//! last, so a steady trickle of expiries wakes the server ten times a second, not a thousand.
//! Under a flood of new members they are prompt like the rest, since waiting would only cost memory.

use lazy_static::lazy_static;

use crate::config;
use crate::format::time::{Deadline, Millis};
use crate::schedule::pacing::Pacer;
use crate::schedule::{Lane, Schedule, SetInfo};
use crate::server::{Context, Global};

/// The cron runs a little late, and what falls due in that gap should not wait for it.
const HEARTBEAT_SLACK: Millis = 10;
/// How late a lazy key may be. With `hz` under 10, the heartbeat alone would be too slow.
const MAX_LAZY_DELAY: Millis = 100;
/// From this many new members in a millisecond, a timer has enough to do each time that it fires.
const FLOOD_PER_MILLI: usize = 50;

lazy_static! {
    pub static ref TRACKER: Global<Tracker> = Global::default();
}

#[derive(Default)]
pub struct Tracker {
    pub role: Role,
    pub schedule: Schedule,
    pub pacer: Pacer,
    heartbeat_period: Millis,
    added_since_heartbeat: usize,
    /// Whether the time before the last heartbeat had a flood of new members.
    flooded: bool,
    timer_due: Option<Millis>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    /// Loaded, and waiting for the first heartbeat.
    #[default]
    Unknown,
    /// A primary that is not loading.
    Expiring,
    /// Keeps no schedule: a scan builds one on promotion, or at the end of the load.
    Idle,
}

impl Role {
    pub fn of(ctx: &Context) -> Self {
        if ctx.is_primary() && !ctx.is_loading() { Self::Expiring } else { Self::Idle }
    }
}

/// Whether the module may write by itself. Timers also fire on replicas and during a pause.
pub fn may_write(ctx: &Context) -> bool {
    Role::of(ctx) == Role::Expiring && !ctx.writes_paused()
}

/// Whether a set's new members are load that expiry has to keep up with.
#[derive(PartialEq)]
pub enum Growth {
    Written,
    Found,
}

/// Makes sure that the timer visits `key` by `deadline`.
pub fn track(ctx: &Context, key: &[u8], deadline: Deadline, info: SetInfo, growth: Growth) {
    TRACKER.with(|tracker| {
        if tracker.role == Role::Idle {
            return;
        }
        let time = deadline.or_max();
        let added = tracker.schedule.schedule_no_later_than(ctx.db(), key, time, info);
        if growth == Growth::Written {
            tracker.pacer.members_added(added);
            tracker.added_since_heartbeat += added;
        }
        tracker.wake_to_expire(ctx, info.lane, time);
    });
}

pub fn forget(ctx: &Context, key: &[u8]) {
    TRACKER.with(|tracker| tracker.schedule.forget(ctx.db(), key));
}

/// `None` for a key that is not tracked.
pub fn info(ctx: &Context, key: &[u8]) -> Option<SetInfo> {
    TRACKER.with(|tracker| tracker.schedule.info(ctx.db(), key))
}

/// Whether this node keeps a schedule, and `key` is not in it.
pub fn lacks(ctx: &Context, key: &[u8]) -> bool {
    TRACKER.with(|tracker| {
        tracker.role != Role::Idle && tracker.schedule.info(ctx.db(), key).is_none()
    })
}

impl Tracker {
    pub fn heartbeat(&mut self, period: Millis) {
        self.heartbeat_period = period;
        self.flooded =
            std::mem::take(&mut self.added_since_heartbeat) >= FLOOD_PER_MILLI * period as usize;
    }

    pub fn stop_timer(&mut self, ctx: &Context) {
        ctx.stop_timer();
        self.timer_due = None;
    }

    /// Sets the timer for the first due key. It is set for now if there is `other_work`, or if any
    /// key, lazy ones included, was due by `due_by`.
    pub fn wake_for_next_work(&mut self, ctx: &Context, due_by: Millis, other_work: bool) {
        let now = ctx.live_time();
        let overdue = self.schedule.first().is_some_and(|(time, ..)| time <= due_by);
        if ctx.writes_paused() {
            // The heartbeat asks again.
        } else if other_work
            || self.schedule.has_memory_to_free()
            || (overdue && config::active_expire())
        {
            self.set_timer(ctx, now);
        } else {
            for lane in Lane::ALL {
                if let Some((time, ..)) = self.schedule.first_in(lane) {
                    self.wake_to_expire(ctx, lane, time);
                }
            }
        }
        // Nothing is owed once the work is done, and time spent waiting is not the clients'.
        if self.timer_due.is_none_or(|due| due > now + 1) {
            self.pacer = Pacer::default();
        }
    }

    fn wake_to_expire(&mut self, ctx: &Context, lane: Lane, time: Millis) {
        let time = match lane {
            Lane::Prompt => time,
            Lane::Lazy if self.flooded => time,
            Lane::Lazy if self.heartbeat_period > MAX_LAZY_DELAY => {
                time.saturating_add(MAX_LAZY_DELAY)
            }
            Lane::Lazy => return,
        };
        if time <= ctx.now() + self.heartbeat_period + HEARTBEAT_SLACK && config::active_expire() {
            self.set_timer(ctx, time);
        }
    }

    /// Only ever moves the timer earlier.
    fn set_timer(&mut self, ctx: &Context, time: Millis) {
        if self.timer_due.is_none_or(|due| time < due) {
            self.timer_due = Some(time);
            ctx.start_timer(time - ctx.live_time());
        }
    }
}
