//! The events that concern the whole server.

use super::discover::scan_step;
use super::{maxmemory, primary_rules};
use crate::config;
use crate::server::{Context, Event};
use crate::state::{self, Role, State};

pub fn on_event(ctx: &Context, event: Event) {
    state::with(|state| {
        match event {
            // The module's load can still fail, and must not leave a timer behind.
            Event::ConfigChanged if state.role == Role::Unknown => return,
            Event::ConfigChanged | Event::RoleChanged => {}
            Event::ServerConfigChanged => return maxmemory::check_again(),
            Event::ReplicaAttached => state.primary_rules.is_owed = true,
            Event::Flushed(db) => state.clear(db),
            Event::Swapped(first, second) => {
                state.swap(first, second);
                // Keys may now be behind a running scan, or under another database's rule.
                if state.scan.is_running() || config::rules_differ_by_db() {
                    state.scan.request();
                }
            }
            Event::SlotsArrived => {
                state.feeds.end_all(None);
                state.scan.request();
            }
            Event::SlotsLeft => {
                state.schedule.start_review();
                state.feeds.end_all(None);
            }
        }
        refresh(state, ctx);
    });
}

/// A primary has served nobody yet, so it finds its sets before it does.
pub fn on_unseen_load(ctx: &mut Context) {
    state::with(|state| {
        state.clear(None);
        state.scan.request();
    });
    while ctx.is_primary() && scan_step(ctx) {}
}

/// Takes in any change of role or config, and sets the timers afresh.
pub fn refresh(state: &mut State, ctx: &Context) {
    let role = Role::of(ctx);
    let rules_changed = config::take_rules_changed();
    if rules_changed {
        watch_for_feeds(ctx);
        state.all_keys_changed(None);
    }
    let before = std::mem::replace(&mut state.role, role);
    if before == Role::Idle || role == Role::Idle {
        state.drop_work(None);
    }
    if !ctx.is_primary() {
        state.inboxes.end_all();
    }
    match before {
        // The server is starting, and its load will name every key.
        Role::Unknown if ctx.is_loading() => {}
        Role::Unknown => state.scan.request(),
        // A replica knows its sets, but cannot strip the stores' results that are among its keys.
        _ => state.scan.deferred |= rules_changed || !ctx.is_primary(),
    }
    if role == Role::Expiring && std::mem::take(&mut state.scan.deferred) {
        state.scan.request();
    }
    state.stop_expiry_timer(ctx);
    state.wake_for_next_work(ctx, ctx.live_time());
    state.stop_waiters_timer(ctx);
    state.set_waiters_timer(ctx);
    primary_rules::refresh(state, ctx, rules_changed);
}

/// A feed must hear of a `SET` over its set.
pub fn watch_for_feeds(ctx: &Context) {
    if config::rules_have_feed() {
        ctx.watch_overwrites();
    }
}
