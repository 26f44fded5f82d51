//! `FEEDCHECK` says 1 for as long as a reader has missed nothing, and never again once it may have.

use harness::{Client, Cluster, Server, Setup, T0};

use crate::events::feed_readers::{converge, reading};

const RULES: &str = "room:* FEED all; own:* FEED feed:{own:*}";

/// Where a reader of one feed stands.
struct Place {
    feed: String,
    epoch: i64,
    id: String,
}

impl Place {
    #[track_caller]
    fn of_snapshot(server: &Client, key: &str, feed: &str) -> Self {
        let reply = server.ok(&format!("EXPSET.SNAPSHOT {key} {feed} WITHEPOCH")).items();
        Self { feed: feed.into(), epoch: reply[2].int(), id: reply[0].text() }
    }

    fn in_room(server: &Client) -> Self {
        Self::of_snapshot(server, "room:1", "all")
    }

    fn command(&self) -> String {
        check_of(&[self])
    }

    #[track_caller]
    fn holds(&self, server: &Client) -> bool {
        server.ok(&self.command()).items()[0].int() == 1
    }

    /// A later snapshot must not make it good again, even in the same millisecond.
    #[track_caller]
    fn assert_broken(&self, server: &Client, cause: &str) {
        assert!(!self.holds(server), "{cause}");
        if server.ok("TYPE all").matches("string") {
            server.ok("DEL all");
        }
        // The server does not say how far it has trimmed, so the check needs an entry to go by.
        if cause.ends_with("MAXLEN 0") {
            server.ok("EXPSET.ADD room:1 anchor 999");
        }
        let new = Self::in_room(server);
        server.ok("EXPSET.ADD room:1 later 999");
        assert!(new.holds(server), "a new snapshot after {cause}");
        assert!(!self.holds(server), "after {cause} and a new snapshot");
    }
}

fn check_of(places: &[&Place]) -> String {
    let feeds: String = places.iter().map(|place| format!(" {}", place.feed)).collect();
    let positions = places.iter().map(|place| format!(" {} {}", place.epoch, place.id));
    format!("EXPSET.FEEDCHECK {}{feeds}{}", places.len(), positions.collect::<String>())
}

fn start() -> Server {
    Setup::frozen().rules(RULES).start()
}

#[test]
fn withepoch_adds_an_epoch_that_belongs_to_the_feed() {
    let server = start();
    server.ok("EXPSET.ADD room:1 a 9 VALUE x");
    let Place { epoch, id, .. } = Place::in_room(&server);
    assert!((0..1 << 53).contains(&epoch));
    server.check(&format!(
        "EXPSET.SNAPSHOT room:1 all => [{id} [a]]
         EXPSET.SNAPSHOT room:1 all withepoch => [{id} [a] {epoch}]
         EXPSET.SNAPSHOT room:1 all WITHEPOCH WITHVALUES => [{id} [a x] {epoch}]
         EXPSET.SNAPSHOT room:1 all WITHVALUES WITHEPOCH => [{id} [a x] {epoch}]
         EXPSET.SNAPSHOT room:2 all WITHEPOCH => [{id} [] {epoch}]
         EXPSET.SNAPSHOT room:1 all WITHEPOCH WITHEPOCH => -syntax error
         HELLO 3
         EXPSET.SNAPSHOT room:1 all WITHVALUES WITHEPOCH => [{id} [[a x]] {epoch}]
         EXPSET.FEEDCHECK 1 all {epoch} {id} => [1]"
    ));
}

#[test]
fn the_check_holds_through_all_that_loses_no_entry() {
    let server = start();
    let place = Place::in_room(&server);
    for harmless in [
        "EXPSET.ADD room:1 a 1 VALUE x\nEXPSET.ADD room:2 b 9\nEXPSET.REM room:2 b",
        "EXPSET.SNAPSHOT room:2 all\nEXPSET.SNAPSHOT own:1 feed:{own:1} WITHEPOCH",
        "DEL feed:{own:1}",
        "EXPIRE all 999\nPERSIST all",
        "XGROUP CREATE all group 0\nXREADGROUP GROUP group c STREAMS all >",
        "XTRIM all MAXLEN 999",
        "COPY all backup\nDEL backup",
        "RENAME missing all => -no such key\nSET text x\nRENAMENX text all\nCOPY text all",
        "SELECT 1\nSET all x\nDEL all\nSELECT 0",
        "CONFIG SET expset.slice-us 500 expset.active-expire no",
        "CONFIG SET expset.rules 'a ADOPT' => -syntax error",
        "SAVE",
    ] {
        server.check(harmless);
        assert!(place.holds(&server), "{harmless}");
    }
    server.await_heartbeats();
    assert!(place.holds(&server));
    assert_eq!(Place::in_room(&server).epoch, place.epoch);
}

#[test]
fn the_check_fails_once_an_entry_may_be_missing() {
    let miss = "EXPSET.REM room:1 a";
    let restore =
        "EVAL \"redis.call('RESTORE', 'all', 0, redis.call('DUMP', 'old'), 'REPLACE')\" 0";
    let breaks = [
        "DEL all".to_owned(),
        "UNLINK all".into(),
        "PEXPIRE all -1".into(),
        "SET all text".into(),
        format!("DEL all\n{miss}\nXGROUP CREATE all g $ MKSTREAM"),
        "RENAME all tmp".into(),
        format!("RENAME all tmp\n{miss}\nRENAME tmp all"),
        format!("MOVE all 1\n{miss}\nSELECT 1\nMOVE all 0\nSELECT 0"),
        format!("COPY all old\n{miss}\nRENAME old all"),
        format!("COPY all old\n{miss}\nCOPY old all REPLACE"),
        format!("COPY all old\n{miss}\n{restore}"),
        format!("COPY all old\nSET all text\n{miss}\nRENAME old all"),
        format!("{miss}\nXTRIM all MAXLEN 0"),
        format!("{miss}\nEXPSET.ADD room:1 b 9\nXTRIM all MAXLEN 1"),
        "FLUSHDB".into(),
        "FLUSHALL ASYNC".into(),
        "SWAPDB 0 1".into(),
        "COPY all all DB 1\nSWAPDB 0 1".into(),
        format!(
            "SWAPDB 0 1\nSELECT 1\nRENAME all tmp\n{miss}\nRENAME tmp all\nSWAPDB 0 1\nSELECT 0"
        ),
        format!("CONFIG SET expset.rules ''\n{miss}\nCONFIG SET expset.rules '{RULES}'"),
        format!("CONFIG SET expset.rules 'room:2 IGNORE; {RULES}'"),
    ];
    let server = start();
    for script in breaks {
        for in_transaction in [false, true] {
            server.check(&format!("FLUSHALL\nCONFIG SET expset.rules '{RULES}'"));
            server.check("EXPSET.SNAPSHOT room:1 all\nEXPSET.ADD room:1 a 999");
            let place = Place::in_room(&server);
            assert!(place.holds(&server), "before {script}");
            if in_transaction {
                server.check(&format!("MULTI\n{script}\n{}", place.command()));
                assert!(server.ok("EXEC").items().pop().unwrap().matches("[0]"), "{script}");
            } else {
                server.check(&script);
            }
            place.assert_broken(&server, &script);
        }
    }
}

#[test]
fn the_check_fails_when_the_feeds_own_ttl_is_over() {
    let server = start();
    let place = Place::in_room(&server);
    server.check("DEBUG SET-ACTIVE-EXPIRE 0\nPEXPIRE all 1");
    server.set_clock(2);
    place.assert_broken(&server, "its TTL");
}

#[test]
fn the_check_judges_the_id_that_it_is_given() {
    let server = start();
    let behind = Place::in_room(&server);
    server.check("EXPSET.MADD room:1 a 9 b 9 c 9");
    let caught_up = Place::in_room(&server);
    let ahead = Place { id: format!("{}-0", T0 + 1), ..Place::in_room(&server) };
    let other_epoch = Place { epoch: caught_up.epoch + 1, ..Place::in_room(&server) };
    let all = check_of(&[&behind, &caught_up, &ahead, &other_epoch]);
    server.check(&format!(
        "{all} => [1 1 0 0]
         XTRIM all MAXLEN 2
         {all} => [0 1 0 0]
         XTRIM all MAXLEN 0
         {all} => [0 1 0 0]
         EXPSET.MADD room:1 d 9 e 9"
    ));
    let newest = Place::in_room(&server).id;
    server.check(&format!("XDEL all {newest} => 1\n{all} => [0 0 0 0]"));
}

#[test]
fn one_call_checks_thousands_of_feeds_in_order() {
    let server = start();
    let snapshot = |n| format!("EXPSET.SNAPSHOT own:{n} feed:{{own:{n}}} WITHEPOCH");
    let places: Vec<_> = (server.pipeline((0..3000).map(snapshot)).iter().enumerate())
        .map(|(n, reply)| {
            let (feed, reply) = (format!("feed:{{own:{n}}}"), reply.items());
            Place { feed, epoch: reply[2].int(), id: reply[0].text() }
        })
        .collect();
    server.load(places.iter().step_by(7).map(|place| format!("DEL {}", place.feed)));
    let verdicts = server.ok(&check_of(&Vec::from_iter(&places))).items();
    assert!(verdicts.iter().map(|verdict| verdict.int() == 1).eq((0..3000).map(|n| n % 7 != 0)));
}

#[test]
fn a_bad_call_is_an_error_and_an_unknown_feed_is_not() {
    let server = start();
    let Place { epoch, id, .. } = Place::in_room(&server);
    server.check("SET text x\nXADD stream 1-1 a b");
    let before = server.digest();
    for arguments in [
        "1 all".to_owned(),
        format!("1 all {epoch}"),
        format!("1 all {epoch} {id} {epoch}"),
        format!("1 all {epoch} {id} {epoch} {id}"),
        format!("2 all all {epoch} {id}"),
        format!("0 all {epoch} {id}"),
        format!("-1 all {epoch} {id}"),
        format!("9223372036854775807 all {epoch} {id}"),
        format!("1 all soon {id}"),
        format!("1 all {id} {epoch}"),
        format!("1 all {epoch} $"),
        format!("1 all {epoch} 1-2-3"),
        format!("1 all {epoch} ''"),
    ] {
        server.check(&format!("EXPSET.FEEDCHECK {arguments} => -ERR"));
    }
    server.check(&format!(
        "EXPSET.FEEDCHECK 4 missing text stream all {epoch} {id} {epoch} {id} {epoch} 1-1 {epoch} {id} => [0 0 0 1]
         SELECT 1
         EXPSET.FEEDCHECK 1 all {epoch} {id} => [0]"
    ));
    assert_eq!(server.digest(), before);
}

#[test]
fn the_check_is_a_read() {
    let server = start();
    let place = Place::in_room(&server);
    let (check, changes) = (place.command(), server.number("rdb_changes_since_last_save"));
    let lua = check.replace(' ', "', '");
    server.check(&format!(
        "EVAL_RO \"return redis.call('{lua}')\" 1 all => [1]
         COMMAND GETKEYS {} => [all all]
         ACL SETUSER reader on nopass +expset.feedcheck %R~all
         CONFIG SET maxmemory 1
         CLIENT PAUSE 3600000 WRITE",
        check_of(&[&place, &place])
    ));
    server.connect().check(&format!(
        "AUTH reader any\n{check} => [1]\nEXPSET.FEEDCHECK 2 all secret 1 0-0 1 0-0 => -NOPERM"
    ));
    assert_eq!(server.number("rdb_changes_since_last_save"), changes);
}

#[test]
fn the_check_fails_after_a_restart() {
    let mut server = Setup::frozen().rules(RULES).aof().start();
    let place = Place::in_room(&server);
    server.restart();
    place.assert_broken(&server, "a restart");
}

#[test]
fn the_check_fails_after_a_failover_and_after_one_back() {
    let (first, second) = Setup::frozen().rules(RULES).start_pair();
    let place = Place::in_room(&first);
    for (from, to) in [(&first, &second), (&second, &first)] {
        to.catch_up_with(from);
        assert!(!to.run(&place.command()).matches("[1]"), "on a replica");
        from.ok("FAILOVER");
        to.await_info("role", "master");
        from.await_info("master_failover_state", "no-failover");
        place.assert_broken(to, "a failover");
    }
}

#[test]
fn in_a_cluster_the_feeds_share_a_slot_and_a_move_fails_the_check() {
    let cluster = Cluster::start(Setup::default().rules("* FEED feed:{}"), false);
    let nodes = &cluster.nodes;
    let [moved, stays] = ["{b}", "{f}"]
        .map(|tag| Place::of_snapshot(&nodes[0], &format!("{tag}1"), &format!("feed:{tag}")));
    nodes[0].check(&format!("{} => -CROSSSLOT", check_of(&[&moved, &stays])));
    nodes[1].check(&format!("{} => -MOVED", moved.command()));
    assert!(moved.holds(&nodes[0]));
    for (from, to) in [(0, 1), (1, 0)] {
        let slot = cluster.begin_migration("{b}", from, to);
        cluster.migrate_key("feed:{b}", from, to);
        cluster.end_migration(slot, to);
        assert!(!moved.holds(&nodes[to]), "on node {to}");
    }
    assert!(stays.holds(&nodes[0]));
    for (from, to) in [(0, 2), (2, 0)] {
        if cluster.begin_atomic_migration("{f}", from, to) {
            nodes[to].check(&format!("{} ~> [0]", stays.command()));
            nodes[from].check(&format!("CLUSTER COUNTKEYSINSLOT {} ~> 0", cluster.slot("{f}")));
        }
    }
}

#[test]
fn a_reader_is_told_when_its_feed_was_away_or_its_rule_was() {
    let server = start();
    for (away, back) in [
        ("RENAME all tmp", "RENAME tmp all"),
        (
            "CONFIG SET expset.rules 'room:* FEED other'",
            &format!("CONFIG SET expset.rules '{RULES}'"),
        ),
    ] {
        server.ok("EXPSET.MADD room:1 alice 9 bob 9");
        let mut reader = reading(&server, "room:1", "all");
        server.check(&format!("{away}\nEXPSET.REM room:1 alice => 1\n{back}"));
        assert_eq!(converge(&mut reader, &server, "room:1"), ["check failed"], "{away}");
    }
}
