//! The timer, and the schedule behind it. No test here touches a set once it is due.

use harness::{Server, Setup, T0, eventually};

#[test]
fn a_set_goes_by_itself_on_the_real_clock() {
    let server = Server::start();
    server.check(
        "EXPSET.MADD s a 0.02 b 0.3
         DBSIZE ~> 0",
    );
    assert_eq!((server.stat("expired_members"), server.stat("tracked_keys")), (2, 0));
}

#[test]
fn sets_are_followed_through_every_command_that_moves_them() {
    let server = Setup::frozen().start();
    for key in ["renamed", "copied", "moved", "dumped", "replacing"] {
        server.ok(&format!("EXPSET.ADD {key} a 1"));
    }
    let dump = server.ok("DUMP dumped").bytes();
    server.check(
        "RENAME renamed new-name
         COPY copied copy DB 3
         MOVE moved 15
         EXPSET.ADD replaced a 9999
         RENAME replacing replaced
         COPY copied second-copy
         SWAPDB 0 7
         SELECT 9",
    );
    assert!(!server.run_bytes(&[b"RESTORE", b"restored", b"0", &dump]).is_error());
    server.await_info("expset_tracked_keys", "8");
    server.set_clock(1000);
    eventually("every database to empty", || !server.ok("INFO keyspace").text().contains("keys="));
    assert_eq!((server.stat("expired_members"), server.stat("tracked_keys")), (8, 0));
}

#[test]
fn a_set_is_followed_when_a_transaction_or_a_script_moves_it() {
    let server = Setup::frozen().start();
    let client = server.connect();
    client.check("EXPSET.ADD a x 1\nEXPSET.ADD b x 1\nMULTI\nRENAME a queued");
    server.await_heartbeats();
    client.check(
        r#"EXEC
        EVAL "redis.call('renamenx', 'b', 'scripted')" 0"#,
    );
    // A later transaction that stays open holds nothing up.
    client.ok("MULTI");
    server.set_clock(1000);
    server.check("DBSIZE ~> 0");
}

#[test]
fn a_load_over_existing_keys_is_safe_and_deletions_are_still_noticed() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ADD k a 1\nDEBUG RELOAD MERGE NOFLUSH");
    server.await_info("expset_tracked_keys", "1");
    server.ok("DEL k");
    assert_eq!(server.stat("tracked_keys"), 0);
}

#[test]
fn a_scan_finds_sets_in_every_database_after_a_load() {
    let with_aof = || Setup::frozen().aof();
    let plain_aof = || with_aof().config("aof-use-rdb-preamble no");
    for (setup, save) in [
        (Setup::frozen(), "SAVE"),
        (with_aof(), "PING"),
        (with_aof(), "BGREWRITEAOF"),
        (plain_aof(), "BGREWRITEAOF"),
    ] {
        let mut server = setup.start();
        for db in [0, 1, 15] {
            server.ok(&format!("SELECT {db}"));
            server.load((0..100).map(|n| format!("EXPSET.ADD s{n} a 1")));
            server.fill("large", 500, T0 + 1000);
        }
        server.ok(save);
        server.await_info("aof_rewrite_in_progress", "0");
        server.restart();
        server.await_info("expset_tracked_keys", "303");
        server.set_clock(1000);
        server.await_info("expset_expired_members", "1800");
        assert!(!server.ok("INFO keyspace").text().contains("keys="));
    }
}

#[test]
fn a_scan_passes_keys_of_every_other_type() {
    let server = Setup::frozen().rules("* ADOPT ms DEADLINE").start();
    server.check(
        "SET string x
         RPUSH list x
         HSET hash x y
         SADD set x
         XADD stream * x y
         GEOADD geo 13.36 38.11 x
         PFADD hyperloglog x",
    );
    // Types that only some servers have.
    server.run("ARSET array 0 x");
    server.run("GCRA gcra 1 1 1000");
    let others = server.digest();
    server.check("EXPSET.ADD ours a 1\nDEBUG RELOAD");
    server.await_info("expset_scanning", "0");
    assert_eq!(server.stat("tracked_keys"), 1);
    server.set_clock(1000);
    server.check("EXISTS ours ~> 0");
    assert_eq!(server.digest(), others);
}

#[test]
fn a_swap_during_a_scan_loses_no_set() {
    let server = Server::start();
    server.check("SELECT 1\nDEBUG POPULATE 200000\nSELECT 0");
    eventually("a swap while the scan is between databases 0 and 2", || {
        server.ok("CONFIG SET expset.rules ''");
        server.await_info("expset_scanning", "0");
        server.check("ZADD witness 1500000000 a\nSELECT 2\nZADD adopted 1500000000 a\nSELECT 0");
        // With such slices the scan is soon past database 0, and then seconds from database 2.
        server.check(
            "CONFIG SET expset.slice-us 1 expset.rules '[aw]* ADOPT s DEADLINE'
             EXISTS witness ~> 0
             MULTI
             SWAPDB 0 2
             EXISTS adopted",
        );
        let was_not_found_yet = server.ok("EXEC").items()[1].int() == 1;
        server.check("CONFIG SET expset.slice-us 1000\nDBSIZE ~> 0");
        was_not_found_yet
    });
}

#[test]
fn keys_that_are_gone_leave_the_schedule() {
    let server = Setup::frozen().start();
    let removals = [
        "DEL k",
        "UNLINK k",
        "EXPSET.REM k a",
        "EXPSET.POP k",
        "ZREMRANGEBYRANK k 0 -1",
        "EXPIRE k -1",
        "FLUSHDB",
        "FLUSHALL ASYNC",
    ];
    for removal in removals {
        server.ok("EXPSET.ADD k a 9999");
        assert_eq!(server.stat("tracked_keys"), 1);
        server.ok(removal);
        assert_eq!(server.stat("tracked_keys"), 0, "{removal}");
    }
    server.check("EXPSET.ADD k a 9999\nPEXPIRE k 5\nEXPSET.ADD persistent a inf");
    server.set_clock(10);
    server.check("EXISTS k => 0");
    assert_eq!(server.stat("tracked_keys"), 0);
}

#[test]
fn a_flush_gives_the_schedules_memory_back() {
    let server = Setup::default().config("latency-tracking no").start();
    let used = || server.info("used_memory").parse::<i64>().unwrap();
    let before = used();
    server.load((0..50_000).map(|n| format!("EXPSET.ADD key:{n} a 9999")));
    server.check("FLUSHALL ASYNC\nEXPSET.ADD after a 0.01\nDBSIZE ~> 0");
    eventually("the memory to come back", || used() < before + 500_000);
}

#[test]
fn an_idle_server_visits_no_key() {
    let server = Server::start();
    server.load((0..1000).map(|n| format!("EXPSET.ADD s{n} a 9999")));
    server.await_heartbeats();
    assert_eq!(
        (server.stat("tracked_keys"), server.stat("key_visits"), server.stat("lag_ms")),
        (1000, 0, 0)
    );
}

#[test]
fn active_expire_stops_and_resumes_eviction() {
    let server = Setup::frozen().timer_off().start();
    server.ok("EXPSET.ADD s a 1");
    server.set_clock(3500);
    server.await_heartbeats();
    assert_eq!(server.stat("lag_ms"), 2500);
    server.check(
        "ZCARD s => 2
         CONFIG SET expset.active-expire yes
         EXISTS s ~> 0",
    );
    assert_eq!(server.stat("lag_ms"), 0);
}

#[test]
fn a_header_left_alone_by_a_native_command_is_deleted() {
    let server = Server::start();
    for removal in ["ZREM s a b", "ZPOPMAX s 2", "ZREMRANGEBYSCORE s 0 +inf"] {
        server.check(&format!("EXPSET.MADD s a inf b 9999\n{removal}\nEXISTS s ~> 0"));
    }
}

#[test]
fn a_stripped_header_makes_the_set_foreign_until_it_is_repaired() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ADD s a 1\nZPOPMIN s");
    server.set_clock(1000);
    server.await_info("expset_tracked_keys", "0");
    server.check(
        "ZCARD s => 1
         ZADD s -1e15 __expset__
         EXISTS s ~> 0",
    );
}

#[test]
fn only_expired_members_go_whatever_lies_around_them() {
    let server = Setup::default().timer_off().start();
    server.fill("s", 3000, 1_500_000_000_000);
    server.load(
        (0..3000)
            .map(|n| format!("ZADD s {} spread{n}", 1_400_000_000_000.0 + f64::from(n / 3) / 4.0)),
    );
    server.check(
        "ZADD s -inf lowest -2e15 low 42 points 9e12 future +inf never
         CONFIG SET expset.active-expire yes
         ZRANGE s 0 9 ~> [lowest low __expset__ points future never]",
    );
    assert_eq!(server.stat("expired_members"), 6000);
}

#[test]
fn a_huge_set_does_not_starve_the_others() {
    let server = Setup::default().timer_off().rules("* STREAM left").start();
    server.fill("huge", 20_000, 1_400_000_000_000);
    server.fill("small", 1, 1_500_000_000_000);
    server.check("CONFIG SET expset.active-expire yes\nXLEN left ~> 20001");
    assert_eq!(server.events("left").iter().position(|event| event.starts_with("small")), Some(64));
}

#[test]
fn eviction_waits_while_the_primary_may_not_write() {
    let server = Setup::frozen().start();
    // A scan that came upon the key later would have it tried a second time.
    server.await_info("expset_scanning", "0");
    server.check("EXPSET.ADD s a 1\nCONFIG SET min-replicas-to-write 1");
    server.set_clock(1000);
    server.await_info("expset_eviction_errors", "1");
    server.check("ZCARD s => 2\nCONFIG SET min-replicas-to-write 0");
    server.set_clock(1100);
    server.check("EXISTS s ~> 0");
}

/// With `hz 1`, a heartbeat alone would leave a second between removals.
#[test]
fn a_lazy_set_goes_between_slow_heartbeats() {
    let server = Setup::default().config("hz 1\ndynamic-hz no").start();
    server.await_info("expset_scanning", "0");
    let beats = || server.info("lru_clock");
    eventually("a removal before the next heartbeat", || {
        let before = beats();
        server.check("EXPSET.ADD k a 0.001\nEXISTS k ~> 0");
        server.check("EXPSET.ADD k a 0.001\nEXISTS k ~> 0");
        beats() == before
    });
}
