//! Keeping the schedule current: after our own writes, on keyspace events and on server events.

use super::repair::{self, Repair};
use super::{Role, STATE};
use crate::config;
use crate::model::header::Header;
use crate::model::schedule::SetInfo;
use crate::model::time::Deadline;
use crate::server::{Context, Event, Key, KeyEvent, KeyType, Mode, Str};
use crate::set::{self, ExpiringSet};
use crate::stats::HEADERS_LOST;

/// Every write by an `EXPSET.*` command ends here.
pub fn after_write(set: &mut ExpiringSet<'_>) {
    set.delete_if_empty();
    match set.probable_count() {
        0 => forget(set.context(), set.name()),
        _ => track(set, set.earliest_written(), Growth::Written),
    }
}

pub fn on_key_event(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
    if STATE.with(|state| state.role) == Role::Idle {
        return;
    }
    match event {
        KeyEvent::Overwritten => {}
        KeyEvent::Gone => {
            repair::cancel(ctx, key);
            forget(ctx, key);
        }
        KeyEvent::Renamed(target) => {
            // A target that is still tracked was not replaced: a `RENAMENX` failed.
            if let Some(repair) = repair::cancel(ctx, key)
                && STATE.with(|state| state.schedule.info(ctx.db(), target)).is_none()
            {
                repair::request(ctx, target, repair);
            }
        }
        KeyEvent::Arrived => discover(ctx, key),
        KeyEvent::Stored => on_stored(ctx, key),
        KeyEvent::Added | KeyEvent::Changed | KeyEvent::Removed | KeyEvent::RangeRemoved => {
            on_members_changed(ctx, event, key);
        }
    }
}

fn on_stored(ctx: &mut Context, key: &Str) {
    let awaited_repair = matches!(repair::cancel(ctx, key), Some(Repair::RestoreHeader(_)));
    if awaited_repair || tracked_header(ctx, key).is_some() {
        report_lost_header(key, "a store has overwritten it");
    }
    forget(ctx, key);
    if set::has_copied_header(ctx, key) {
        repair::request(ctx, key.bytes(), Repair::StripHeader);
    }
    discover(ctx, key);
}

fn on_members_changed(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
    if repair::pending(ctx, key).is_some() {
        return;
    }
    let header_before = tracked_header(ctx, key);
    // "Not ours" is never remembered: in an import, the header can come in the last batch.
    if let Some(mut set) = ExpiringSet::recognise(ctx, key)
        && (set.has_header() || header_before.is_none())
    {
        // Redis raises some events before the command is done, so only the timer can judge those.
        let time = match event {
            KeyEvent::Added => first_work(&mut set),
            _ => Deadline::At(set.now()),
        };
        return track(&mut set, time, Growth::Written);
    }
    let Some(header) = header_before else { return };
    forget(ctx, key);
    let members_remain = Key::new(ctx, key, Mode::Background).key_type() == KeyType::SortedSet;
    match event {
        _ if !members_remain => {}
        KeyEvent::RangeRemoved => repair::request(ctx, key.bytes(), Repair::RestoreHeader(header)),
        // `ZREM` of the header is the way to leave expset.
        KeyEvent::Removed => {}
        // A loop that pops until the set is empty must end, so the header stays away.
        _ => report_lost_header(key, "a native command has popped or changed its header"),
    }
    discover(ctx, key);
}

fn tracked_header(ctx: &Context, key: &Str) -> Option<Header> {
    STATE.with(|state| state.schedule.info(ctx.db(), key.bytes()))?.header
}

fn report_lost_header(key: &Str, why: &str) {
    HEADERS_LOST.add_and_warn(1, key.bytes(), format_args!("no longer an expiring set: {why}"));
}

/// Schedules or forgets a key of which nothing is known.
pub(super) fn discover(ctx: &mut Context, key: &Str) {
    if repair::pending(ctx, key).is_none()
        && let Some(mut set) = ExpiringSet::recognise(ctx, key)
    {
        let time = first_work(&mut set);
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

fn track(set: &mut ExpiringSet<'_>, time: Deadline, growth: Growth) {
    let (time, info) =
        (time.or_max(), SetInfo { size: set.probable_count(), header: set.header() });
    let ctx = set.context();
    STATE.with(|state| {
        if state.role == Role::Unknown {
            state.refresh(ctx);
        }
        if state.role == Role::Evicting {
            let added = state.schedule.look_by(ctx.db(), set.name().bytes(), time, info);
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
            Event::StateChanged if state.role == Role::Unknown => return,
            Event::StateChanged => {}
            Event::Flushed(db) => {
                repair::cancel_all(db);
                state.schedule.clear(db);
            }
            Event::Swapped(first, second) => {
                repair::swap_databases(first, second);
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
