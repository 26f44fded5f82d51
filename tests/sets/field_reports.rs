//! Faults that other expiring collections have had, each named after its public report.

use harness::{Cluster, Server, Setup, T0, unix_ms};

/// Each has a frozen clock of its own.
fn with_replica(setup: Setup) -> (Server, Server) {
    let pair = (setup.start(), Setup::frozen().start());
    pair.1.follow(&pair.0);
    pair
}

fn make_stale(server: &Server) {
    server.ok("EXPSET.ADD k a 1");
    server.set_clock(1000);
}

#[test]
fn dragonfly_7036_card_is_exact_as_the_first_command() {
    let server = Setup::frozen().timer_off().start();
    make_stale(&server);
    server.check("EXPSET.CARD k => 0");
}

#[test]
fn redisson_454_nx_replaces_a_stale_member_and_the_timer_leaves_it() {
    let server = Setup::frozen().timer_off().start();
    make_stale(&server);
    server.check("EXPSET.ADD k a 60 NX => 1\nCONFIG SET expset.active-expire yes");
    server.await_heartbeats();
    server.check("EXPSET.TTL k a => 60");
}

#[test]
fn valkey_4732_xx_does_not_revive_a_stale_member() {
    let (primary, replica) = with_replica(Setup::frozen().timer_off());
    make_stale(&primary);
    primary.check("EXPSET.ADD k a inf XX => 0\nEXPSET.ISMEMBER k a => 0");
    replica.catch_up_with(&primary);
    replica.check("ZSCORE k a => nil");
}

#[test]
fn keydb_157_replay_does_not_restart_a_ttl() {
    let mut server = Setup::frozen().aof().timer_off().start();
    server.ok("EXPSET.ADD k a 2");
    server.kill();
    server.set_clock(3000);
    server.restart();
    server.check("ZCARD k => 2\nEXPSET.CARD k => 0");
}

#[test]
fn dragonfly_2052_untouched_keys_go_after_a_restart_or_a_promotion() {
    let (mut primary, replica) = with_replica(Setup::frozen());
    primary.check("EXPSET.ADD k a 1\nSAVE ~> OK");
    replica.catch_up_with(&primary);
    replica.ok("REPLICAOF NO ONE");
    primary.restart();
    for server in [&primary, &replica] {
        server.check("DBSIZE => 1");
        server.set_clock(1000);
        server.check("DBSIZE ~> 0");
    }
}

#[test]
fn redis_13539_a_set_is_evicted_under_its_new_name() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ADD k a 1\nRENAME k renamed");
    let dump = server.ok("DUMP renamed").bytes();
    server.run_bytes(&[b"RESTORE", b"restored", b"0", &dump]);
    server.check("COPY renamed moved\nMOVE moved 1\nDBSIZE => 2");
    server.set_clock(1000);
    server.check("DBSIZE ~> 0\nSELECT 1\nDBSIZE ~> 0");
}

#[test]
fn valkey_3003_a_key_overwritten_with_another_type_is_left_alone() {
    let server = Setup::frozen().start();
    server.check("EXPSET.ADD k a 1\nSET k x");
    server.set_clock(1000);
    server.await_info("expset_tracked_keys", "0");
    server.check("GET k => x");
}

#[test]
fn dragonfly_6503_the_key_goes_with_its_last_member_by_every_path() {
    let (primary, replica) = with_replica(Setup::frozen().rules("announced STREAM left"));
    primary.check(
        "EXPSET.ADD removed a 9
         EXPSET.REM removed a
         EXPSET.ADD popped a 9
         EXPSET.POP popped
         EXPSET.ADD past a 9
         EXPSET.ADDAT past a 1.5e9
         EXPSET.ADD never-made a 9 XX
         DBSIZE => 0
         EXPSET.ADD native a 9
         ZREM native a
         EXPSET.TOUCH narrowed a 60 AT 1893455990
         EXPSET.TOUCH narrowed b 1 XX
         EXPSET.ADD timer a 1
         EXPSET.ADD announced a 1",
    );
    primary.set_clock(1000);
    primary.check("KEYS * ~> [left]\nSAVE ~> OK");
    replica.catch_up_with(&primary);
    replica.check("KEYS * => [left]\nSAVE ~> OK");
}

#[test]
fn redis_15626_huge_numbers_are_refused() {
    Server::start().check(
        "EXPSET.ADD k a 9223372036854775807 => -invalid ttl
         EXPSET.INTER 2147483647 k => -numkeys
         EXPSET.INTERCARD 9223372036854775807 k => -numkeys
         COMMAND GETKEYS EXPSET.INTER 2147483647 k => -ERR
         DBSIZE => 0",
    );
}

#[test]
fn valkey_1921_nothing_is_evicted_during_a_write_pause() {
    let (primary, replica) = with_replica(Setup::frozen());
    primary.check("EXPSET.ADD k a 0.05\nCLIENT PAUSE 3600000 WRITE");
    primary.set_clock(1000);
    primary.await_heartbeats();
    primary.check("EXPSET.CARD k => 0\nZCARD k => 2\nCLIENT UNPAUSE\nEXISTS k ~> 0");
    replica.check("EXISTS k ~> 0");
}

#[test]
fn dragonfly_7167_deadlines_survive_a_slot_migration() {
    let cluster = Cluster::start(Setup::default(), false);
    let (source, target, live_until) =
        (&cluster.nodes[0], &cluster.nodes[1], unix_ms() + 3_600_000);
    source.check(&format!(
        "CONFIG SET expset.active-expire no
         EXPSET.PADDAT {{b}} live {live_until}
         ZADD {{b}} 1.5e12 stale"
    ));
    let slot = cluster.begin_migration("{b}", 0, 1);
    cluster.migrate_key("{b}", 0, 1);
    cluster.end_migration(slot, 1);
    target.check(&format!(
        "ZRANGE {{b}} 1 -1 ~> [live]\nEXPSET.PEXPIRETIME {{b}} live => {live_until}"
    ));
}

#[test]
fn keydb_904_a_million_members_share_one_deadline() {
    let server = Setup::default().timer_off().config("expset.slice-us 100").start();
    server.fill("k", 1_000_000, 1_500_000_000_000);
    server.check(&format!(
        "EXPSET.CARD k => 0
         ZADD k {} survivor
         CONFIG SET expset.active-expire yes",
        T0 * 2
    ));
    // How fast `PING` stays is for the benchmark. Here, clients are served between batches.
    harness::eventually("a partial eviction", || {
        (1000..999_000).contains(&server.ok("ZCARD k").int())
    });
    server.check("EXPSET.CARD k => 1\nCONFIG SET expset.slice-us 10000\nZCARD k ~> 2");
}

#[test]
fn reverb_213_a_user_with_two_tabs_joins_once_and_leaves_with_the_last() {
    let server = Setup::frozen().rules("room FEED feed").start();
    server.check(
        "EXPSET.SNAPSHOT room feed
         EXPSET.ADD room alice 30 HOLDER tab-1 => 1
         EXPSET.CARD room => 1
         EXPSET.ADD room alice 30 HOLDER tab-2 => 0
         EXPSET.CARD room => 1
         EXPSET.RELEASE room alice tab-1 => 1
         EXPSET.CARD room => 1
         XLEN feed => 1
         EXPSET.RELEASE room alice tab-2 => 0",
    );
    assert_eq!(server.feed("feed"), ["room joined alice", "room removed alice"]);
}

#[test]
fn valkey_1621_the_event_of_an_expiry_carries_the_value() {
    let server = Setup::frozen().rules("k FEED feed STREAM left").start();
    server.check("EXPSET.ADD k a 1 VALUE payload\nEXPSET.SNAPSHOT k feed");
    server.set_clock(1000);
    server.check("EXISTS k ~> 0");
    assert_eq!(server.feed("feed"), ["k expired a payload"]);
    assert_eq!(server.feed("left"), ["k a payload"]);
}

#[test]
fn georedis_8_a_silent_driver_is_gone_from_geosearch() {
    let server = Setup::frozen().rules("drivers:* LINK geo:*").start();
    let nearest = "GEOSEARCH geo:rome FROMLONLAT 12.5 41.9 BYRADIUS 50 km ASC COUNT 1";
    server.check(&format!(
        "EXPSET.MADD drivers:rome silent 30 reporting 60
         GEOADD geo:rome 12.5 41.9 silent 12.6 41.9 reporting
         {nearest} => [silent]"
    ));
    server.set_clock(30_000);
    server.check(&format!("{nearest} ~> [reporting]"));
}

#[test]
fn throttled_107_a_look_at_a_spent_limit_says_refused() {
    Setup::frozen().start().check(
        "EXPSET.ALLOW k 2 60
         EXPSET.ALLOW k 2 60
         EXPSET.ALLOW k 2 60 PEEK => [0 0 60000 60000]
         EXPSET.ALLOW k 2 60 COST 0 => [1 0 0 60000]",
    );
}

#[test]
fn redis_rate_limiters_22_a_heavy_call_is_one_member() {
    Setup::frozen().start().check(
        "EXPSET.ALLOW k 400000 60 WEIGHT 16000 => [1 384000 0 60000]
         ZCARD k => 2",
    );
}

#[test]
fn apicast_667_a_refused_call_still_lengthens_the_window() {
    let server = Setup::frozen().start();
    server.check(
        "EXPSET.ALLOW k 2 0.4
         EXPSET.ALLOW k 2 0.4
         EXPSET.ALLOW k 2 60 => [0 0 60000 60000]",
    );
    server.set_clock(600);
    server.check("EXPSET.ALLOW k 2 60 => [0 0 59400 59400]");
}

#[test]
fn redisson_1996_madd_has_no_options_so_any_word_is_a_member() {
    Setup::frozen()
        .start()
        .check("EXPSET.MADD s a 30 b 30 MAXCARD 2 => 3\nEXPSET.MEMBERS s => [MAXCARD a b]");
}
