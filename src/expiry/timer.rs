//! When the timer that follows the schedule fires.
//!
//! The server's cron is the heartbeat, and a timer is set only for work that is due before the
//! next beat. So an idle server does nothing per key, and a pause or a step of the clock is noticed
//! within a beat.
//!
//! Keys in the lazy lane set no timer. Each beat takes all of them that have fallen due since the
//! last, so a steady trickle of expiries wakes the server ten times a second, not a thousand.
//! Under a flood of new members they are prompt like the rest, since waiting would only cost memory.

use crate::expiry::schedule::pacing::Pacer;
use crate::expiry::schedule::{Lane, SetInfo};
use crate::format::time::{Deadline, Millis};
use crate::server::{Context, Timer};
use crate::state::State;

/// The cron runs a little late, and what falls due in that gap should not wait for it.
const HEARTBEAT_SLACK: Millis = 10;
/// How late a lazy key may be. With `hz` under 10, the heartbeat alone would be too slow.
const MAX_LAZY_DELAY: Millis = 100;
/// From this many new members in a millisecond, a timer has enough to do each time that it fires.
const FLOOD_PER_MILLI: usize = 50;

/// Whether a set's new members are load that expiry has to keep up with.
#[derive(PartialEq)]
pub enum Growth {
    Written,
    Found,
}

impl State {
    /// Makes sure that the timer visits `key` by `deadline`.
    pub fn track(
        &mut self,
        ctx: &Context,
        key: &[u8],
        deadline: Deadline,
        info: SetInfo,
        growth: Growth,
    ) {
        let time = deadline.or_max();
        let added = self.schedule.schedule_no_later_than(ctx.db(), key, time, info);
        if growth == Growth::Written {
            self.pacer.members_added(added);
            self.added_since_heartbeat += added;
        }
        self.wake_to_expire(ctx, info.lane, time);
    }

    pub fn heartbeat(&mut self, period: Millis) {
        self.heartbeat_period = period;
        self.flooded =
            std::mem::take(&mut self.added_since_heartbeat) >= FLOOD_PER_MILLI * period as usize;
    }

    /// Anything later needs no timer yet.
    pub fn is_before_next_heartbeat(&self, delay: Millis) -> bool {
        delay <= self.heartbeat_period + HEARTBEAT_SLACK
    }

    pub fn stop_expiry_timer(&mut self, ctx: &Context) {
        ctx.stop_timer(Timer::Expiry);
        self.expiry_timer_due = None;
    }

    /// Whether the timer may sweep now.
    pub fn has_sweeps(&self) -> bool {
        !self.sweeps.is_empty() && !self.sweep_credit.is_zero() && self.evicts()
    }

    pub fn has_redates(&self) -> bool {
        !self.redates.is_empty() && self.evicts()
    }

    pub fn has_background_work(&self) -> bool {
        self.is_scanning() || self.has_sweeps() || self.has_redates()
    }

    /// Sets the timer for the first due key. It is set for now if there is background work, or if any
    /// key, lazy ones included, was due by `due_by`.
    pub fn wake_for_next_work(&mut self, ctx: &Context, due_by: Millis) {
        let now = ctx.live_time();
        let overdue = self.schedule.first().is_some_and(|(time, ..)| time <= due_by);
        if ctx.writes_paused() {
            // The heartbeat asks again.
        } else if self.has_background_work()
            || self.schedule.has_memory_to_free()
            || (overdue && self.evicts())
        {
            self.set_expiry_timer(ctx, now);
        } else {
            for lane in Lane::ALL {
                if let Some((time, ..)) = self.schedule.first_in(lane) {
                    self.wake_to_expire(ctx, lane, time);
                }
            }
        }
        // Nothing is owed once the work is done, and time spent waiting is not the clients'.
        if self.expiry_timer_due.is_none_or(|due| due > now + 1) {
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
        if self.is_before_next_heartbeat(time.saturating_sub(ctx.now())) && self.evicts() {
            self.set_expiry_timer(ctx, time);
        }
    }

    /// Only ever moves the timer earlier.
    fn set_expiry_timer(&mut self, ctx: &Context, time: Millis) {
        if self.expiry_timer_due.is_none_or(|due| time < due) {
            self.expiry_timer_due = Some(time);
            ctx.start_timer(Timer::Expiry, time - ctx.live_time());
        }
    }
}
