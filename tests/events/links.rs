//! `LINK`: a member that leaves its set leaves native keys too. Also the names that rules make from keys.

use harness::{Setup, T0};

use crate::native::headers::with_plain_replica;

#[test]
fn a_member_leaves_every_type_of_linked_key_by_every_path() {
    let (deadlines, window) = ("EXPSET.MADD k:1 a 1 b 9", "EXPSET.TOUCH k:1 a 1\nZADD k:1 inf b");
    let timer = "CONFIG SET expset.active-expire yes\nZSCORE k:1 a ~> nil";
    let cases = [
        (deadlines, 0, "EXPSET.REM k:1 a a nobody"),
        (deadlines, 0, "EXPSET.POP k:1"),
        (deadlines, 0, "EXPSET.RELEASE k:1 a ''"),
        (deadlines, 0, "EXPSET.ADD k:1 c 9 MAXCARD 2 TRIM"),
        (deadlines, 0, "EXPSET.ADDAT k:1 a 1.5e9"),
        (deadlines, 1000, "EXPSET.ADD k:1 a 9"),
        (deadlines, 1000, "EXPSET.MADD k:1 a 9"),
        (deadlines, 1000, "EXPSET.REM k:1 a"),
        (deadlines, 1000, timer),
        (window, 1000, "EXPSET.TOUCH k:1 c 60"),
        (window, 1000, "EXPSET.ALLOW k:1 9 60"),
        ("EXPSET.ADD k:1 a 1", 1000, "EXPSET.TOUCH k:1 c 9"),
        ("EXPSET.ADD k:1 a 1", 1000, timer),
        ("EXPSET.ADD k:1 a 1 VALUE x HOLDER h", 1000, timer),
    ];
    let setup = Setup::frozen().timer_off().rules("k:* LINK h:* LINK s:* link z:* LINK geo");
    with_plain_replica(setup, |server| {
        for (before, time, leave) in cases {
            server.set_clock(0);
            server.check(&format!(
                "CONFIG SET expset.active-expire no
                 FLUSHALL
                 {before}
                 HSET h:1 a 1 b 1 nobody 1
                 SADD s:1 a b
                 ZADD z:1 1 a 2 b
                 GEOADD geo 13 38 a"
            ));
            server.set_clock(time);
            server.check(leave);
            let left = ["HKEYS h:1", "SMEMBERS s:1", "ZRANGE z:1 0 -1", "KEYS geo"];
            let left = left.map(|listing| server.ok(listing).sorted().join(" "));
            assert_eq!(left, ["b nobody", "b", "b", ""], "{leave}");
        }
        assert_eq!(server.stat("link_errors"), 0);
    });
}

#[test]
fn a_member_that_stays_or_goes_natively_keeps_its_linked_entry() {
    let server = Setup::frozen().rules("k LINK data LINK missing").start();
    server.check(
        "EXPSET.MADD k renewed 1 native 1 deleted 9 witness 1
         EXPSET.ADD k held 1 HOLDER lapses
         EXPSET.ADD k held 9 HOLDER stays VALUE x
         EXPSET.ADD k held 9 HOLDER released
         HSET data renewed 1 native 1 deleted 1 held 1 witness 1 never-added 1
         EXPSET.ADD k renewed 9
         EXPSET.RELEASE k held released => 2
         EXPSET.ADDAT k never-added 1.5e9
         ZREM k native",
    );
    server.set_clock(1000);
    server.check("HEXISTS data witness ~> 0\nDEL k\nHLEN data => 5\nKEYS * => [data]");
    assert_eq!(server.stat("link_errors"), 0);
}

#[test]
fn a_mass_expiry_of_an_adopted_pair_empties_both() {
    with_plain_replica(Setup::frozen().rules("expire.* ADOPT s DEADLINE LINK data.*"), |server| {
        let due = T0 / 1000 + 1;
        server
            .load((0..1000).flat_map(|n| {
                [format!("ZADD expire.1 {due} m{n}"), format!("HSET data.1 m{n} x")]
            }));
        server.ok("CONFIG SET expset.slice-us 1000000");
        server.set_clock(1000);
        server.check("EXISTS expire.1 ~> 0\nDBSIZE => 0");
    });
}

#[test]
fn a_linked_key_gets_its_event_its_watch_break_and_its_invalidation() {
    let server = Setup::frozen().rules("k LINK h LINK s LINK z").start();
    server.check("EXPSET.MADD k a 1 b 9\nHSET h a 1 b 1\nSADD s a\nZADD z 1 a 1 b");
    let [subscriber, watcher, cache] = [(); 3].map(|()| server.connect());
    server.ok("CONFIG SET notify-keyspace-events KA");
    subscriber.ok("PSUBSCRIBE __keyspace@0__:[hsz]");
    watcher.ok("WATCH z");
    cache.check("HELLO 3\nCLIENT TRACKING ON\nHGET h a");
    server.set_clock(1000);
    let mut events = [(); 4].map(|()| subscriber.receive().texts()[2..].join(" ").split_off(15));
    events.sort();
    assert_eq!(events, ["h hdel", "s del", "s srem", "z zrem"]);
    watcher.check("MULTI\nEXEC => nil");
    assert_eq!(cache.receive().to_string(), ">invalidate[[h]]");
}

#[test]
fn another_type_or_an_expiring_set_is_left_alone_and_counted() {
    let rules = "k LINK text LINK headed LINK adopted LINK data; adopted ADOPT s DEADLINE";
    let server = Setup::frozen().rules(rules).start();
    server.check(
        "SET text a
         EXPSET.ADD headed a 99 VALUE x
         EXPSET.ADD adopted a 99
         HSET data a 1
         EXPSET.ADD k a 1",
    );
    server.set_clock(1000);
    server.check(
        "EXISTS k data ~> 0
         GET text => a
         EXPSET.GET headed a => x
         EXPSET.CARD adopted => 1",
    );
    assert_eq!(server.stat("link_errors"), 3);
    assert!(server.log().contains("key 'k'"));
}

#[test]
fn a_renamed_native_command_fails_only_its_feature() {
    for renamed in ["HDEL", "SREM", "XINFO", "XSETID", "EXISTS"] {
        let setup = Setup::frozen().rules("k FEED feed LINK h LINK s LINK z");
        let server = setup.config(&format!("rename-command {renamed} other-name")).start();
        let snapshot = server.run("EXPSET.SNAPSHOT k feed");
        assert!(!snapshot.is_error() || renamed.starts_with('X'), "{renamed}: {snapshot}");
        server.run("XGROUP CREATE feed g $ MKSTREAM");
        server.check(
            "EXPSET.MADD k a 1 b 9 => 2
             HSET h a 1 b 1
             SADD s a b
             ZADD z 1 a 1 b
             EXPSET.REM k b => 1",
        );
        server.set_clock(1000);
        server.check("TYPE k ~> none\nTYPE z => none");
        assert_eq!(server.feed("feed"), ["k joined a", "k joined b", "k removed b", "k expired a"]);
        let left = server.ok("HLEN h").int() + server.ok("SCARD s").int();
        assert!(left == 0 || left == 2 && ["HDEL", "SREM"].contains(&renamed), "{renamed}");
        assert_eq!(server.stat("link_errors") > 0, left > 0, "{renamed}");
    }
}

#[test]
fn a_bad_rule_is_refused_whole_with_its_cause() {
    let server = Setup::default().rules("old FEED feed").start();
    for (rule, cause) in [
        ("a:*:* FEED f:*", "exactly one"),
        ("a?:* LINK d:*", "exactly one"),
        ("a[bc]* LINK d:*", "exactly one"),
        ("a LINK d:*", "exactly one"),
        ("a LINK b LINK c LINK d LINK e LINK f", "LINK"),
        ("a LINK a", "itself"),
        ("a:* LINK a:*", "itself"),
        ("a FEED", "missing"),
        ("a LINK", "missing"),
        ("a FEED f FEED g", "twice"),
        ("a FEED f MAXLEN 0", "MAXLEN"),
        ("a IGNORE FEED f", "IGNORE"),
        ("a IGNORE LINK d", "IGNORE"),
    ] {
        let refusal =
            server.run(&format!("CONFIG SET expset.rules 'ok PUBLISH; {rule}'")).to_string();
        let why = refusal.split_once(&format!("rule 2 '{rule}'")).map(|(_, why)| why);
        assert!(why.is_some_and(|why| why.contains(cause)), "{rule}: {refusal}");
    }
    server.check("CONFIG GET expset.rules => [expset.rules old FEED feed]");
}

#[test]
fn bytes_from_a_key_are_never_a_pattern_or_a_placeholder() {
    let server =
        Setup::frozen().rules("k:*:x FEED f:*:* LINK d:*; t:* FEED f:{}:* LINK d:{}").start();
    let mut names: Vec<[Vec<u8>; 3]> = Vec::new();
    for part in [&b""[..], b"*", b"{}", b"{t}", b"?[a]\\", b":x", b"%s\0\xff\r\n"] {
        names.push([
            [b"k:", part, b":x"].concat(),
            [b"f:", part, b":", part].concat(),
            [b"d:", part].concat(),
        ]);
    }
    names.push(["t:{*}{}", "f:{*}:{*}{}", "d:{*}"].map(Into::into));
    for [key, feed, link] in &names {
        let snapshot = server.run_bytes(&[b"EXPSET.SNAPSHOT", key, feed]);
        assert!(!snapshot.is_error(), "{snapshot}");
        server.run_bytes(&[b"EXPSET.ADD", key, b"a", b"9"]);
        server.run_bytes(&[b"SADD", link, b"a"]);
    }
    for (done, [key, feed, link]) in (1..).zip(&names) {
        server.run_bytes(&[b"EXPSET.REM", key, b"a"]);
        assert_eq!(server.run_bytes(&[b"XLEN", feed]).int(), 2);
        assert_eq!(server.run_bytes(&[b"EXISTS", link]).int(), 0);
        assert_eq!(server.ok("DBSIZE").int(), 3 * names.len() as i64 - 2 * done);
    }
}

#[test]
fn a_link_that_turns_out_to_be_the_set_itself_is_left_alone() {
    let server = Setup::frozen().rules("k* LINK k1").start();
    server.check("EXPSET.MADD k1 a 1 b 9\nEXPSET.ADD k2 b 1");
    server.set_clock(1000);
    server.check("EXPSET.ADD k1 a 9 => 1\nEXISTS k2 ~> 0\nEXPSET.MEMBERS k1 => [b a]");
}
