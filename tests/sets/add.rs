//! Adding to and removing from deadline sets.

use harness::{Server, Setup, T0};

#[test]
fn members_expire_at_their_own_deadlines() {
    let server = Setup::frozen().start();
    server.check(&format!(
        "EXPSET.ADD s foo 10 => 1
         EXPSET.ADD s bar 20 => 1
         EXPSET.ADD s bar 20 => 0
         EXPSET.PEXPIRETIME s foo => {}",
        T0 + 10_000
    ));
    server.set_clock(9_999);
    server.check(
        "EXPSET.PTTL s foo => 1
         EXPSET.TTL s foo => 0
         EXPSET.TTL s bar => 10
         EXPSET.MISMEMBER s foo nobody bar => [1 0 1]",
    );
    server.set_clock(10_000);
    server.check(
        "EXPSET.MEMBERS s => [bar]
         EXPSET.CARD s => 1
         EXPSET.ISMEMBER s foo => 0
         EXPSET.PTTL s foo => -2
         ZSCORE s foo ~> nil",
    );
    server.set_clock(20_000);
    server.check("EXISTS s ~> 0");
}

#[test]
fn the_data_is_a_sorted_set_in_format_1() {
    Setup::frozen().start().check(&format!(
        r#"EXPSET.MADD s a 1.5 b inf a 2.5 => 2
           ZRANGE s 0 -1 WITHSCORES => [__expset__ "-1000000000000000" a "{}" b inf]
           EXPSET.TOUCH w a 60 => 1
           ZRANGE w 0 -1 WITHSCORES => [__expset__ "-1000000000060000" a "{T0}"]"#,
        T0 + 2500
    ));
}

#[test]
fn the_header_is_never_shown_counted_or_removed() {
    Server::start().check(
        r#"EXPSET.ADD s a inf
           EXPSET.ISMEMBER s __expset__ => 0
           EXPSET.TTL s __expset__ => -2
           EXPSET.REM s __expset__ => 0
           EXPSET.SCAN s 0 => ["0" [a]]
           EXPSET.RANDMEMBER s -3 => [a a a]
           EXPSET.UNION 1 s => [a]
           EXPSET.ADD s __expset__ 10 => -reserved
           EXPSET.MADD s b 10 __expset__ 10 => -reserved
           EXPSET.POP s 5 => [a]
           EXISTS s => 0"#,
    );
}

#[test]
fn a_condition_makes_the_reply_say_whether_the_write_was_accepted() {
    Setup::frozen().start().check(
        "EXPSET.ADD s a 10 XX => 0
         EXISTS s => 0
         EXPSET.ADD s a 10 NX => 1
         EXPSET.ADD s a 99 NX => 0
         EXPSET.ADD s a 10 XX => 1
         EXPSET.ADD s a 10 GT => 0
         EXPSET.ADD s a 11 gt xx => 1
         EXPSET.ADD s a 12 LT => 0
         EXPSET.ADD s a inf GT => 1
         EXPSET.ADD s a Infinity GT => 0
         EXPSET.TTL s a => -1
         EXPSET.ADD s a 5 LT => 1
         EXPSET.ADD s b 5 LT => 1
         EXPSET.MEMBERS s WITHPTTL => [a 5000 b 5000]",
    );
}

#[test]
fn a_past_time_expires_a_live_member_if_the_options_allow() {
    Setup::frozen().start().check(&format!(
        "EXPSET.ADDAT s a 1.8934560105E9 => 1
         EXPSET.PTTL s a => 10500
         EXPSET.PADDAT s b {T0} => 0
         EXPSET.PADDAT s a {T0} GT => 0
         EXPSET.MEMBERS s => [a]
         EXPSET.PADDAT s a {T0} XX => 0
         EXISTS s => 0"
    ));
}

#[test]
fn maxcard_is_a_semaphore() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.ADD s a 1 MAXCARD 2 => 1
         EXPSET.ADD s b 9 MAXCARD 2 => 1
         EXPSET.ADD s c 9 MAXCARD 2 => 0
         EXPSET.ADD s b 9 MAXCARD 1 => 1",
    );
    server.set_clock(1000);
    server.check(
        "EXPSET.ADD s c 9 MAXCARD 2 => 1
         EXPSET.ADD s a 9 MAXCARD 2 => 0",
    );
}

#[test]
fn trim_displaces_exactly_one_other_member() {
    Setup::frozen().start().check(
        "EXPSET.MADD s a 30 b 20 c inf
         EXPSET.ADD s d 1 MAXCARD 2 TRIM GET => b
         EXPSET.MEMBERS s => [d a c]
         EXPSET.ADD s d 2 MAXCARD 2 TRIM => 0
         EXPSET.ADD s e 3 get trim maxcard 9 => nil
         EXPSET.ADD s f 4 MAXCARD 4 TRIM => 1
         EXPSET.MEMBERS s => [e f a c]",
    );
}

#[test]
fn removal_counts_and_returns_only_live_members() {
    let server = Setup::frozen().timer_off().start();
    server.ok("EXPSET.MADD s stale 1 old 1 a 2 b 3 c 4 d inf");
    server.set_clock(1000);
    server.check(
        "EXPSET.REM s stale b b nobody => 1
         EXPSET.POP s 0 => []
         EXPSET.POP s => a
         EXPSET.POP s 9 => [c d]
         EXPSET.POP s => nil
         EXPSET.POP s 1 => []
         EXPSET.REM missing a => 0",
    );
}

#[test]
fn the_keys_own_ttl_stays_until_no_member_is_live() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.ADD s a 1
         EXPIRE s 100
         EXPSET.ADD s b 1 MAXCARD 1 TRIM
         TTL s => 100",
    );
    server.set_clock(1000);
    server.check(
        "EXPSET.CARD s WITHIN 5 => 0
         EXPSET.TOUCH s c 60 => 1
         TTL s => -1
         ZRANGE s 0 -1 => [__expset__ c]",
    );
}

#[test]
fn keys_and_members_are_any_bytes() {
    let server = Setup::frozen().rules("* STREAM left").start();
    let long = vec![b'x'; 1 << 20];
    let names: [&[u8]; 5] = [b"", b"\0\xff\r\n", b"%s%n", b"12345", &long];
    for name in names {
        assert_eq!(server.run_bytes(&[b"EXPSET.ADD", name, name, b"1"]).int(), 1);
        assert_eq!(server.run_bytes(&[b"EXPSET.MEMBERS", name]).items()[0].bytes(), name);
        assert_eq!(server.run_bytes(&[b"EXPSET.RANDMEMBER", name]).bytes(), name);
    }
    server.set_clock(1000);
    server.check("KEYS * ~> [left]");
    let entries = server.ok("XRANGE left - +").items();
    let announced: Vec<_> =
        entries.iter().map(|entry| entry.items()[1].field("member").bytes()).collect();
    assert!(
        announced.len() == names.len()
            && names.iter().all(|name| announced.contains(&name.to_vec()))
    );
}
