//! Keeping the schedule current as native commands change keys.

use super::repair::{self, Repair};
use super::{scan, sweep};
use crate::format::time::Deadline;
use crate::schedule::SetInfo;
use crate::server::{
    Context, Global, Key, KeyEvent, KeyType, Mode, Str, rename_targets, take_rename_targets,
};
use crate::set::feed_reset::{self, Cause};
use crate::set::{self, ExpiringSet};
use crate::stats::HEADERS_LOST;
use crate::tracker::{self, Growth, Role, TRACKER, Tracker};
use crate::{Db, config};

/// Valkey reports an overwritten set before it says that a store did it.
pub(super) static LAST_OVERWRITTEN: Global<Option<(Db, Vec<u8>)>> = Global::new(None);

pub fn on_key_event(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
    let (db, name) = (ctx.db(), key.bytes());
    let look_up = |tracker: &mut Tracker| {
        (tracker.role != Role::Idle).then(|| tracker.schedule.info(db, name))
    };
    let Some(tracked) = TRACKER.with(look_up) else { return };
    match event {
        KeyEvent::Gone => _ = on_gone(ctx, name, tracked),
        KeyEvent::Overwritten => {
            if on_gone(ctx, name, tracked) {
                LAST_OVERWRITTEN.with(|last| *last = Some((db, name.to_vec())));
            }
        }
        KeyEvent::Renamed(target) => {
            if let Some(repair) = repair::PENDING.remove(db, name) {
                repair::request(ctx, target, repair);
            }
        }
        KeyEvent::MaybeRenamed => on_maybe_renamed(ctx, key, tracked),
        KeyEvent::Arrived => on_arrived(ctx, key),
        KeyEvent::Stored => on_stored(ctx, key, tracked),
        _ if repair::PENDING.get(db, name).is_some() => {}
        KeyEvent::Added
        | KeyEvent::Incremented
        | KeyEvent::Popped
        | KeyEvent::Removed
        | KeyEvent::RangeRemoved => {
            on_members_changed(ctx, event, key, tracked);
        }
    }
}

/// On a guess, a header may be removed but never put back: on the wrong key, that would lose data.
fn on_maybe_renamed(ctx: &Context, key: &Str, tracked: Option<SetInfo>) {
    /// Any others are found at the next heartbeat.
    const MAX_INSPECTED: usize = 16;
    // A target that is still tracked has not been replaced.
    let is_unknown = |target: &[u8]| tracker::info(ctx, target).is_none();
    match repair::PENDING.get(ctx.db(), key.bytes()) {
        Some(Repair::RestoreHeader(_)) => {
            report_lost_header(key, "it was renamed or deleted before its header was back");
        }
        Some(Repair::StripHeader) => {
            for target in take_rename_targets(key.bytes()).iter().filter(|name| is_unknown(name)) {
                repair::request(ctx, target, Repair::StripHeader);
            }
        }
        None if tracked.is_none() => {}
        _ => {
            for target in rename_targets(key.bytes(), MAX_INSPECTED) {
                if is_unknown(&target) && repair::PENDING.get(ctx.db(), &target).is_none() {
                    repair::request(ctx, &target, Repair::Inspect);
                }
            }
        }
    }
}

/// Returns whether the key had a header.
fn on_gone(ctx: &Context, key: &[u8], tracked: Option<SetInfo>) -> bool {
    let repair = repair::PENDING.remove(ctx.db(), key);
    let awaited_header = matches!(repair, Some(Repair::RestoreHeader(_)));
    if tracked.is_some() {
        tracker::forget(ctx, key);
    }
    // During a scan, any key could have been a set.
    if tracked.is_some()
        || awaited_header
        || (config::rule_count() > 0 && scan::is_full_scan_running())
    {
        feed_reset::request(ctx, key, Cause::Gone);
    }
    awaited_header || tracked.is_some_and(|info| info.header.is_some())
}

pub(super) fn on_arrived(ctx: &mut Context, key: &Str) {
    if discover(ctx, key) {
        // It may have left its old place before a sweep there was done.
        sweep::request_if_needed(ctx, key.bytes(), tracker::info(ctx, key.bytes()));
        feed_reset::request(ctx, key.bytes(), Cause::Changed);
    } else if Key::new(ctx, key, Mode::Background).key_type() == KeyType::Stream {
        // A feed that comes from elsewhere may have missed changes, to sets that no longer exist too.
        for fed in config::keys_fed_to(ctx.db(), key.bytes()) {
            feed_reset::request(ctx, &fed, Cause::Changed);
        }
    }
}

fn on_stored(ctx: &mut Context, key: &Str, tracked: Option<SetInfo>) {
    let overwritten = LAST_OVERWRITTEN.with(Option::take);
    if on_gone(ctx, key.bytes(), tracked) || overwritten == Some((ctx.db(), key.bytes().to_vec())) {
        report_lost_header(key, "a store has overwritten it");
    }
    if set::has_copied_header(ctx, key) {
        repair::request(ctx, key.bytes(), Repair::StripHeader);
    }
    on_arrived(ctx, key);
}

fn on_members_changed(ctx: &mut Context, event: KeyEvent<'_>, key: &Str, tracked: Option<SetInfo>) {
    // Only `ZADD` can bring a header. For the rest, a key that is not ours is not even opened.
    let is_adopted =
        || config::rule_for(ctx.db(), key.bytes()).is_some_and(|rule| rule.adopt.is_some());
    if !matches!(event, KeyEvent::Added) && tracked.is_none() && !is_adopted() {
        return;
    }
    let header_before = tracked.and_then(|info| info.header);
    if !matches!(event, KeyEvent::Added | KeyEvent::Incremented) {
        sweep::request_if_needed(ctx, key.bytes(), tracked);
    }
    // "Not ours" is never remembered: in an import, the header can come in the last batch.
    if let Some(mut set) = ExpiringSet::recognise(ctx, key)
        && (set.header().is_some() || header_before.is_none())
    {
        // Redis raises some events before the command is done, so only the timer can judge those.
        let time = match event {
            KeyEvent::Added => set.first_work(),
            _ => Deadline::At(set.now()),
        };
        return set.track(time, Growth::Written);
    }
    let Some(header) = header_before else { return };
    tracker::forget(ctx, key.bytes());
    let members_remain = Key::new(ctx, key, Mode::Background).key_type() == KeyType::SortedSet;
    if !(members_remain && matches!(event, KeyEvent::RangeRemoved)) {
        feed_reset::request(ctx, key.bytes(), Cause::Changed);
    }
    match event {
        _ if !members_remain => {}
        KeyEvent::RangeRemoved => repair::request(ctx, key.bytes(), Repair::RestoreHeader(header)),
        // `ZREM` of the header is the way to leave expset.
        KeyEvent::Removed => {}
        // A loop that pops until the set is empty must end, so the header stays away.
        _ => {
            let why = format!("a native command took or changed its header, {}", header.score());
            report_lost_header(key, &why);
        }
    }
    discover(ctx, key);
}

fn report_lost_header(key: &Str, why: &str) {
    HEADERS_LOST.add_and_warn(1, key.bytes(), format_args!("no longer an expiring set: {why}"));
}

/// Schedules or forgets a key of which nothing is known. Returns whether it is an expiring set.
pub(super) fn discover(ctx: &mut Context, key: &Str) -> bool {
    if repair::PENDING.get(ctx.db(), key.bytes()).is_none()
        && let Some(mut set) = ExpiringSet::recognise(ctx, key)
    {
        set.track_as_found();
        return true;
    }
    on_missing(ctx, key.bytes());
    false
}

/// For a key that turns out to hold no set. If it was tracked, no event has said so yet: its own TTL
/// has run out, and the server has still to delete it.
pub(super) fn on_missing(ctx: &Context, key: &[u8]) {
    if tracker::info(ctx, key).is_some() {
        tracker::forget(ctx, key);
        feed_reset::request(ctx, key, Cause::Gone);
    }
}
