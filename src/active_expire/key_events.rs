//! Keeping the schedule current as native commands change keys.

use super::repair::{self, Repair};
use super::sweep;
use crate::format::header::Header;
use crate::format::time::Deadline;
use crate::server::{Context, Key, KeyEvent, KeyType, Mode, Str};
use crate::set::{self, ExpiringSet};
use crate::stats::HEADERS_LOST;
use crate::tracker::{self, Growth, Role, TRACKER};

pub fn on_key_event(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
    if TRACKER.with(|tracker| tracker.role) == Role::Idle {
        return;
    }
    let (db, name) = (ctx.db(), key.bytes());
    match event {
        KeyEvent::Overwritten => {}
        KeyEvent::Gone => {
            repair::PENDING.remove(db, name);
            tracker::forget(ctx, name);
        }
        KeyEvent::Renamed(target) => {
            if sweep::PENDING.remove(db, name).is_some() {
                sweep::request(ctx, target);
            }
            // A target that is still tracked was not replaced: a `RENAMENX` failed.
            if let Some(repair) = repair::PENDING.remove(db, name)
                && tracker::info(ctx, target).is_none()
            {
                repair::request(ctx, target, repair);
            }
        }
        KeyEvent::Arrived => discover(ctx, key),
        KeyEvent::Stored => on_stored(ctx, key),
        _ if repair::PENDING.get(db, name).is_some() => {}
        KeyEvent::Added
        | KeyEvent::Incremented
        | KeyEvent::Popped
        | KeyEvent::Removed
        | KeyEvent::RangeRemoved => {
            on_members_changed(ctx, event, key);
        }
    }
}

fn on_stored(ctx: &mut Context, key: &Str) {
    let repair = repair::PENDING.remove(ctx.db(), key.bytes());
    if matches!(repair, Some(Repair::RestoreHeader(_))) || tracked_header(ctx, key).is_some() {
        report_lost_header(key, "a store has overwritten it");
    }
    tracker::forget(ctx, key.bytes());
    if set::has_copied_header(ctx, key) {
        repair::request(ctx, key.bytes(), Repair::StripHeader);
    }
    discover(ctx, key);
}

fn on_members_changed(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
    let header_before = tracked_header(ctx, key);
    if header_before.is_some_and(|header| header.features().has_records())
        && !matches!(event, KeyEvent::Added | KeyEvent::Incremented)
    {
        sweep::request(ctx, key.bytes());
    }
    // "Not ours" is never remembered: in an import, the header can come in the last batch.
    if let Some(mut set) = ExpiringSet::recognise(ctx, key)
        && (set.header().is_some() || header_before.is_none())
    {
        // Redis raises some events before the command is done, so only the timer can judge those.
        let time = match event {
            KeyEvent::Added => first_work(&mut set),
            _ => Deadline::At(set.now()),
        };
        return set.track(time, Growth::Written);
    }
    let Some(header) = header_before else { return };
    tracker::forget(ctx, key.bytes());
    let members_remain = Key::new(ctx, key, Mode::Background).key_type() == KeyType::SortedSet;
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

fn tracked_header(ctx: &Context, key: &Str) -> Option<Header> {
    tracker::info(ctx, key.bytes())?.header
}

fn report_lost_header(key: &Str, why: &str) {
    HEADERS_LOST.add_and_warn(1, key.bytes(), format_args!("no longer an expiring set: {why}"));
}

/// Schedules or forgets a key of which nothing is known.
pub(super) fn discover(ctx: &mut Context, key: &Str) {
    if repair::PENDING.get(ctx.db(), key.bytes()).is_none()
        && let Some(mut set) = ExpiringSet::recognise(ctx, key)
    {
        let time = first_work(&mut set);
        return set.track(time, Growth::Found);
    }
    tracker::forget(ctx, key.bytes());
}

/// A header on its own is due for deletion at once.
fn first_work(set: &mut ExpiringSet<'_>) -> Deadline {
    if set.is_empty() { Deadline::At(set.now()) } else { set.first_deadline() }
}
