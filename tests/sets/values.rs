//! A member's value: written, read, kept, and gone with its member.

use harness::{Setup, T0};

#[test]
fn every_adding_command_stores_a_value_and_replies_as_without_it() {
    Setup::frozen().start().check(
        "EXPSET.ADD k a 10 VALUE one => 1
         EXPSET.ADDAT k b 1893456020 value two NX => 1
         EXPSET.PADDAT k c 1893456030000 MAXCARD 3 VALUE three => 1
         EXPSET.ADD k d inf => 1
         EXPSET.TOUCH w a 10 VALUE NX => 1
         EXPSET.MGET k a b c d nobody a => [one two three nil nil one]
         EXPSET.GET w a => NX
         EXPSET.ADD k a 10 VALUE changed => 0
         EXPSET.GET k a => changed
         EXPSET.ADD k a 10 XX VALUE again => 1
         EXPSET.ADD k e 5 VALUE five MAXCARD 4 TRIM GET => a
         EXPSET.MGET k a e => [nil five]
         EXPSET.GET missing a => nil
         EXPSET.MGET missing a b => [nil nil]",
    );
}

#[test]
fn a_write_without_a_value_keeps_it_and_a_refused_one_stores_none() {
    Setup::frozen().start().check(
        r#"EXPSET.ADD k a 10 VALUE kept
           EXPSET.ADD k a 20
           EXPSET.MADD k a 30
           EXPSET.ADD k a 40 NX VALUE no => 0
           EXPSET.ADD k a 10 GT VALUE no => 0
           EXPSET.ADD k a 40 LT VALUE no => 0
           EXPSET.ADD k b 10 XX VALUE no => 0
           EXPSET.ADD k c 10 MAXCARD 1 VALUE no => 0
           EXPSET.ADDAT k d 1.5e9 VALUE no => 0
           ZCARD k => 3
           EXPSET.MADD k b 1 c 1 d 1
           EXPSET.MGET k a b c d => [kept nil nil nil]
           EXPSET.ADD k a 10 VALUE ''
           EXPSET.GET k a => ""
           EXPSET.TOUCH w a 10 VALUE kept
           EXPSET.TOUCH w a 20
           EXPSET.TOUCH w late 20 AT 1.5e9 VALUE no => 0
           EXPSET.MEMBERS w WITHVALUES => [a kept]
           EXPSET.ADD never a 10 XX VALUE no => 0
           EXISTS never => 0"#,
    );
}

#[test]
fn update_changes_only_a_live_members_value() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.MADD k a 1 b 9
         EXPSET.TOUCH w a 9
         EXPSET.UPDATE k a first => 1
         EXPSET.UPDATE k a first => 1
         EXPSET.UPDATE k nobody x => 0
         EXPSET.UPDATE missing a x => 0
         EXISTS missing => 0",
    );
    server.set_clock(999);
    server.check(
        "EXPSET.UPDATE k a second => 1
         EXPSET.UPDATE w a seen => 1
         EXPSET.MEMBERS k WITHPTTL WITHVALUES => [a 1 second b 8001 nil]
         EXPSET.MEMBERS w WITHPTTL WITHVALUES => [a 8001 seen]",
    );
    server.set_clock(1000);
    server.check("EXPSET.GET k a => nil\nEXPSET.UPDATE k a third => 0\nEXPSET.MEMBERS k => [b]");
}

#[test]
fn listings_are_flat_in_resp2_and_have_one_array_a_member_in_resp3() {
    let server = Setup::frozen().start();
    server.check(&format!(
        r#"EXPSET.ADD k a 1 VALUE x
           EXPSET.ADD k b inf
           EXPSET.ADD one a 1 VALUE x
           COPY k copy
           EXPSET.MEMBERS k WITHVALUES => [a x b nil]
           EXPSET.MEMBERS k WITHVALUES WITHPTIME => [a {due} x b -1 nil]
           EXPSET.MEMBERS k REV LIMIT 1 1 WITHVALUES => [a x]
           EXPSET.SCAN k 0 WITHVALUES MATCH a => ["0" [a x]]
           EXPSET.RANDMEMBER one -2 WITHVALUES => [a x a x]
           EXPSET.POP copy 2 WITHVALUES => [a x b nil]
           EXPSET.POP copy 2 WITHVALUES => []
           HELLO 3
           EXPSET.MEMBERS k WITHVALUES => [[a x] [b nil]]
           EXPSET.MEMBERS k WITHPTTL WITHVALUES => [[a 1000 x] [b -1 nil]]
           EXPSET.MEMBERS missing WITHVALUES => []
           EXPSET.MGET k a b => [x nil]
           EXPSET.SCAN k 0 MATCH b WITHVALUES => ["0" [[b nil]]]
           EXPSET.RANDMEMBER one 2 WITHVALUES => [[a x]]
           EXPSET.POP one 1 => ~[a]
           EXPSET.POP k 2 WITHVALUES => [[a x] [b nil]]"#,
        due = T0 + 1000
    ));
}

#[test]
fn a_member_that_joins_again_starts_with_no_value_evicted_or_not() {
    for setup in [Setup::frozen(), Setup::frozen().timer_off()] {
        let server = setup.start();
        server.check(
            "EXPSET.ADD k stays 99
             EXPSET.ADD k a 1 VALUE old
             EXPSET.ADD k b 1 VALUE old
             EXPSET.ADD k c 1 VALUE old
             EXPSET.ADD alone a 1 VALUE old
             EXPSET.ADD other-kind a 1 VALUE old
             EXPSET.TOUCH w a 1 VALUE old",
        );
        server.set_clock(1000);
        server.check(
            "EXPSET.ADD k a 1 => 1
             EXPSET.MADD k b 1 => 1
             EXPSET.ADD k c 1 HOLDER h => 1
             EXPSET.MGET k a b c => [nil nil nil]
             EXPSET.ADD alone a 1 => 1
             EXPSET.GET alone a => nil
             EXPSET.TOUCH other-kind a 1 => 1
             EXPSET.GET other-kind a => nil
             EXPSET.TOUCH w a 60 => 1
             EXPSET.GET w a => nil",
        );
    }
}

#[test]
fn stream_entries_end_with_the_value_if_there_is_one() {
    let server = Setup::frozen().rules("k STREAM left").start();
    server.check(
        "EXPSET.ADD k a 0.5 VALUE x
         EXPSET.ADD k b 1 MAXCARD 1 TRIM VALUE ''
         EXPSET.ADD k c 1",
    );
    server.set_clock(1000);
    server.check("XLEN left ~> 3");
    let entries = server.ok("XRANGE left - +").items();
    let tails: Vec<_> =
        entries.iter().map(|entry| entry.items()[1].texts()[6..].join(",")).collect();
    assert_eq!(tails, ["reason,trimmed,value,x", "reason,expired,value,", "reason,expired"]);
}

#[test]
fn a_changed_value_breaks_watch_and_the_same_one_does_not() {
    let server = Setup::frozen().start();
    let watcher = server.connect();
    server.ok("EXPSET.ADD k a 9 VALUE x HOLDER h");
    for (write, outcome) in [
        ("EXPSET.UPDATE k a x", "[]"),
        ("EXPSET.ADD k a 9 VALUE x HOLDER h", "[]"),
        ("EXPSET.RELEASE k a nobody", "[]"),
        ("EXPSET.UPDATE k a y", "nil"),
        ("EXPSET.ADD k a 1 HOLDER sooner", "nil"),
        ("EXPSET.RELEASE k a sooner", "nil"),
    ] {
        watcher.ok("WATCH k");
        server.ok(write);
        watcher.ok("MULTI");
        assert_eq!(watcher.run("EXEC").to_string(), outcome, "{write}");
    }
}

#[test]
fn without_memory_values_can_be_read_and_holders_released() {
    Setup::frozen().start().check(
        "EXPSET.ADD k a 9 VALUE x HOLDER one
         EXPSET.ADD k a 9 HOLDER two
         CONFIG SET maxmemory 1
         EXPSET.UPDATE k a y => -OOM
         EXPSET.GET k a => x
         EXPSET.RELEASE k a one => 1
         EXPSET.RELEASE k a two => 0
         DBSIZE => 0",
    );
}
