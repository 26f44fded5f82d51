//! Native commands on a set with records, and the ways in which such a set travels.

use harness::{Client, Cluster, Setup, T0};

use crate::native::headers::with_plain_replica;
use crate::sets::records::assert_well_formed;

#[test]
fn the_timer_sweeps_what_a_native_removal_orphans() {
    with_plain_replica(Setup::frozen(), |server| {
        let job = format!("ZREMRANGEBYSCORE k -inf {}", T0 + 100_000);
        for removal in ["ZREM k a", "ZREMRANGEBYRANK k 1 1", "ZREMRANGEBYRANK k 0 1", &job] {
            for lasts in ["9999", "inf"] {
                server.check(&format!(
                    "DEL k
                     EXPSET.ADD k a 100 VALUE x HOLDER h
                     EXPSET.ADD k b {lasts} VALUE y
                     {removal}
                     EXPSET.MEMBERS k WITHVALUES => [b y]
                     ZCARD k ~> 3
                     ZREM k b
                     EXISTS k ~> 0"
                ));
            }
        }
    });
}

#[test]
fn a_sweep_of_many_orphans_spares_the_rest() {
    let server = Setup::frozen().start();
    server.load((0..2000).map(|n| format!("EXPSET.ADD k m{n} {} VALUE x HOLDER h", 100 + n % 2)));
    server.check(&format!("ZREMRANGEBYSCORE k -inf {}\nZCARD k ~> 3001", T0 + 100_000));
    assert_eq!(assert_well_formed(&server, "k"), 2000);
}

#[test]
fn a_sweep_is_not_forgotten_when_the_set_travels() {
    for interruption in [
        "RENAME k j\nRENAME j k",
        "COPY k j\nRENAME j k",
        "SELECT 1\nSWAPDB 0 1",
        "MOVE k 1\nSELECT 1",
    ] {
        Setup::frozen().timer_off().start().check(&format!(
            "EXPSET.ADD k a 9 VALUE x
             EXPSET.ADD k b inf
             ZREM k a
             {interruption}
             CONFIG SET expset.active-expire yes
             ZCARD k ~> 2"
        ));
    }
}

#[test]
fn orphans_never_reappear() {
    with_plain_replica(Setup::frozen().timer_off(), |server| {
        for join in ["EXPSET.ADD k a 5", "EXPSET.MADD k a 5", "EXPSET.ADD k a 5 NX MAXCARD 2"] {
            server.check(&format!(
                r#"EXPSET.ADD k a 9 VALUE old HOLDER old
                   EXPSET.ADD k b 9
                   ZREM k a
                   EXPSET.GET k a => nil
                   EXPSET.HOLDERS k a => []
                   EXPSET.RELEASE k a old => -1
                   EXPSET.ADD k a 9 XX HOLDER old => 0
                   {join} => 1
                   EXPSET.GET k a => nil
                   EXPSET.HOLDERS k a WITHPTTL => ["" 5000]
                   ZCARD k => 3"#
            ));
        }
        server.check(
            "EXPSET.ADD only a 9 VALUE old
             ZREM only a
             EXPSET.CARD only => 0
             EXPSET.RANDMEMBER only => nil
             EXPSET.TOUCH only a 9 => 1
             EXPSET.GET only a => nil",
        );
    });
}

#[test]
fn a_natively_moved_member_takes_its_holders_along() {
    Setup::frozen().start().check(&format!(
        r#"EXPSET.ADD k a 1 HOLDER short VALUE x
           EXPSET.ADD k a 9 HOLDER long
           ZADD k {} a
           EXPSET.HOLDERS k a WITHPTTL => [short 1000 long 5000]
           ZADD k {} a
           EXPSET.HOLDERS k a WITHPTTL => [short 1000 long 9000 "" 20000]
           EXPSET.RELEASE k a '' => 2
           EXPSET.MEMBERS k WITHPTTL WITHVALUES => [a 9000 x]"#,
        T0 + 5000,
        T0 + 20_000
    ));
}

#[test]
fn a_header_is_repaired_with_its_features_and_removed_from_a_stores_result() {
    with_plain_replica(Setup::frozen(), |server| {
        server.check(
            r#"EXPSET.TOUCH w a 60 VALUE x HOLDER h
               ZREMRANGEBYSCORE w -inf 0 => 1
               ZSCORE w __expset__ => "-1503000000060000"
               EXPSET.HOLDERS w a => [h]
               EXPSET.ADD k b 9
               EXPSET.UPDATE k b y
               ZREMRANGEBYRANK k 0 0
               EXPSET.GET k b => y"#,
        );
        for store in [
            "ZRANGESTORE to w 0 -1",
            "ZRANGESTORE to w 1 -1",
            "ZDIFFSTORE to 2 w k",
            "ZINTERSTORE to 2 w w",
            "ZUNIONSTORE to 1 w WEIGHTS 0",
            "ZUNIONSTORE to 1 w WEIGHTS 0.5",
            "ZUNIONSTORE to 2 w k WEIGHTS 1 0",
            "ZUNIONSTORE to 2 w k",
            "ZUNIONSTORE to 1 w WEIGHTS -1",
        ] {
            server.check(&format!(
                "{store}\nZREM to b\nZRANGE to 0 -1 => [a]\nEXPSET.CARD to => -WRONGTYPE"
            ));
        }
        server.check("ZPOPMIN w\nEXPSET.GET w a => -WRONGTYPE");
        assert_eq!(["headers_repaired", "headers_lost"].map(|name| server.stat(name)), [2, 1]);
    });
}

/// Large enough to be a skiplist, and to travel in several commands.
fn write_sample(server: &Client, key: &str) {
    server.load((0..300).map(|n| format!("EXPSET.ADD {key} m{n} 9999 VALUE v{n} HOLDER phone")));
    server.ok(&format!("EXPSET.ADD {key} m7 inf HOLDER desk"));
}

/// Also shows that the timer has found the set.
fn assert_sample(server: &Client, key: &str) {
    server.check(&format!(
        "EXPSET.CARD {key} ~> 300
         EXPSET.MGET {key} m0 m299 => [v0 v299]
         EXPSET.HOLDERS {key} m7 => [phone desk]"
    ));
    assert_eq!(assert_well_formed(server, key), 601);
    server.check(&format!("ZADD {key} 1.5e12 m0\nZCARD {key} ~> 899"));
}

#[test]
fn records_survive_rename_copy_and_restore() {
    with_plain_replica(Setup::default(), |server| {
        write_sample(server, "k");
        server.run_bytes(&[b"RESTORE", b"restored", b"0", &server.ok("DUMP k").bytes()]);
        server.check("COPY k copied\nRENAME k renamed");
        ["restored", "copied", "renamed"].iter().for_each(|key| assert_sample(server, key));
    });
}

#[test]
fn records_survive_kill_9_and_an_aof_rewritten_as_text() {
    let setup = Setup::default().aof().config("aof-use-rdb-preamble no");
    let mut server = setup.start();
    write_sample(&server, "rewritten");
    server.ok("EXPSET.ADD listpack a 9999 VALUE x HOLDER h");
    server.ok("BGREWRITEAOF");
    server.await_info("aof_rewrite_in_progress", "0");
    write_sample(&server, "appended");
    let before = server.digest();
    server.restart();
    assert_eq!(server.digest(), before);
    server.check("EXPSET.GET listpack a => x");
    ["rewritten", "appended"].iter().for_each(|key| assert_sample(&server, key));
}

#[test]
fn records_survive_both_kinds_of_slot_migration() {
    let cluster = Cluster::start(Setup::default(), false);
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    write_sample(source, "{b}");
    let slot = cluster.begin_migration("{b}", 0, 1);
    cluster.migrate_key("{b}", 0, 1);
    cluster.end_migration(slot, 1);
    assert_sample(target, "{b}");

    write_sample(source, "{f}");
    if cluster.begin_atomic_migration("{f}", 0, 1) {
        assert_sample(target, "{f}");
    }
}
