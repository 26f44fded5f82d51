//! The two ways to move a slot.

use std::time::Duration;

use harness::Server;

use super::IO_THREADS;
use crate::tally::{ATOMIC_RESHARDS, RESHARDS};

fn id(node: &Server) -> String {
    node.ok("CLUSTER MYID").text()
}

/// Valkey first waits for its replica, by default for 2 s. With IO threads, the answer can sit unread
/// for much of that.
fn set_slot(node: &Server, slot: i64, state: &str, other: &Server) {
    let timeout = if node.is_valkey() { " TIMEOUT 30000" } else { "" };
    node.ok(&format!("CLUSTER SETSLOT {slot} {state} {}{timeout}", id(other)));
}

/// In random order and slowly, so that sets are written, emptied, deleted and created while their
/// feeds and links are on the other node. A key that has come to be on both fails the `MIGRATE`.
pub fn key_by_key(slot: i64, source: &Server, target: &Server, third: &Server) {
    set_slot(target, slot, "IMPORTING", source);
    set_slot(source, slot, "MIGRATING", target);
    let remaining = || source.ok(&format!("CLUSTER GETKEYSINSLOT {slot} 1000")).texts();
    while let Some(key) = fastrand::choice(remaining()) {
        source.ok(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000", target.port()));
        // The long pause outlasts the module's heartbeat.
        std::thread::sleep(Duration::from_millis(if fastrand::u8(..10) == 0 { 150 } else { 5 }));
    }
    for node in [target, source, third] {
        set_slot(node, slot, "NODE", target);
    }
    RESHARDS.add(1);
}

/// Returns whether the server has atomic migration.
pub fn start_atomic(slot: i64, source: &Server, target: &Server) -> bool {
    if source.has_command("cluster|migrateslots") {
        // With or without a module, Valkey's IO threads can corrupt the snapshot of a slot that is
        // being written: https://github.com/valkey-io/valkey/issues/4545
        source.ok("CONFIG SET io-threads 1");
        source.ok(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", id(target)));
        source.check(&format!("CLUSTER COUNTKEYSINSLOT {slot} ~> 0"));
        source.ok(&format!("CONFIG SET io-threads {IO_THREADS}"));
    } else if target.has_command("cluster|migration") {
        target.ok(&format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
    } else {
        return false;
    }
    ATOMIC_RESHARDS.add(1);
    true
}
