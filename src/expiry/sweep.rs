//! Sweeping out the records whose members a native command has removed.
//!
//! Keyspace events do not name the member, so the timer reads all of the set's records, a few in
//! each step, and sets take turns. Nothing depends on it but memory: no command shows an orphan.

use std::time::{Duration, Instant};

use crate::format::time::Millis;
use crate::server::{Context, Mode, OwnedStr};
use crate::state::{self, Sweep};
use crate::write::SetWriter;

/// Sweeps get one part in this many of the main thread's time.
const SHARE: u32 = 20;

/// How long sweeps may run from one heartbeat to the next.
pub fn credit_for(period: Millis) -> Duration {
    Duration::from_millis(period.unsigned_abs()) / SHARE
}

/// False if there was nothing to do. A set that cannot be written is left as it is.
pub(super) fn step(ctx: &mut Context) -> bool {
    let turn = state::with(|state| state.has_sweeps().then(|| state.sweeps.take_next())?);
    let Some((db, key, sweep)) = turn else { return false };
    let started = Instant::now();
    ctx.select(db);
    let rest = match sweep_some(ctx, &key, sweep.from) {
        Some(Some(from)) => Some(Sweep { from, ..sweep }),
        Some(None) if sweep.again => Some(Sweep::NEW),
        _ => None,
    };
    state::with(|state| {
        state.sweep_credit = state.sweep_credit.saturating_sub(started.elapsed());
        rest.into_iter().for_each(|rest| state.sweeps.insert(db, &key, rest));
    });
    true
}

/// Where to go on, as [`SetWriter::sweep_orphans`] says it.
fn sweep_some(ctx: &mut Context, key: &[u8], from: f64) -> Option<Option<f64>> {
    let (name, now) = (OwnedStr::new(key), ctx.now());
    let mut set = SetWriter::open(ctx, &name, Mode::Background, now).ok()??;
    set.check_writable().and_then(|()| set.sweep_orphans(from)).ok()
}
