//! The feed's entries, and `SNAPSHOT`.

use harness::{Client, Setup, T0};

/// Empties the feed, and returns what it held.
pub fn take(server: &Client, feed: &str) -> Vec<String> {
    let entries = server.feed(feed);
    server.ok(&format!("XTRIM {feed} MAXLEN 0"));
    entries
}

#[test]
fn each_change_is_one_entry_and_nothing_else_is() {
    let server = Setup::frozen().timer_off().rules("k FEED feed").start();
    server.ok("EXPSET.SNAPSHOT k feed");
    let cases: &[(i64, &str, &[&str])] = &[
        (0, "ADD k a 1 VALUE x", &["k joined a x"]),
        (0, "ADD k a 2", &[]),
        (0, "ADD k a 1 VALUE x", &[]),
        (0, "UPDATE k a x", &[]),
        (0, "ADD k a 1 NX VALUE no", &[]),
        (0, "ADD k a 1 VALUE y", &["k updated a y"]),
        (0, "ADD k a 9 HOLDER tab", &[]),
        (0, "RELEASE k a tab", &[]),
        (0, "MADD k b 1 c 9 b 1 a 1", &["k joined b", "k joined c"]),
        (0, "UPDATE k b ''", &["k updated b "]),
        (0, "ADDAT k d 1.5e9", &[]),
        (1000, "ADD k a 5", &["k expired a y", "k joined a"]),
        (1000, "REM k b b c nobody", &["k expired b ", "k removed c"]),
        (1000, "ADD k d 9 VALUE z MAXCARD 1 TRIM", &["k trimmed a", "k joined d z"]),
        (1000, "RELEASE k d ''", &["k removed d z"]),
        (1000, "TOUCH k e 9 VALUE v", &["k joined e v"]),
        (2000, "TOUCH k e 1", &["k expired e v", "k joined e"]),
        (2000, "POP k", &["k removed e"]),
        (2000, "ADD k g 9", &["k joined g"]),
        (2000, "ADDAT k g 1.5e9 VALUE no", &["k expired g"]),
    ];
    for (time, command, entries) in cases {
        server.set_clock(*time);
        server.ok(&format!("EXPSET.{command}"));
        assert_eq!(take(&server, "feed"), *entries, "{command}");
    }
    server.check("EXPSET.ALLOW k 5 9 COST 2\nXLEN feed => 2");
    assert_eq!(server.stat("feed_entries"), 20);
}

#[test]
fn an_entry_has_its_fields_in_order_and_wakes_a_blocked_reader() {
    let server = Setup::frozen().rules("k FEED feed").start();
    server.ok("EXPSET.SNAPSHOT k feed");
    let reader = server.connect();
    let read_during = |change: &dyn Fn()| {
        reader.send("XREAD BLOCK 0 STREAMS feed $");
        server.await_info("blocked_clients", "1");
        change();
        reader.receive().items()[0].items()[1].items()[0].items()[1].texts().join(" ")
    };
    assert_eq!(
        read_during(&|| _ = server.ok("EXPSET.ADD k a 1 VALUE x")),
        format!("key k event joined at {T0} member a value x")
    );
    assert_eq!(
        read_during(&|| server.set_clock(1500)),
        format!("key k event expired at {} member a value x", T0 + 1000)
    );
    server.ok("EXPSET.ADD k a 9");
    assert_eq!(
        read_during(&|| _ = server.ok("DEL k")),
        format!("key k event reset at {}", T0 + 1500)
    );
}

#[test]
fn only_a_reader_creates_the_feed_and_until_then_nothing_is_lost() {
    let server = Setup::frozen().rules("room:* FEED feed:*").start();
    server.check(
        "EXPSET.MADD room:1 a 1 b 1\nEXPSET.REM room:1 b\nEXPSET.ADD room:2 a 9\nDEL room:2",
    );
    server.set_clock(1000);
    server.check("DBSIZE ~> 0");
    assert_eq!(
        ["events_lost", "feed_entries", "eviction_errors"].map(|name| server.stat(name)),
        [0; 3]
    );
    server.check(
        "XGROUP CREATE feed:1 readers $ MKSTREAM
         EXPIRE feed:1 60
         EXPSET.ADD room:1 a 1
         EXPSET.SNAPSHOT room:1 feed:1
         TTL feed:1 => 60",
    );
    assert_eq!(server.feed("feed:1"), ["room:1 joined a"]);
}

#[test]
fn a_snapshot_lists_the_set_as_the_feed_has_told_it() {
    let server = Setup::frozen().timer_off().rules("k FEED feed").start();
    let born = server.ok("EXPSET.SNAPSHOT k feed").items();
    assert_eq!(born[1].to_string(), "[]");
    let info = server.ok("XINFO STREAM feed");
    assert_eq!(["length", "entries-added", "groups"].map(|name| info.field(name).int()), [0; 3]);
    assert!(
        born[0] == info.field("last-generated-id") && born[0] == info.field("max-deleted-entry-id")
    );
    server.check("EXISTS k => 0\nEXPSET.ADD k b inf\nEXPSET.ADD k a 1 VALUE x");
    server.set_clock(1000);
    let id = server.ok("XINFO STREAM feed").field("last-generated-id");
    server.check(&format!(
        "EXPSET.MEMBERS k => [b]
         EXPSET.SNAPSHOT k feed => [{id} [a b]]
         EXPSET.SNAPSHOT k feed withvalues => [{id} [a x b nil]]
         XTRIM feed MAXLEN 0
         HELLO 3
         EXPSET.SNAPSHOT k feed WITHVALUES => [{id} [[a x] [b nil]]]
         HELLO 2
         CONFIG SET expset.active-expire yes
         XLEN feed ~> 1"
    ));
    assert_eq!(server.feed("feed"), ["k expired a x"]);
}

#[test]
fn a_refused_snapshot_names_the_cause_and_creates_nothing() {
    let server = Setup::frozen().rules("room:* FEED feed:*").start();
    server.check("SET room:text x\nZADD room:plain 1 a\nSET feed:taken x");
    let before = server.digest();
    server.check(
        "EXPSET.SNAPSHOT room:1 feed:2 => -feed:1
         EXPSET.SNAPSHOT other feed:1 => -FEED
         EXPSET.SNAPSHOT room:1 feed:1 WITHSCORES => -at 'WITHSCORES'
         EXPSET.SNAPSHOT room:1 => -wrong number of arguments
         EXPSET.SNAPSHOT room:text feed:text => -WRONGTYPE
         EXPSET.SNAPSHOT room:plain feed:plain => -WRONGTYPE
         EXPSET.SNAPSHOT room:taken feed:taken => -WRONGTYPE
         COMMAND GETKEYS EXPSET.SNAPSHOT room:1 feed:1 WITHVALUES => [room:1 feed:1]",
    );
    assert_eq!(server.digest(), before);
}

#[test]
fn a_feed_stands_beside_a_stream_and_is_trimmed_to_its_own_length() {
    let server = Setup::frozen().rules("k FEED feed MAXLEN 150 PUBLISH STREAM left").start();
    server.ok("EXPSET.SNAPSHOT k feed");
    server.load((0..500).map(|n| format!("EXPSET.ADD k m{n} 1")));
    server.check("EXPSET.POP k\nEXISTS left => 0\nCONFIG SET expset.slice-us 1000000");
    server.set_clock(1000);
    server.check("EXISTS k ~> 0\nXLEN left => 499");
    assert!((150..400).contains(&server.ok("XLEN feed").int()));
    assert_eq!(["feed_entries", "events_published"].map(|name| server.stat(name)), [1000, 499]);
}

#[test]
fn maxlen_defaults_to_100_000() {
    let server = Setup::default().rules("k FEED feed").start();
    server.ok("EXPSET.SNAPSHOT k feed");
    server.fill("k", 101_000, 1_500_000_000_000);
    server.check("EXISTS k ~> 0");
    assert!((100_000..100_200).contains(&server.ok("XLEN feed").int()));
}

#[test]
fn a_writers_acl_and_maxmemory_stop_neither_the_feed_nor_a_link() {
    let server = Setup::frozen().rules("k FEED feed LINK data").start();
    server.check(
        r#"EXPSET.MADD k a 9 b 9
           SADD data a b
           EXPSET.SNAPSHOT k feed
           ACL SETUSER writer on nopass ~k +@all -xadd -srem
           AUTH writer any
           EXPSET.SNAPSHOT k feed => -NOPERM
           CONFIG SET maxmemory 1
           EXPSET.REM k a => 1
           EVAL "return redis.call('EXPSET.POP', 'k')" 0 => b
           AUTH default any
           EXISTS data => 0"#,
    );
    assert_eq!(server.feed("feed"), ["k removed a", "k removed b"]);
}

#[test]
fn a_feed_of_another_type_holds_nothing_up() {
    let server = Setup::frozen().rules("k FEED feed").start();
    server.check("SET feed text\nEXPSET.ADD k a 1 => 1");
    server.set_clock(1000);
    server.check("EXISTS k ~> 0\nGET feed => text");
    assert_eq!(["events_lost", "feed_entries"].map(|name| server.stat(name)), [2, 0]);
}

#[test]
fn an_adopted_set_feeds_its_expiries_but_not_its_native_writes() {
    let server = Setup::frozen().rules("k ADOPT ms DEADLINE FEED feed").start();
    server.check(&format!(
        "ZADD k {due} a {due} b
         EXPSET.SNAPSHOT k feed
         ZREM k b
         EXPSET.ADD k c 9",
        due = T0 + 1000
    ));
    server.set_clock(1000);
    server.check("ZCARD k ~> 1");
    assert_eq!(server.feed("feed"), ["k joined c", "k expired a"]);
}

#[test]
fn an_aof_cut_inside_a_write_has_neither_the_change_nor_its_entry() {
    let mut server = Setup::frozen().aof().rules("k FEED feed LINK data").start();
    server.check(
        "EXPSET.SNAPSHOT k feed
         EXPSET.ADD k a 9 VALUE x
         HSET data a 1",
    );
    let before = server.digest();
    server.ok("EXPSET.ADD k b 9 VALUE y MAXCARD 1 TRIM");
    server.kill();
    let aof = server.path("appendonlydir/appendonly.aof.1.incr.aof");
    let file = std::fs::File::options().write(true).open(aof).unwrap();
    file.set_len(file.metadata().unwrap().len() - 1).unwrap();
    server.restart();
    assert_eq!(server.digest(), before);
}
