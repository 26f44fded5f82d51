//! Keeping the schedule current as native commands change keys.

use super::discover::{discover, on_arrived, pending_repair, request_repair, request_sweep};
use crate::config;
use crate::expiry::schedule::SetInfo;
use crate::expiry::timer::Growth;
use crate::expiry::tracking;
use crate::format::header::Header;
use crate::format::time::Deadline;
use crate::notify::reset::{self, Cause};
use crate::server::{Context, Key, KeyEvent, KeyType, Mode, Str};
use crate::set::SetView;
use crate::state::{self, Repair, Role};
use crate::stats::{HEADERS_LOST, REPAIRS_SKIPPED};
use crate::write::header_repair::mark_result;

pub fn on_key_event(ctx: &mut Context, event: KeyEvent<'_>, key: &Str) {
    let (db, name) = (ctx.db(), key.bytes());
    // Replicas and a loading AOF mark too, or a crash before the strip would leave a valid header.
    let needs_strip = matches!(event, KeyEvent::Stored) && mark_result(ctx, key);
    let expires_at = (matches!(event, KeyEvent::TtlSet) && state::has_waiters())
        .then(|| Key::new(ctx, key, Mode::Background).expires_at());
    let (role, tracked) = state::with(|state| {
        state.key_changed_or_expires(ctx, db, name, expires_at.flatten());
        (state.role, state.schedule.info(db, name))
    });
    if role == Role::Idle {
        return only_track(ctx, event, key, tracked);
    }
    match event {
        KeyEvent::Gone => _ = on_gone(ctx, name, tracked),
        KeyEvent::Overwritten => {
            if on_gone(ctx, name, tracked) {
                state::with(|state| state.last_overwritten = Some((db, name.to_vec())));
            }
        }
        KeyEvent::Renamed(target) => {
            if let Some(repair) = state::with(|state| state.repairs.remove(db, name)) {
                request_repair(ctx, target, repair);
                // Neither name is tracked meanwhile, so nothing else would tell their readers.
                reset::request(ctx, name, Cause::Gone);
                reset::request(ctx, target, Cause::Changed);
            }
        }
        KeyEvent::MaybeMoved => on_maybe_moved(ctx, key, tracked),
        KeyEvent::Arrived | KeyEvent::Loaded => _ = on_arrived(ctx, key),
        KeyEvent::Stored => on_stored(ctx, key, tracked, needs_strip),
        KeyEvent::TtlSet | KeyEvent::MaybeOtherType => {}
        _ if pending_repair(ctx, name).is_some() => {}
        KeyEvent::Added
        | KeyEvent::Incremented
        | KeyEvent::Popped
        | KeyEvent::Removed
        | KeyEvent::RangeRemoved => on_members_changed(ctx, event, key, tracked),
    }
}

/// On a replica and in a load, repairs and resets come with the data.
fn only_track(ctx: &mut Context, event: KeyEvent<'_>, key: &Str, tracked: Option<SetInfo>) {
    let forget = |ctx: &Context| {
        if tracked.is_some() {
            state::with(|state| state.forget(ctx.db(), key.bytes()));
        }
    };
    match event {
        KeyEvent::Gone | KeyEvent::Overwritten => forget(ctx),
        KeyEvent::Arrived | KeyEvent::Loaded | KeyEvent::Stored => {
            forget(ctx);
            discover(ctx, key);
        }
        KeyEvent::Renamed(_)
        | KeyEvent::MaybeMoved
        | KeyEvent::TtlSet
        | KeyEvent::MaybeOtherType => {}
        KeyEvent::Added
        | KeyEvent::Incremented
        | KeyEvent::Popped
        | KeyEvent::Removed
        | KeyEvent::RangeRemoved => {
            if track_again(ctx, event, key, tracked).is_some() {
                discover(ctx, key);
            }
        }
    }
}

fn on_maybe_moved(ctx: &Context, key: &Str, tracked: Option<SetInfo>) {
    match pending_repair(ctx, key.bytes()) {
        // On the wrong key a header would lose data, so it is not put back on a guess.
        Some(Repair::RestoreHeader(_)) => {
            let why = "it was moved or deleted before its header was back";
            report_lost_header(key, why);
            REPAIRS_SKIPPED.add_and_warn(1, key.bytes(), format_args!("not repaired: {why}"));
        }
        None if tracked.is_none() => {}
        _ => expect_arrivals(ctx),
    }
}

fn expect_arrivals(ctx: &Context) {
    state::with(|state| state.databases_with_arrivals.insert(ctx.db()));
    ctx.call_back_after_command();
}

/// Returns whether the key had a header.
fn on_gone(ctx: &Context, key: &[u8], tracked: Option<SetInfo>) -> bool {
    let (awaited_header, scanning) = state::with(|state| {
        let db = ctx.db();
        let awaited_header =
            matches!(state.repairs.remove(db, key), Some(Repair::RestoreHeader(_)));
        if tracked.is_some() {
            state.forget(db, key);
        }
        state.feeds.end(db, key);
        (awaited_header, state.scan.is_full())
    });
    // During a scan, any key could have been a set.
    if tracked.is_some() || awaited_header || scanning {
        reset::request(ctx, key, Cause::Gone);
    }
    awaited_header || tracked.is_some_and(|info| info.header.is_some())
}

fn on_stored(ctx: &mut Context, key: &Str, tracked: Option<SetInfo>, needs_strip: bool) {
    let overwritten = state::with(|state| state.last_overwritten.take());
    if on_gone(ctx, key.bytes(), tracked) || overwritten == Some((ctx.db(), key.bytes().to_vec())) {
        report_lost_header(key, "a store has overwritten it");
    }
    if needs_strip {
        request_repair(ctx, key.bytes(), Repair::Strip);
        expect_arrivals(ctx);
    }
    on_arrived(ctx, key);
}

/// After a change to the members. If the key has lost its header, forgets the key and returns that.
fn track_again(
    ctx: &mut Context,
    event: KeyEvent<'_>,
    key: &Str,
    tracked: Option<SetInfo>,
) -> Option<Header> {
    // Only `ZADD` can bring a header. For the rest, a key that is not ours is not even opened.
    let is_adopted =
        || config::rule_for(ctx.db(), key.bytes()).is_some_and(|rule| rule.adopt.is_some());
    if !matches!(event, KeyEvent::Added) && tracked.is_none() && !is_adopted() {
        return None;
    }
    let header_before = tracked.and_then(|info| info.header);
    // "Not ours" is never remembered: in an import, the header can come in the last batch.
    if let Some(mut set) = SetView::recognise(&mut Key::new(ctx, key, Mode::Background))
        && (set.header().is_some() || header_before.is_none())
    {
        // Redis raises some events before the command is done, so only the timer can judge those.
        let time = match event {
            KeyEvent::Added => set.first_work(),
            _ => Deadline::At(set.now()),
        };
        tracking::track(&mut set, time, Growth::Written);
        return None;
    }
    header_before.inspect(|_| state::with(|state| state.forget(ctx.db(), key.bytes())))
}

fn on_members_changed(ctx: &mut Context, event: KeyEvent<'_>, key: &Str, tracked: Option<SetInfo>) {
    if !matches!(event, KeyEvent::Added | KeyEvent::Incremented) {
        request_sweep(ctx, key.bytes(), tracked);
    }
    let Some(header) = track_again(ctx, event, key, tracked) else { return };
    let members_remain = Key::new(ctx, key, Mode::Background).key_type() == KeyType::SortedSet;
    if !(members_remain && matches!(event, KeyEvent::RangeRemoved)) {
        reset::request(ctx, key.bytes(), Cause::Changed);
    }
    match event {
        _ if !members_remain => {}
        KeyEvent::RangeRemoved => request_repair(ctx, key.bytes(), Repair::RestoreHeader(header)),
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
