//! The events that concern the whole server.

use crate::config;
use crate::server::{Context, Event};
use crate::state::{self, Role, Scan, State};

pub fn on_event(ctx: &Context, event: Event) {
    state::with(|state| {
        match event {
            // The module's load can still fail, and must not leave a timer behind.
            Event::ConfigChanged if state.role == Role::Unknown => return,
            Event::ConfigChanged | Event::RoleChanged => {}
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
                state.schedule.clear(None);
                state.feeds.end_all(None);
                state.scan.request();
            }
        }
        refresh(state, ctx);
    });
}

/// Takes in any change of role or config, and sets the timers afresh.
pub fn refresh(state: &mut State, ctx: &Context) {
    let role = Role::of(ctx);
    let rules_changed = config::take_rules_changed();
    if rules_changed {
        watch_for_feeds(ctx);
        state.waiters.wake_all();
    }
    match (std::mem::replace(&mut state.role, role), role) {
        (Role::Expiring, Role::Expiring) if !rules_changed => {}
        (_, Role::Expiring) => state.scan.request(),
        _ => {
            state.clear(None);
            state.scan = Scan::default();
        }
    }
    state.stop_expiry_timer(ctx);
    state.wake_for_next_work(ctx, ctx.live_time());
    state.stop_waiters_timer(ctx);
    state.set_waiters_timer(ctx);
}

/// A feed must hear of a `SET` over its set.
pub fn watch_for_feeds(ctx: &Context) {
    if config::rules_have_feed() {
        ctx.watch_overwrites();
    }
}
