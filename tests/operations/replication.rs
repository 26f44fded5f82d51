//! Replicas and AOFs end up identical to the primary, with the module or without.

use std::fs;

use harness::{Server, Setup, eventually, unix_ms};

use crate::random::model::{RULES, World, random_command};

/// Random commands on the real clock, while the timer evicts.
pub fn churn(server: &Server, seed: u64) {
    let (mut world, mut random) = (World::new(unix_ms()), fastrand::Rng::with_seed(seed));
    for _ in 0..40 {
        world.advance_to(unix_ms());
        server.pipeline((0..50).map(|_| random_command(&mut world, &mut random).0));
    }
    // Enough for range and rank removals, and a part that outlives the test.
    let key = format!("large:{seed}");
    server.fill(&key, 700, unix_ms() + 100);
    server.load(
        (0..700).map(|n| format!("EXPSET.ADD {key} spread{n} {}", 0.1 + f64::from(n % 7) / 1000.0)),
    );
    server.check(&format!("EXPSET.ADD {key} kept 9999\nZCARD {key} ~> 2"));
}

/// With the timer stopped, the primary holds still for a comparison.
pub fn assert_identical(primary: &Server, replicas: &[&Server]) {
    primary.ok("CONFIG SET expset.active-expire no");
    for replica in replicas {
        replica.catch_up_with(primary);
        assert_eq!(replica.digest(), primary.digest());
    }
    assert!(primary.ok("DBSIZE").int() > 0);
    primary.ok("CONFIG SET expset.active-expire yes");
}

pub fn with_rules() -> Setup {
    Setup::default().rules(RULES)
}

#[test]
fn replicas_agree_after_a_full_sync_a_stream_and_a_partial_sync() {
    let primary = with_rules().start();
    let replicas = [&with_rules().start(), &Setup::default().without_module().start()];
    churn(&primary, 1);
    replicas.iter().for_each(|replica| replica.follow(&primary));
    churn(&primary, 2);
    assert_identical(&primary, &replicas);
    primary.check("CLIENT KILL TYPE replica => 2");
    churn(&primary, 3);
    primary.await_info("sync_partial_ok", "2");
    assert_identical(&primary, &replicas);
    assert_eq!(primary.info("sync_full"), "2");
    assert_eq!((replicas[0].stat("expired_members"), replicas[0].stat("key_visits")), (0, 0));
}

#[test]
fn a_diskless_swapdb_sync_replaces_a_former_primarys_sets() {
    let primary = with_rules().config("repl-diskless-sync yes").start();
    let replica = with_rules().config("repl-diskless-load swapdb").start();
    churn(&replica, 1);
    churn(&primary, 2);
    replica.follow(&primary);
    // A second full sync from the same history loads in the background, while reads go on.
    primary.ok("CONFIG SET repl-backlog-size 16384");
    replica.signal("STOP");
    primary.ok("CLIENT KILL TYPE replica");
    churn(&primary, 3);
    replica.signal("CONT");
    primary.await_info("sync_full", "2");
    assert_identical(&primary, &[&replica]);
    assert_eq!(replica.log().matches("Swapping active DB").count(), 2);
    primary.ok("EXPSET.ADD short a 1");
    replica.catch_up_with(&primary);
    replica.check("REPLICAOF NO ONE\nEXISTS short ~> 0");
}

#[test]
fn a_stalled_replica_catches_up() {
    let (primary, replica) = with_rules().start_pair();
    replica.signal("STOP");
    churn(&primary, 1);
    replica.signal("CONT");
    assert_identical(&primary, &[&replica]);
}

#[test]
fn a_replica_filters_by_its_own_clock_and_never_evicts() {
    let primary = Setup::frozen().start();
    let replica = Setup::frozen().config(&format!("replicaof 127.0.0.1 {}", primary.port()));
    let replica = replica.config("replica-read-only no").start();
    primary.ok("EXPSET.MADD k a 1 b 9");
    replica.check("EXPSET.CARD k ~> 2");
    replica.set_clock(1000);
    replica.await_heartbeats();
    replica.check(
        "EXPSET.MEMBERS k => [b]
         ZCARD k => 3
         CONFIG SET replica-read-only yes
         EXPSET.ADD k c 1 => -READONLY",
    );
}

/// On Valkey, a module that subscribes to these commands' events changes the client's database.
#[test]
fn commands_that_reach_another_database_leave_everyone_in_their_own() {
    let (mut primary, replica) = (Setup::default().aof().start(), Server::start());
    replica.follow(&primary);
    primary.check(
        "DEBUG SET-ACTIVE-EXPIRE 0
         SELECT 2
         SET lapsed x PX 1
         SELECT 0
         MSET moved x lapsed x
         MOVE moved 1
         SET after-move x
         COPY lapsed lapsed DB 2 REPLACE
         SET after-copy x",
    );
    replica.catch_up_with(&primary);
    let digest = primary.digest();
    primary.restart();
    for server in [&primary, &replica] {
        assert_eq!(server.ok("KEYS *").sorted(), ["after-copy", "after-move", "lapsed"]);
        assert_eq!(server.digest(), digest);
    }
}

#[test]
fn an_aof_loads_without_the_module() {
    for preamble in ["yes", "no"] {
        let primary = with_rules()
            .config("appendonly yes")
            .config(&format!("aof-use-rdb-preamble {preamble}"))
            .start();
        churn(&primary, 1);
        primary.ok("BGREWRITEAOF");
        primary.await_info("aof_rewrite_in_progress", "0");
        churn(&primary, 2);
        primary.ok("CONFIG SET expset.active-expire no appendfsync always");
        primary.await_info("aof_buffer_length", "0");
        let plain =
            Setup::default().without_module().aof().data(primary.path("appendonlydir")).start();
        assert_eq!(plain.digest(), primary.digest());
    }
}

#[test]
fn changes_go_out_as_native_commands_with_absolute_scores() {
    let server = Setup::frozen().aof().rules("loud PUBLISH STREAM left").start();
    server.check(
        "EXPSET.MADD k a 1 b 2
         EXPSET.ADD k b 2
         EXPSET.ADD k c 3 NX
         EXPSET.REM k c nobody
         EXPSET.ADD loud a 3",
    );
    for (time, members) in [(1000, "1"), (2000, "2"), (3000, "3")] {
        server.set_clock(time);
        server.await_info("expset_expired_members", members);
    }
    let expected = "SELECT 0 \
        ZADD k -1000000000000000 __expset__ 1893456001000 a 1893456002000 b \
        ZADD k 1893456003000 c ZREM k c \
        ZADD loud -1000000000000000 __expset__ 1893456003000 a \
        ZREMRANGEBYSCORE k 1000000000000 1893456001000 UNLINK k \
        MULTI XADD left MAXLEN = 1 1893456003000-0 key loud member a expired_at 1893456003000 reason expired \
        ZREM loud a ZREM loud __expset__ EXEC";
    let written = || {
        let aof =
            fs::read_to_string(server.path("appendonlydir/appendonly.aof.1.incr.aof")).unwrap();
        aof.lines().filter(|line| !line.starts_with(['*', '$'])).collect::<Vec<_>>().join(" ")
    };
    eventually("the AOF to be written", || written().to_uppercase().ends_with("EXEC"));
    assert_eq!(written().to_uppercase(), expected.to_uppercase());
}
