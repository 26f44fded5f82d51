//! Active expiry: removing the members that nobody touches, as the server does for keys.
//!
//! | File | Job |
//! |---|---|
//! | `slice.rs` | one run of the timer |
//! | `visit.rs` | one key's share of a slice |
//! | `key_events.rs` | keeps the schedule current as native commands change keys |
//! | `repair.rs` | undoes what those commands do to headers |
//! | `sweep.rs` | removes the records that they orphan |
//! | `scan.rs` | rebuilds the schedule when events cannot |
//!
//! This file handles the events that concern the whole server.

mod key_events;
mod repair;
mod scan;
mod slice;
mod sweep;
mod visit;

use std::ffi::CStr;

pub use key_events::on_key_event;
pub use repair::run_for as run_repairs_for;
use scan::{SCAN, Scan};
pub use slice::run as run_slice;

use crate::config;
use crate::format::time::Millis;
use crate::server::{Context, Event};
use crate::set::feed_reset;
use crate::tracker::{Role, TRACKER, Tracker};

/// Does the writes that keyspace events have asked for.
pub fn run_pending_work(ctx: &mut Context) {
    repair::run_all(ctx);
    feed_reset::write_fresh(ctx);
}

/// A feed must hear of a `SET` over its set.
pub fn watch_for_feeds(ctx: &Context) {
    if config::rules_have_feed() {
        ctx.watch_overwrites();
    }
}

pub fn on_heartbeat(ctx: &mut Context, period: Millis) {
    SCAN.with(Scan::look_for_arrivals);
    TRACKER.with(|tracker| {
        tracker.heartbeat(period);
        refresh(tracker, ctx);
    });
    run_pending_work(ctx);
    feed_reset::retry_some(ctx);
}

pub fn on_event(ctx: &Context, event: Event) {
    TRACKER.with(|tracker| {
        match event {
            // The module's load can still fail, and must not leave a timer behind.
            Event::ConfigChanged if tracker.role == Role::Unknown => return,
            Event::ConfigChanged | Event::RoleChanged => {}
            Event::Flushed(db) => clear(tracker, db),
            Event::Swapped(first, second) => {
                repair::PENDING.swap_databases(first, second);
                sweep::PENDING.swap_databases(first, second);
                feed_reset::swap_databases(first, second);
                tracker.schedule.swap(first, second);
                // Keys may now be behind a running scan, or under another database's rule.
                if scan::is_running() || config::rules_differ_by_db() {
                    scan::request();
                }
            }
            Event::SlotsArrived => scan::request(),
            Event::SlotsLeft => {
                tracker.schedule.clear(None);
                scan::request();
            }
        }
        refresh(tracker, ctx);
    });
}

/// Takes in any change of role or config, and sets the timer afresh.
fn refresh(tracker: &mut Tracker, ctx: &Context) {
    let role = Role::of(ctx);
    let rules_changed = config::take_rules_changed();
    if rules_changed {
        watch_for_feeds(ctx);
    }
    match (std::mem::replace(&mut tracker.role, role), role) {
        (Role::Expiring, Role::Expiring) if !rules_changed => {}
        (_, Role::Expiring) => scan::request(),
        _ => {
            clear(tracker, None);
            SCAN.with(std::mem::take);
        }
    }
    tracker.stop_timer(ctx);
    tracker.wake_for_next_work(ctx, ctx.live_time(), has_background_work());
}

fn has_background_work() -> bool {
    scan::is_running() || sweep::has_work()
}

/// Forgets one database, or all.
fn clear(tracker: &mut Tracker, db: Option<crate::Db>) {
    repair::PENDING.clear(db);
    sweep::PENDING.clear(db);
    feed_reset::clear(db);
    key_events::LAST_OVERWRITTEN.with(Option::take);
    tracker.schedule.clear(db);
}

/// Fields for `INFO`. There are none in the report of a crash inside this layer.
pub fn gauges(now: Millis) -> Vec<(&'static CStr, u64)> {
    let (Some(tracker), Some(scan)) = (TRACKER.try_lock(), SCAN.try_lock()) else {
        return Vec::new();
    };
    vec![
        (c"tracked_keys", tracker.schedule.len() as u64),
        (c"lag_ms", tracker.schedule.lag(now).unsigned_abs()),
        (c"scanning", (tracker.role == Role::Unknown || scan.is_running()).into()),
    ]
}

pub fn reset() {
    TRACKER.with(|tracker| {
        clear(tracker, None);
        *tracker = Tracker::default();
    });
    SCAN.with(std::mem::take);
}
