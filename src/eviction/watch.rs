//! Keeping the schedule current: after our own writes, on keyspace events and on server events.

use super::{Role, STATE};
use crate::config;
use crate::model::time::{Deadline, Millis};
use crate::server::{Context, Event, KeyEvent, Str};
use crate::set::ExpiringSet;

/// Every write by an `EXPSET.*` command ends here.
pub fn after_write(set: &mut ExpiringSet<'_>) {
    set.delete_if_empty();
    match set.earliest_written() {
        _ if set.probable_count() == 0 => forget(set.context(), set.name()),
        Deadline::At(time) => track(set, time, Growth::Written),
        Deadline::Never => {}
    }
}

pub fn on_key_event(ctx: &mut Context, event: KeyEvent, key: &Str) {
    if event == KeyEvent::Gone {
        return forget(ctx, key);
    }
    if event == KeyEvent::Arrived {
        return discover(ctx, key);
    }
    // "Not ours" is never remembered: in an import, the header can come in the last batch.
    let Some(mut set) = ExpiringSet::recognise(ctx, key) else { return };
    // Redis raises some events before the command is done, so only the timer can judge those.
    let time =
        if event == KeyEvent::Added { first_work(&mut set) } else { Deadline::At(set.now()) };
    if let Deadline::At(time) = time {
        track(&mut set, time, Growth::Written);
    }
}

/// Schedules or forgets a key of which nothing is known.
pub(super) fn discover(ctx: &mut Context, key: &Str) {
    if let Some(mut set) = ExpiringSet::recognise(ctx, key)
        && let Deadline::At(time) = first_work(&mut set)
    {
        return track(&mut set, time, Growth::Found);
    }
    forget(ctx, key);
}

/// A header on its own is due for deletion at once.
fn first_work(set: &mut ExpiringSet<'_>) -> Deadline {
    if set.stored_count() == 0 { Deadline::At(set.now()) } else { set.first_deadline() }
}

/// Whether a set's new members are load that eviction has to keep up with.
#[derive(PartialEq)]
enum Growth {
    Written,
    Found,
}

fn track(set: &mut ExpiringSet<'_>, time: Millis, growth: Growth) {
    let size = set.probable_count();
    let ctx = set.context();
    STATE.with(|state| {
        if state.role == Role::Unknown {
            state.refresh(ctx);
        }
        if state.role == Role::Evicting {
            let added = state.schedule.look_by(ctx.db(), set.name().bytes(), time, size);
            if growth == Growth::Written {
                state.pacer.members_added(added);
            }
            state.wake_to_evict(ctx, time, set.now());
        }
    });
}

pub(super) fn forget(ctx: &Context, key: &Str) {
    STATE.with(|state| state.schedule.forget(ctx.db(), key.bytes()));
}

pub fn on_event(ctx: &Context, event: Event) {
    STATE.with(|state| {
        match event {
            Event::Heartbeat { period } => state.heartbeat_period = period,
            // A load can still fail, and must not leave a timer behind.
            _ if state.role == Role::Unknown => return,
            Event::StateChanged => {}
            Event::Flushed(db) => state.schedule.clear(db),
            Event::Swapped(first, second) => {
                state.schedule.swap(first, second);
                // Keys may now be behind a running scan, or under another database's rule.
                if state.scan.is_running() || config::rules_differ_by_db() {
                    state.scan.request();
                }
            }
            Event::NamesUsed(names) => state.scan.look_for(names),
            Event::SlotsArrived => state.scan.request(),
            Event::SlotsLeft => {
                state.schedule.clear(None);
                state.scan.request();
            }
        }
        state.refresh(ctx);
    });
}
