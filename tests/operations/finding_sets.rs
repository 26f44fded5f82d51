//! A set is known from the first moment after a restart, a promotion or a slot's move.

use harness::{Cluster, Server, Setup, T0, eventually};

const SETS: usize = 20_000;

/// With such slices, a scan would take seconds.
fn slow_to_scan() -> Setup {
    Setup::frozen().config("expset.slice-us 1")
}

fn fill(server: &Server, prefix: &str) {
    server.load((0..SETS).map(|n| format!("EXPSET.MADD {prefix}{n} a 500 b 999")));
}

/// An old clean-up job takes the header of every hundredth set.
fn assert_sets_survive_a_clean_up(server: &Server, prefix: &str) {
    let keys = || (0..SETS).step_by(100).map(|n| format!("{prefix}{n}"));
    let repaired = server.stat("headers_repaired");
    server.load(keys().map(|key| format!("ZREMRANGEBYSCORE {key} -inf {}", T0 + 600_000)));
    keys().for_each(|key| server.check(&format!("EXPSET.MEMBERS {key} => [b]")));
    assert_eq!(server.stat("headers_repaired") - repaired, keys().count() as i64);
}

#[test]
fn after_a_restart_from_an_rdb_no_scan_is_needed() {
    let mut server = slow_to_scan().rules("adopted ADOPT ms DEADLINE").start();
    fill(&server, "s");
    server.check(&format!("SELECT 3\nZADD adopted {} a\nZADD plain 1 a\nSAVE", T0 + 1));
    server.restart();
    assert_eq!((server.stat("scanning"), server.stat("tracked_keys")), (0, SETS as i64 + 1));
    assert_eq!(server.number("keyspace_hits"), 0);
    assert_sets_survive_a_clean_up(&server, "s");
    server.set_clock(1);
    server.check("SELECT 3\nKEYS * ~> [plain]");
}

/// Names change hands, so that what was once known of them is wrong.
const SHUFFLE: &str = "EXPSET.ADD replaced a 999
                       ZADD plain 1 old 5 kept
                       DEL replaced
                       RENAME plain replaced
                       EXPSET.MADD source a 1 b 999
                       COPY source copied DB 2
                       RENAME source renamed
                       EXPSET.TOUCH widened a 10
                       EXPSET.TOUCH widened a 999
                       EXPSET.ADD left a 999
                       ZREM left __expset__";

fn assert_shuffle_was_followed(server: &Server) {
    server.check(
        "ZREMRANGEBYSCORE replaced -inf 1 => 1
         ZREMRANGEBYSCORE left -inf 1 => 0
         ZREMRANGEBYSCORE renamed -inf 1 => 1
         ZREMRANGEBYSCORE widened -inf 1 => 1
         EXPSET.CARD renamed => 2
         EXPSET.PTTL widened a => 999000
         ZRANGE replaced 0 -1 => [kept]
         ZRANGE left 0 -1 => [a]
         SELECT 2
         ZREMRANGEBYSCORE copied -inf 1 => 1
         EXPSET.CARD copied => 2
         SELECT 0",
    );
}

#[test]
fn after_a_restart_from_an_aof() {
    let mut server = slow_to_scan().config("appendonly yes").start();
    fill(&server, "base");
    server.ok("BGREWRITEAOF");
    server.await_info("aof_rewrite_in_progress", "0");
    fill(&server, "tail");
    server.check(SHUFFLE);
    server.restart();
    assert_eq!((server.stat("scanning"), server.stat("tracked_keys")), (0, 2 * SETS as i64 + 3));
    assert_shuffle_was_followed(&server);
    assert_sets_survive_a_clean_up(&server, "base");
    assert_sets_survive_a_clean_up(&server, "tail");
}

#[test]
fn after_a_promotion() {
    for load in ["disabled", "on-empty-db", "swapdb"] {
        let setup = slow_to_scan().config(&format!("repl-diskless-load {load}"));
        let (primary, replica) = (setup.start(), setup.start());
        replica.ok("EXPSET.ADD stale a 999");
        fill(&primary, "synced");
        replica.follow(&primary);
        fill(&primary, "streamed");
        primary.check(SHUFFLE);
        replica.catch_up_with(&primary);
        replica.await_info("expset_tracked_keys", &(2 * SETS + 3).to_string());
        replica.ok("REPLICAOF NO ONE");
        assert_shuffle_was_followed(&replica);
        assert_sets_survive_a_clean_up(&replica, "synced");
        assert_sets_survive_a_clean_up(&replica, "streamed");
    }
}

#[test]
fn a_replica_visits_no_key_and_forgets_those_that_go() {
    let (primary, replica) = Setup::frozen().rules("k PUBLISH").start_pair();
    primary.ok("EXPSET.ADD k a 1");
    replica.await_info("expset_tracked_keys", "1");
    replica.set_clock(5000);
    replica.await_heartbeats();
    assert_eq!(["key_visits", "lag_ms"].map(|name| replica.stat(name)), [0, 0]);
    primary.set_clock(5000);
    replica.await_info("expset_tracked_keys", "0");
}

#[test]
fn while_another_slot_leaves() {
    let cluster = Cluster::start(slow_to_scan(), true);
    let (source, replica) = (&cluster.nodes[0], &cluster.nodes[3]);
    let (stays, leaves) = ("{b}", "{f}");
    fill(source, stays);
    fill(source, leaves);
    if cluster.begin_atomic_migration(leaves, 0, 1) {
        eventually("the move", || {
            cluster.advance_clocks(1);
            source.run(&format!("EXISTS {leaves}")).matches("-MOVED")
        });
        assert_sets_survive_a_clean_up(source, stays);
        for node in [source, replica] {
            node.ok("CONFIG SET expset.slice-us 1000");
            node.await_info("expset_tracked_keys", &SETS.to_string());
        }
    }
}
