//! What a watch is told of the module's own commands and of its timer.

use harness::{Setup, T0};

use super::reader::Reader;
use crate::waiting::waiter::frozen;

#[test]
fn every_change_comes_as_the_feed_has_it_in_both_protocols() {
    for protocol in [2, 3] {
        let server = frozen().rules("k FEED feed").start();
        let reader = Reader::after(&server, &format!("HELLO {protocol}"));
        server.check("EXPSET.ADD k a 5 VALUE x\nEXPSET.ADD k b 9\nEXPSET.SNAPSHOT k feed");
        reader.watch("k", "a x b nil");
        server.check(
            "EXPSET.ADD k a 6
             EXPSET.ADD k a 6 VALUE x HOLDER tab
             EXPSET.UPDATE k b y
             EXPSET.ADD k c 7 MAXCARD 2 TRIM
             EXPSET.ACQUIRE k d 1 h VALUE z
             EXPSET.REM k b
             EXPSET.ADDAT k c 1.5e9",
        );
        server.set_clock(2000);
        let changes = [
            format!("updated k b y {T0}"),
            format!("trimmed k a x {T0}"),
            format!("joined k c nil {T0}"),
            format!("joined k d z {T0}"),
            format!("removed k b y {T0}"),
            "expired k c nil 1500000000000".into(),
            format!("expired k d z {}", T0 + 1000),
        ];
        reader.expect(&changes.each_ref().map(String::as_str));
        reader.expect_nothing();
        assert_eq!(server.feed("feed").len(), changes.len());
    }
}

#[test]
fn keys_members_and_values_are_bytes() {
    let server = frozen().start();
    let (reader, word) = (Reader::open(&server), &b"a\r\n\0\xff%s"[..]);
    reader.client.run_bytes(&[b"EXPSET.WATCH", word, reader.name.as_bytes()]);
    assert_eq!(reader.next().items()[1].bytes(), word);
    server.run_bytes(&[b"EXPSET.ADD", word, word, b"9", b"VALUE", word]);
    assert!(reader.next().items()[1..4].iter().all(|part| part.bytes() == word));
}

#[test]
fn no_expiry_comes_for_a_member_that_the_snapshot_left_out() {
    let server = frozen().timer_off().start();
    server.ok("EXPSET.MADD k gone 1 back 1 soon 2 late 9");
    let (early, reader) = (Reader::open(&server), Reader::open(&server));
    early.watch("k", "back nil gone nil soon nil late nil");
    server.set_clock(1000);
    reader.watch("k", "soon nil late nil");
    server.check("EXPSET.ADD k back 9\nCONFIG SET expset.active-expire yes\nZSCORE k gone ~> nil");
    server.set_clock(2000);
    reader.expect(&["joined k back", "expired k soon"]);
    early.expect(&["expired k back", "joined k back", "expired k gone", "expired k soon"]);
}

#[test]
fn a_change_of_window_or_a_step_back_of_the_clock_gives_a_new_snapshot() {
    let server = frozen().timer_off().start();
    server.ok("EXPSET.TOUCH k old 60");
    server.set_clock(30_000);
    let reader = Reader::open(&server);
    reader.watch("k", "old nil");
    server.ok("EXPSET.TOUCH k new 10");
    reader.expect(&["snapshot k [new nil]"]);
    server.await_heartbeats();
    server.set_clock(5000);
    reader.expect(&["snapshot k [old nil new nil]"]);
}

#[test]
fn a_set_that_expires_whole_is_told_member_by_member() {
    let server = frozen().start();
    server.fill("k", 3000, T0 + 1000);
    let reader = Reader::open(&server);
    reader.check("EXPSET.WATCH k @");
    assert_eq!(reader.next().items()[2].items().len(), 6000);
    server.set_clock(1000);
    (0..3000).for_each(|_| reader.expect(&["expired k"]));
    server.check("EXISTS k ~> 0\nEXPSET.TOUCH k again 9");
    reader.expect(&["joined k again"]);
}

#[test]
fn a_watched_member_does_not_wait_for_the_heartbeat() {
    let server = Setup::default().config("hz 10\ndynamic-hz no").start();
    let reader = Reader::open(&server);
    reader.watch("k", "");
    let cycles = || server.stat("key_visits");
    // Left to the heartbeat, they would all go in one or two visits.
    harness::eventually("members to expire one by one", || {
        server.load((1..=10).map(|n| format!("EXPSET.ADD k m{n} {}", f64::from(n) * 0.008)));
        let visits = cycles();
        (0..20).for_each(|_| _ = reader.next());
        cycles() - visits >= 6
    });
}

#[test]
fn watching_again_is_one_watch_and_unwatching_drops_what_is_unread() {
    let server = frozen().start();
    let reader = Reader::open(&server);
    reader.watch("k", "");
    reader.watch("other", "");
    server.ok("EXPSET.ADD k a 9");
    reader.check("EXPSET.WATCH k @\nEXPSET.WATCH k @");
    reader.expect(&["joined k a", "snapshot k [a nil]"]);
    assert_eq!(server.stat("watches"), 2);
    server.check("EXPSET.ADD k b 9\nEXPSET.ADD other c 9\nEXPSET.ADD k d 9");
    reader.check("EXPSET.UNWATCH k @ => 1\nEXPSET.UNWATCH k @ => 0\nEXPSET.UNWATCH never @ => 0");
    server.ok("EXPSET.ADD k e 9");
    reader.expect(&["joined other c"]);
    reader.expect_nothing();
    reader.check("EXPSET.UNWATCH other @ => 1");
    assert_eq!((server.stat("watches"), server.stat("inbox_bytes")), (0, 1024));
}

#[test]
fn a_watch_stays_in_the_inboxs_database() {
    let server = frozen().start();
    let reader = Reader::after(&server, "SELECT 3\nEXPSET.ADD k a 9");
    reader.check("EXPSET.WATCH k @\nSELECT 4\nEXPSET.WATCH j @ => -NOINBOX");
    reader.expect(&["snapshot k [a nil]"]);
    reader.check("DBSIZE => 0");
    server.check("EXPSET.ADD k elsewhere 9\nFLUSHDB\nSELECT 3\nEXPSET.ADD k b 9");
    reader.expect(&["joined k b"]);
}

#[test]
fn it_writes_nothing_and_works_in_a_pause_and_at_maxmemory() {
    let (primary, _replica) = frozen().aof().config("repl-ping-replica-period 9999").start_pair();
    primary.ok("EXPSET.ADD k a 9");
    let written =
        || ["master_repl_offset", "rdb_changes_since_last_save"].map(|name| primary.info(name));
    let before = written();
    for hardship in ["CONFIG SET maxmemory 1", "CLIENT PAUSE 9999999 WRITE"] {
        primary.ok(hardship);
        let reader = Reader::open(&primary);
        reader.watch("k", "a nil");
        reader.check("EXPSET.RECEIVE @ WAIT 0.01 => []\nEXPSET.UNWATCH k @ => 1");
    }
    assert_eq!(written(), before);
}

#[test]
fn many_readers_with_io_threads_each_get_every_change_in_order() {
    let server = Setup::default().config("io-threads 2").config("io-threads-do-reads yes").start();
    server.run("CONFIG SET events-per-io-thread 0");
    server.run("CONFIG SET io-threads-always-active yes");
    let readers = [(); 8].map(|()| Reader::open(&server));
    readers.iter().for_each(|reader| reader.watch("k", ""));
    std::thread::scope(|scope| {
        for reader in readers {
            scope.spawn(move || (0..500).for_each(|n| reader.expect(&[&format!("joined k m{n}")])));
        }
        (0..500).for_each(|n| _ = server.ok(&format!("EXPSET.ADD k m{n} 999")));
    });
}
