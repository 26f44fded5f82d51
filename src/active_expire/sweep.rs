//! Sweeping out the records whose members a native command has removed.
//!
//! Keyspace events do not name the member, so the timer reads all of the set's records, a few in
//! each step. Nothing depends on it but memory: no command shows an orphan.

use crate::config;
use crate::format::record::BAND;
use crate::pending::Pending;
use crate::schedule::SetInfo;
use crate::server::{Context, Mode, OwnedStr};
use crate::set::ExpiringSet;

#[derive(Clone, Copy)]
pub struct Sweep {
    /// The score of the next record.
    from: f64,
    /// Whether there was another removal after this pass began.
    again: bool,
}

const NEW_SWEEP: Sweep = Sweep { from: *BAND.start(), again: false };

pub static PENDING: Pending<Sweep> = Pending::new();

/// Only a set with records needs one.
pub fn request_if_needed(ctx: &Context, key: &[u8], info: Option<SetInfo>) {
    if !info.and_then(|info| info.header).is_some_and(|header| header.features().has_records()) {
        return;
    }
    let running = PENDING.get(ctx.db(), key).filter(|sweep| sweep.from > NEW_SWEEP.from);
    PENDING.insert(
        ctx.db(),
        key,
        running.map_or(NEW_SWEEP, |sweep| Sweep { again: true, ..sweep }),
    );
}

pub fn has_work() -> bool {
    PENDING.any() && config::active_expire()
}

/// False if there was nothing to do. A set that cannot be written is left as it is.
pub fn step(ctx: &mut Context) -> bool {
    let Some(((db, key), sweep)) = has_work().then(|| PENDING.pop()).flatten() else {
        return false;
    };
    ctx.select(db);
    let (name, now) = (OwnedStr::new(&key), ctx.now());
    let Ok(Some(mut set)) = ExpiringSet::open(ctx, &name, Mode::Background, now) else {
        return true;
    };
    match set.check_writable().and_then(|()| set.sweep_orphans(sweep.from)) {
        Ok(Some(from)) => PENDING.insert(db, &key, Sweep { from, ..sweep }),
        Ok(None) if sweep.again => PENDING.insert(db, &key, NEW_SWEEP),
        _ => {}
    }
    true
}
