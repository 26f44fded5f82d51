//! What happens to inboxes outside commands.

use super::store::Scope;
use crate::clock::{self, Micros};
use crate::config;
use crate::format::time::Millis;
use crate::server::{ClientId, Context};
use crate::state::{self, State};

/// Does a little of each kind of work, again and again, for as long as a slice.
pub fn on_timer(ctx: &Context) {
    let (now, slice_ends) = (ctx.now(), clock::monotonic() + config::slice().as_micros() as Micros);
    state::with(|state| {
        loop {
            let monotonic = clock::monotonic();
            if !step(state, now, monotonic) || monotonic >= slice_ends {
                break;
            }
        }
    });
}

/// False if there was nothing to do.
fn step(state: &mut State, now: Millis, monotonic: Micros) -> bool {
    let freed = state.free_some_of_ended_inbox();
    let State { inboxes, slots, repairs, .. } = state;
    // A snapshot would only be put off again until its set has been repaired.
    let queued = repairs.is_empty() && inboxes.step_snapshots(monotonic);
    freed
        | queued
        | inboxes.ring_alarm(monotonic)
        | inboxes.step_pass(slots)
        | inboxes.step_key_ttls(now)
}

pub fn on_heartbeat(state: &mut State, ctx: &Context) {
    // A step back of the clock can revive members that snapshots have left out.
    let now = ctx.live_time();
    if now < std::mem::replace(&mut state.last_heartbeat, now) {
        state.inboxes.keys_changed(Scope::Database(None));
    }
}

pub fn on_disconnected(ctx: &Context, client: ClientId) {
    state::with(|state| {
        if let Some(id) = state.inboxes.of_connection(client) {
            state.end_inbox(ctx, id);
        }
    });
}
