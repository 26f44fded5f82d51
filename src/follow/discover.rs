//! Finding out what a key holds, when nothing is known of it.

use crate::config;
use crate::expiry::schedule::SetInfo;
use crate::expiry::tracking;
use crate::notify::reset::{self, Cause};
use crate::server::{
    Context, Key, KeyType, Mode, OwnedStr, Str, guarded, running_commands_arrivals,
};
use crate::set::{Recognised, SetView, Shape};
use crate::state::{self, Repair, Role, Step, Sweep};

/// Schedules or forgets the key. Returns whether it is an expiring set.
pub fn discover(ctx: &mut Context, name: &Str) -> bool {
    if pending_repair(ctx, name.bytes()).is_none() {
        let (now, mut key) = (ctx.now(), Key::new(ctx, name, Mode::Background));
        match Shape::recognise(&mut key) {
            Recognised::Set(shape) => {
                tracking::track_as_found(&mut SetView::new(&mut key, shape, now));
                return true;
            }
            Recognised::Marked if state::with(|state| state.role == Role::Idle) => {
                state::with(|state| state.scan.deferred = true);
            }
            Recognised::Marked => request_repair(key.context(), name.bytes(), Repair::Strip),
            Recognised::Other => {}
        }
    }
    on_missing(ctx, name.bytes());
    false
}

/// For a key that turns out to hold no set. If it was tracked, no event has said so yet: its own TTL
/// has run out, and the server has still to delete it.
pub fn on_missing(ctx: &Context, key: &[u8]) {
    if tracked(ctx, key).is_some() {
        state::with(|state| {
            state.forget(ctx.db(), key);
            state.key_changed(ctx, ctx.db(), key);
        });
        reset::request(ctx, key, Cause::Gone);
    }
}

/// For a key that a value has come to. Returns whether it is an expiring set.
pub(super) fn on_arrived(ctx: &mut Context, key: &Str) -> bool {
    let (db, name) = (ctx.db(), key.bytes());
    if discover(ctx, key) {
        // It may have left its old place before a sweep there was done.
        request_sweep(ctx, name, tracked(ctx, name));
        reset::request(ctx, name, Cause::Changed);
        return true;
    }
    // A feed that comes from elsewhere may have missed changes, to sets that no longer exist too.
    // One that still has its epoch has been here all along.
    if Key::new(ctx, key, Mode::Background).key_type() == KeyType::Stream
        && state::with(|state| state.feeds.current(db, name).is_none())
    {
        config::keys_fed_to(db, name)
            .iter()
            .for_each(|fed| reset::request(ctx, fed, Cause::Changed));
    }
    false
}

/// For a key that a value may have come to, with no event.
fn on_maybe_arrived(ctx: &mut Context, key: &Str) {
    // A value that replaces a set takes it out of the schedule. So for a tracked key the command
    // failed, or was for another database, or the arrival has been dealt with.
    if tracked(ctx, key.bytes()).is_none() {
        on_arrived(ctx, key);
    }
    state::with(|state| state.key_changed(ctx, ctx.db(), key.bytes()));
}

/// For the end of a command that has moved a set or a store's result on Valkey. The scan would find
/// them too, but only after the next command could have seen them.
pub fn inspect_arrivals(ctx: &mut Context) {
    let databases = state::with(|state| std::mem::take(&mut state.databases_with_arrivals));
    if databases.is_empty() {
        return;
    }
    for name in running_commands_arrivals().into_iter().map(OwnedStr::new) {
        for db in &databases {
            ctx.select(*db);
            on_maybe_arrived(ctx, &name);
        }
    }
}

/// Looks at the scan's next few keys. False if no scan is running.
pub fn scan_step(ctx: &mut Context) -> bool {
    let step = state::with(|state| state.scan.is_running().then(|| state.scan.step(ctx)));
    let Some(Step { keys, may_be_arrivals, is_full }) = step else { return false };
    for (db, name) in &keys {
        ctx.select(*db);
        // One key that makes us panic must not hide the others.
        guarded(|| {
            if may_be_arrivals {
                on_maybe_arrived(ctx, name);
            }
            if is_full {
                discover(ctx, name);
            }
        });
    }
    true
}

/// Forgets the next key under review, if it has gone. False if there is no review.
pub fn review_step(ctx: &mut Context) -> bool {
    let next = state::with(|state| {
        state.schedule.next_to_review().map(|(db, key)| (db, OwnedStr::new(key)))
    });
    let Some((db, key)) = next else { return false };
    ctx.select(db);
    if Key::new(ctx, &key, Mode::Background).key_type() == KeyType::Missing {
        state::with(|state| state.forget(db, key.bytes()));
    }
    true
}

pub(super) fn tracked(ctx: &Context, key: &[u8]) -> Option<SetInfo> {
    state::with(|state| state.schedule.info(ctx.db(), key))
}

pub fn pending_repair(ctx: &Context, key: &[u8]) -> Option<Repair> {
    state::has_repairs().then(|| state::with(|state| state.repairs.get(ctx.db(), key).copied()))?
}

pub(super) fn request_repair(ctx: &Context, key: &[u8], repair: Repair) {
    state::with(|state| state.repairs.insert(ctx.db(), key, repair));
    ctx.call_back_after_command();
}

/// Only a set with records needs one.
pub(super) fn request_sweep(ctx: &Context, key: &[u8], info: Option<SetInfo>) {
    if info.and_then(|info| info.header).is_some_and(|header| header.features().has_records()) {
        state::with(|state| match state.sweeps.get_mut(ctx.db(), key) {
            Some(running) => running.again = running.from > Sweep::NEW.from,
            None => state.sweeps.insert(ctx.db(), key, Sweep::NEW),
        });
    }
}
