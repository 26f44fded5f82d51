//! Noticing that this node has stopped serving a slot. The server raises no event for that.

use crate::clock::{self, Micros};
use crate::config;
use crate::inbox::store::Scope;
use crate::served_slots::ServedSlots;
use crate::server::{Context, Native, OwnedStr};
use crate::state;

/// A little under the usual time between heartbeats.
const POLL_PERIOD: Micros = 80_000;

/// Only watches and waiters need to know.
pub fn on_heartbeat(ctx: &mut Context) {
    if config::in_cluster()
        && (state::has_watches() || state::has_waiters())
        && clock::monotonic() - state::with(|state| state.slots_read_at) >= POLL_PERIOD
    {
        refresh(ctx);
    }
}

/// Whether the key's slot is this node's own. After `ASKING`, the server lets in others too.
pub fn owns(ctx: &mut Context, key: &[u8]) -> bool {
    let owns = || state::with(|state| state.slots.owns(key));
    !config::in_cluster() || owns() || refresh(ctx).is_none() || owns()
}

/// `None` if `CLUSTER` has been renamed.
fn refresh(ctx: &mut Context) -> Option<()> {
    let mut ask = |subcommand| {
        let reply = ctx.read(Native::CLUSTER, &[&OwnedStr::new(subcommand)]).ok()?;
        Some(String::from_utf8_lossy(reply.value().bytes()?).into_owned())
    };
    let is_up = ask("INFO")?.contains("cluster_state:ok");
    let slots = if is_up { ServedSlots::parse(&ask("NODES")?) } else { ServedSlots::default() };
    state::with(|state| {
        state.slots_read_at = clock::monotonic();
        if state.slots != slots {
            state.slots = slots;
            state.waiters.all_changed();
            state.inboxes.keys_changed(Scope::UnsettledSlots);
            state.set_waiters_timer(ctx);
        }
    });
    Some(())
}
