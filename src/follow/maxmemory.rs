//! Noticing a `maxmemory-policy` under which the server may delete any set, with its leases and calls.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::config;
use crate::server::{log_warning, server_info};

static IS_CHECKED: AtomicBool = AtomicBool::new(false);
static MAY_EVICT_SETS: AtomicBool = AtomicBool::new(false);

pub fn may_evict_sets() -> bool {
    MAY_EVICT_SETS.load(Relaxed)
}

pub(super) fn check_again() {
    IS_CHECKED.store(false, Relaxed);
}

pub fn on_heartbeat() {
    if IS_CHECKED.swap(true, Relaxed) {
        return;
    }
    let [limit, policy] = [c"maxmemory", c"maxmemory_policy"]
        .map(|name| server_info(c"memory", name).unwrap_or_default());
    config::note_maxmemory(limit.parse().unwrap_or(0));
    let may_evict = limit != "0" && policy.starts_with("allkeys-");
    if !MAY_EVICT_SETS.swap(may_evict, Relaxed) && may_evict {
        log_warning(&format!(
            "under maxmemory-policy {policy} the server may delete any set, which can give a lock \
             a second holder or reset a limit: use noeviction or a volatile-* policy"
        ));
    }
}
