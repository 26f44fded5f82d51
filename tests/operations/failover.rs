//! A promoted replica evicts keys that nobody touches, and a demoted primary stops.

use harness::{Server, Setup, eventually};

use crate::operations::replication::{assert_identical, churn, with_rules};

/// Leaves a set that is due, on a primary that will not evict it.
fn leave_a_stale_set(primary: &Server, replica: &Server) {
    primary.check("CONFIG SET expset.active-expire no\nEXPSET.ADD loud:untouched a 0.001");
    replica.catch_up_with(primary);
}

fn assert_roles_have_changed(old: &Server, new: &Server) {
    new.check("EXISTS loud:untouched ~> 0");
    old.await_info("role", "slave");
    old.ok("CONFIG SET expset.active-expire yes");
    let evicted_by_old = old.stat("expired_members");
    churn(new, 9);
    assert_identical(new, &[old]);
    assert_eq!(old.stat("expired_members"), evicted_by_old);
    assert_eq!(
        new.events("left").iter().filter(|event| event.starts_with("loud:untouched")).count(),
        1
    );
}

#[test]
fn the_failover_command() {
    let (primary, replica) = with_rules().start_pair();
    churn(&primary, 1);
    leave_a_stale_set(&primary, &replica);
    primary.ok("FAILOVER");
    assert_roles_have_changed(&primary, &replica);
}

#[test]
fn nothing_is_evicted_while_a_failover_waits_for_its_replica() {
    let (primary, replica) = with_rules().start_pair();
    replica.signal("STOP");
    primary.load(["EXPSET.ADD loud:untouched a 0.05", "FAILOVER"].map(Into::into));
    primary.check("EXPSET.CARD loud:untouched ~> 0");
    primary.await_heartbeats();
    assert_eq!(primary.info("master_failover_state"), "waiting-for-sync");
    replica.signal("CONT");
    assert_roles_have_changed(&primary, &replica);
}

#[test]
fn a_sentinel_failover() {
    let (mut primary, mut replica) = with_rules().start_pair();
    // Sentinel may wait a ping period, 1 s, before it connects to the primary that it has promoted.
    // With a `down-after` near that, it takes the new primary for dead too.
    let mut sentinel = Setup::sentinel()
        .config(&format!("sentinel monitor main 127.0.0.1 {} 1", primary.port()))
        .config("sentinel down-after-milliseconds main 3000")
        .start();
    eventually("Sentinel to know the replica", || {
        sentinel.ok("SENTINEL REPLICAS main").to_string().contains("master-link-status ok")
    });
    churn(&primary, 1);
    leave_a_stale_set(&primary, &replica);
    primary.kill();
    eventually("the failover", || sentinel.log().contains("+switch-master"));
    // Sentinel drops every client of a server whose role it changes, so it must not act again.
    sentinel.kill();
    replica.reconnect();
    primary.restart();
    primary.follow(&replica);
    assert_roles_have_changed(&primary, &replica);
}
