//! When a set or its feed changes behind expset's back, a reader can tell.

use harness::{Server, Setup, eventually};

use crate::events::feed::take;
use crate::events::feed_readers::{catch_up, converge, reading};
use crate::native::headers::with_plain_replica;

const RULES: &str = "room:* FEED feed:*";

fn await_entries(server: &Server, feed: &str, expected: &[&str], after: &str) {
    eventually(&format!("an entry after {after}"), || server.feed(feed).len() >= expected.len());
    let mut entries = take(server, feed);
    entries.dedup();
    assert_eq!(entries, expected, "{after}");
}

#[test]
fn a_set_that_goes_or_is_replaced_natively_is_a_reset() {
    let changes = [
        "DEL room:1",
        "UNLINK room:1",
        "RENAME room:1 elsewhere",
        "RENAME other room:1",
        "MOVE room:1 1",
        "COPY other room:1 REPLACE",
        "SET room:1 text",
        "MSET room:1 text",
        "SADD plain x\nSUNIONSTORE room:1 plain",
        "ZUNIONSTORE room:1 1 other",
        "ZINTERSTORE room:1 1 missing",
        "ZREMRANGEBYRANK room:1 0 -1",
        "PEXPIRE room:1 -1",
        "SET room:1 text PXAT 1",
        "SET text x\nRENAME text room:1",
        "SET text x\nCOPY text room:1 REPLACE",
        "SET text x\nBITOP NOT room:1 text",
        "RPUSH list 1\nSORT list STORE room:1",
        "GEOADD geo 1 1 x\nGEOSEARCHSTORE room:1 geo FROMMEMBER x BYRADIUS 1 m",
        "ZPOPMIN room:1",
        "ZPOPMAX room:1 9",
        "ZREM room:1 __expset__",
        "DEBUG RELOAD\nDEL room:1",
        "MULTI\nDEL room:1\nEXEC",
        "EVAL \"redis.call('DEL', 'room:1')\" 0",
    ];
    for setup in [Setup::frozen(), Setup::frozen().timer_off()] {
        with_plain_replica(setup.rules(RULES), |server| {
            // A set whose members never expire is in no schedule.
            for member in ["a 999", "a inf", "a inf VALUE x"] {
                let start = || {
                    server.check(&format!(
                        "FLUSHALL
                         EXPSET.ADD other b 999
                         EXPSET.ADD room:1 {member}
                         EXPSET.SNAPSHOT room:1 feed:1"
                    ));
                };
                let await_reset = |change: &str| {
                    await_entries(
                        server,
                        "feed:1",
                        &["room:1 reset"],
                        &format!("{member}, {change}"),
                    );
                };
                for change in changes {
                    start();
                    server.check(change);
                    await_reset(change);
                }
                for source in ["other", "plain"] {
                    start();
                    server.ok("ZADD plain 1 x");
                    let dump = server.ok(&format!("DUMP {source}")).bytes();
                    server.run_bytes(&[b"RESTORE", b"room:1", b"0", &dump, b"REPLACE"]);
                    await_reset(&format!("RESTORE of {source}"));
                }
                start();
                server.ok("PEXPIRE room:1 1");
                server.set_clock(server.now() + 2 - harness::T0);
                await_reset("its TTL");
            }
        });
    }
}

#[test]
fn a_set_that_arrives_is_a_reset_under_both_names_and_in_both_databases() {
    let server = Setup::frozen().rules(RULES).start();
    server.check(
        "EXPSET.ADD room:1 a inf
         EXPSET.SNAPSHOT room:1 feed:1
         EXPSET.SNAPSHOT room:2 feed:2
         EXPSET.SNAPSHOT room:3 feed:3
         RENAME room:1 room:2
         COPY room:2 room:3",
    );
    for n in 1..=3 {
        await_entries(&server, &format!("feed:{n}"), &[&format!("room:{n} reset")], "RENAME, COPY");
    }
    server
        .check("SELECT 1\nEXPSET.SNAPSHOT room:2 feed:2\nEXPSET.SNAPSHOT room:3 feed:3\nSELECT 0");
    server.check("MOVE room:2 1\nCOPY room:3 room:3 DB 1\nSELECT 1");
    for n in 2..=3 {
        await_entries(&server, &format!("feed:{n}"), &[&format!("room:{n} reset")], "MOVE, COPY");
    }
}

#[test]
fn a_rule_that_comes_later_brings_resets_to_an_adopted_set() {
    let server = Setup::frozen().start();
    for change in ["SET k text", "DEL k", "ZREM k a"] {
        server.check(
            "FLUSHALL
             ZADD k inf a
             CONFIG SET expset.rules 'k ADOPT s DEADLINE FEED feed'
             EXPSET.SNAPSHOT k feed",
        );
        server.await_info("expset_scanning", "0");
        server.ok(change);
        await_entries(&server, "feed", &["k reset"], change);
    }
}

#[test]
fn a_set_that_maxmemory_evicts_is_a_reset() {
    let server = Setup::frozen().rules(RULES).start();
    server.check(
        "EXPSET.ADD room:1 a inf
         EXPSET.SNAPSHOT room:1 feed:1
         EXPIRE room:1 999
         CONFIG SET maxmemory-policy volatile-lru maxmemory 1
         EXISTS room:1 ~> 0",
    );
    await_entries(&server, "feed:1", &["room:1 reset"], "maxmemory");
}

#[test]
fn no_entry_that_contradicts_a_view_comes_before_the_reset() {
    let server = Setup::frozen().rules(RULES).start();
    server.ok("EXPSET.MADD room:1 a 9 b 9");
    let mut reader = reading(&server, "room:1", "feed:1");
    for script in [
        "MULTI\nDEL room:1\nEXPSET.ADD room:1 a 9\nEXEC",
        "MULTI\nRENAME room:1 away\nEXPSET.ADD room:1 a 9\nEXEC",
        "EXPSET.ADD other c 9\nMULTI\nRENAME other room:1\nEXPSET.POP room:1\nEXEC",
        "EXPSET.ADD other d 9\nMULTI\nRENAME other room:1\nEXPSET.POP room:1\nEXEC",
        "EXPSET.ADD other e 9\nCOPY other room:1\nEXPSET.POP room:1",
    ] {
        server.check(script);
        assert!(converge(&mut reader, &server, "room:1").contains(&"reset"), "{script}");
    }
    // The key's own TTL, noticed only by the write itself.
    server.check("DEBUG SET-ACTIVE-EXPIRE 0\nEXPSET.ADD room:1 a 9\nPEXPIRE room:1 1");
    server.set_clock(2);
    server.ok("EXPSET.ADD room:1 a 9");
    assert_eq!(converge(&mut reader, &server, "room:1"), ["reset"]);
}

#[test]
fn a_key_ttl_is_a_reset_also_when_the_timer_or_a_scan_is_first_to_find_it_over() {
    for (ttl, look) in [(1, "PING"), (999, "CONFIG SET expset.rules 'room:* FEED feed:* PUBLISH'")]
    {
        let server = Setup::frozen().rules(RULES).start();
        server.check(&format!(
            "DEBUG SET-ACTIVE-EXPIRE 0
             EXPSET.ADD room:1 a {ttl}
             EXPSET.SNAPSHOT room:1 feed:1
             PEXPIRE room:1 500"
        ));
        server.await_info("expset_scanning", "0");
        server.set_clock(1000);
        server.ok(look);
        server.await_info("expset_tracked_keys", "0");
        server.check("EXISTS room:1 => 0");
        await_entries(&server, "feed:1", &["room:1 reset"], look);
    }
}

#[test]
fn a_set_that_ends_by_expsets_own_doing_is_no_reset() {
    let server = Setup::frozen().rules(RULES).start();
    server.check(
        "EXPSET.SNAPSHOT room:1 feed:1
         EXPSET.ADD room:1 a 1 VALUE x
         EXPSET.REM room:1 a
         EXPSET.ADD room:1 a 1
         EXPIRE room:1 99
         PERSIST room:1
         ZREMRANGEBYSCORE room:1 -inf 0
         COPY room:1 copy",
    );
    server.set_clock(1000);
    server.check("EXISTS room:1 ~> 0");
    server.await_heartbeats();
    let events = ["joined a x", "removed a x", "joined a", "expired a"];
    assert_eq!(server.feed("feed:1"), events.map(|event| format!("room:1 {event}")));
}

#[test]
fn a_reader_can_tell_when_its_feed_is_gone_replaced_or_trimmed() {
    let server = Setup::frozen().rules(RULES).start();
    let again = "EXPSET.SNAPSHOT room:1 feed:1\nEXPSET.ADD room:1 later 999";
    let lose = "EXPSET.ADD room:1 missed 999";
    let cases = [
        "FLUSHDB".to_owned(),
        format!("FLUSHDB\n{lose}\n{again}"),
        "SWAPDB 0 1".to_owned(),
        format!("SELECT 1\n{lose}\n{again}\nSELECT 0\nSWAPDB 0 1"),
        format!("PEXPIRE feed:1 -1\n{lose}"),
        format!("PEXPIRE feed:1 -1\n{lose}\n{again}"),
        format!("DEL feed:1\n{lose}\nXGROUP CREATE feed:1 g $ MKSTREAM\nEXPSET.REM room:1 a"),
        format!("{lose}\nXTRIM feed:1 MAXLEN 0"),
        format!("{lose}\n{again}\nXTRIM feed:1 MAXLEN 1"),
    ];
    for change in cases {
        server.check("FLUSHALL\nEXPSET.ADD room:1 a 999");
        let mut reader = reading(&server, "room:1", "feed:1");
        server.set_clock(server.now() + 1 - harness::T0);
        server.check(&change);
        assert_eq!(catch_up(&mut reader, &server), ["check failed"], "{change}");
        assert_eq!(converge(&mut reader, &server, "room:1"), [""; 0]);
    }
}

#[test]
fn maxlen_costs_a_snapshot_only_to_a_reader_that_has_fallen_behind() {
    let server = Setup::frozen().rules("k FEED feed MAXLEN 100").start();
    let [mut prompt, mut slow] = [(); 2].map(|()| reading(&server, "k", "feed"));
    for batch in 0..20 {
        server.load((0..50).map(|n| format!("EXPSET.ADD k m{batch}:{n} 9")));
        assert_eq!(converge(&mut prompt, &server, "k"), [""; 0]);
    }
    assert_eq!(converge(&mut slow, &server, "k"), ["check failed"]);
}

#[test]
fn after_a_change_of_rules_the_old_feed_is_silent_and_a_snapshot_names_the_new_one() {
    Setup::frozen().rules("k FEED old").start().check(
        "EXPSET.SNAPSHOT k old
         CONFIG SET expset.rules 'k FEED new'
         EXPSET.ADD k a 9
         XLEN old => 0
         EXPSET.SNAPSHOT k old => -'new'",
    );
}

#[test]
fn a_reset_is_written_by_the_primary_alone_and_waits_out_a_write_pause() {
    let (primary, replica) = Setup::frozen().rules(RULES).start_pair();
    primary.check(
        "EXPSET.ADD room:1 a inf
         EXPSET.SNAPSHOT room:1 feed:1
         MULTI
         DEL room:1
         CLIENT PAUSE 3600000 WRITE
         EXEC",
    );
    primary.await_heartbeats();
    primary.check("CLIENT UNPAUSE\nXLEN feed:1 ~> 1");
    replica.catch_up_with(&primary);
    replica.check("EXPSET.SNAPSHOT room:1 feed:1 => -READONLY\nREPLICAOF NO ONE");
    replica.await_heartbeats();
    assert_eq!(
        replica.ok("XINFO STREAM feed:1").field("max-deleted-entry-id"),
        primary.ok("XINFO STREAM feed:1").field("max-deleted-entry-id")
    );
    assert_eq!(replica.feed("feed:1"), ["room:1 reset"]);
}

#[test]
fn an_entry_that_could_not_be_written_is_followed_by_a_reset() {
    let server = Setup::frozen().rules("k FEED feed").start();
    let mut reader = reading(&server, "k", "feed");
    server.check(
        "XSETID feed 18446744073709551615-18446744073709551615
         EXPSET.ADD k a 9 => 1",
    );
    assert_eq!(server.stat("events_lost"), 1);
    server.ok(&format!("XSETID feed {}-9", harness::T0));
    server.set_clock(1000);
    await_entries(&server, "feed", &["k reset"], "a full feed");
    assert_eq!(converge(&mut reader, &server, "k"), ["check failed"]);
}

#[test]
fn readers_are_told_of_a_set_that_goes_while_its_header_is_away() {
    let server = Setup::frozen().rules(RULES).start();
    for (then, told) in [
        ("RENAME room:1 away", "1"),
        ("RENAME room:1 room:2", "1"),
        ("RENAME room:1 room:2", "2"),
        ("RENAME room:1 away\nRENAME away room:2", "2"),
        ("MOVE room:1 1", "1"),
        ("DEL room:1", "1"),
        ("ZADD room:1 7 __expset__", "1"),
    ] {
        // There the header is lost, so no set arrives.
        if told == "2" && server.hears_of_arrivals_late() {
            continue;
        }
        let (key, feed) = (format!("room:{told}"), format!("feed:{told}"));
        server.check(&format!("FLUSHALL\nEXPSET.ADD room:1 a 9\nEXPSET.SNAPSHOT {key} {feed}"));
        server.check(&format!("MULTI\nZREMRANGEBYSCORE room:1 -inf 5\n{then}\nEXEC"));
        await_entries(&server, &feed, &[&format!("{key} reset")], then);
    }
}
