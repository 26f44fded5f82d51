//! A server that is out of memory.

use harness::{Setup, eventually};

#[test]
fn adding_is_refused_while_removal_eviction_and_announcing_go_on() {
    // No key has a TTL, so the volatile policies have nothing to evict.
    for policy in ["noeviction", "volatile-lru", "volatile-ttl"] {
        let server = Setup::frozen().rules("k STREAM left").start();
        server.check(&format!(
            "EXPSET.MADD k a 1 b 2 c 3 d 4
             CONFIG SET maxmemory-policy {policy} maxmemory 1
             EXPSET.ADD k e 1 => -OOM
             EXPSET.MADD k e 1 => -OOM
             EXPSET.TOUCH w e 1 => -OOM
             EXPSET.ALLOW w 1 1 => -OOM
             EXPSET.REM k b => 1
             EXPSET.POP k => a
             EXPSET.MEMBERS k => [c d]"
        ));
        server.set_clock(4000);
        server.check("EXISTS k ~> 0\nXLEN left => 2");
        assert_eq!((server.stat("events_lost"), server.stat("eviction_errors")), (0, 0));
    }
}

#[test]
fn sets_that_the_server_evicts_leave_the_schedule_and_announce_nothing() {
    for policy in
        ["allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-lfu", "volatile-random"]
    {
        let server = Setup::default()
            .rules("* STREAM left")
            .config(&format!("maxmemory-policy {policy}"))
            .start();
        let limit = server.info("used_memory").parse::<i64>().unwrap() + 1_000_000;
        server.ok(&format!("CONFIG SET maxmemory {limit}"));
        let member = "x".repeat(50);
        server.pipeline(
            (0..10_000).flat_map(|n| {
                [format!("EXPSET.ADD k{n} {member} 9999"), format!("EXPIRE k{n} 9999")]
            }),
        );
        assert_ne!(server.info("evicted_keys"), "0", "{policy}");
        eventually("the schedule to match", || {
            server.stat("tracked_keys") == server.ok("DBSIZE").int()
        });
        assert_eq!(server.stat("events_streamed"), 0);
    }
}

#[test]
fn the_modules_own_looks_count_as_no_access() {
    let server = Setup::frozen().start();
    server.check(
        "EXPSET.ADD k a 1\nEXPSET.ADD k a 9\nZADD other 1 a\nCONFIG SET expset.rules 'x IGNORE'",
    );
    server.set_clock(1000);
    server.await_info("expset_key_visits", "1");
    assert_eq!([server.info("keyspace_hits"), server.info("keyspace_misses")], ["0", "0"]);
}

#[test]
fn a_policy_that_may_delete_any_set_is_logged_once_and_shown() {
    let server = Setup::frozen().config("maxmemory 1gb\nmaxmemory-policy allkeys-lru").start();
    server.await_info("expset_allkeys_policy", "1");
    server.ok("CONFIG SET maxmemory 2gb");
    server.await_heartbeats();
    assert_eq!(server.log().matches("under maxmemory-policy allkeys-lru").count(), 1);
    for (change, shown) in [
        ("maxmemory-policy volatile-lru", "0"),
        ("maxmemory-policy allkeys-random", "1"),
        ("maxmemory 0", "0"),
    ] {
        server.ok(&format!("CONFIG SET {change}"));
        server.await_info("expset_allkeys_policy", shown);
    }
}
