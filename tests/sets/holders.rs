//! One member, kept alive from several places.

use harness::{Setup, T0};

#[test]
fn a_member_lasts_as_long_as_its_latest_holder() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.ADD k a 30 HOLDER phone => 1
         EXPSET.ADDAT k a 1893456010 HOLDER tab => 0
         EXPSET.PADDAT k a 1893456020000 holder desk => 0
         EXPSET.MEMBERS k WITHPTTL => [a 30000]
         EXPSET.ADD k a 5 HOLDER phone => 0
         EXPSET.TTL k a => 20
         EXPSET.ADD k a inf HOLDER pin
         EXPSET.TTL k a => -1
         EXPSET.RELEASE k a pin => 3
         EXPSET.TTL k a => 20",
    );
    server.set_clock(10_000);
    server.check(
        "EXPSET.HOLDERS k a => [desk]
         EXPSET.RELEASE k a tab => -1
         EXPSET.RELEASE k a desk => 0
         EXISTS k => 0
         EXPSET.RELEASE k a desk => -1
         EXPSET.HOLDERS k a => []",
    );
}

#[test]
fn holders_are_listed_due_soonest_first_and_then_by_bytes() {
    Setup::frozen().start().check(&format!(
        "EXPSET.ADD k a inf HOLDER a
         EXPSET.ADD k a 1 HOLDER c
         EXPSET.ADD k a 1 HOLDER b
         EXPSET.ADDAT k a 1e10 HOLDER far
         EXPSET.HOLDERS k a => [b c far a]
         EXPSET.RELEASE k a far
         EXPSET.HOLDERS k a WITHPTTL => [b 1000 c 1000 a -1]
         EXPSET.TOUCH w a 60 HOLDER h
         EXPSET.HOLDERS w a WITHPTIME => [h {T0}]
         HELLO 3
         EXPSET.HOLDERS k a => [b c a]
         EXPSET.HOLDERS w a withpttl => [[h 60000]]"
    ));
}

#[test]
fn a_write_without_a_holder_uses_the_unnamed_one() {
    Setup::frozen().rules("adopted ADOPT s DEADLINE").start().check(
        r#"EXPSET.ADD k a 10 HOLDER ''
           ZCARD k => 2
           EXPSET.HOLDERS k a WITHPTTL => ["" 10000]
           EXPSET.RELEASE k a tab => -1
           EXPSET.ADD k a 20 HOLDER tab => 0
           EXPSET.MADD k a 30 => 0
           EXPSET.HOLDERS k a WITHPTTL => [tab 20000 "" 30000]
           EXPSET.RELEASE k a '' => 1
           EXPSET.ADD k a 5 XX => 0
           EXPSET.ADD k a 5
           EXPSET.RELEASE k a tab => 1
           EXPSET.MEMBERS k WITHPTTL => [a 5000]
           ZCARD k => 2
           EXPSET.RELEASE k a '' => 0
           EXPSET.ADD adopted a 5
           EXPSET.HOLDERS adopted a => [""]
           EXPSET.RELEASE adopted a '' => 0
           DBSIZE => 0"#,
    );
}

#[test]
fn a_worker_that_has_lost_its_lease_can_neither_renew_nor_release_it() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.ADD jobs j 30 NX HOLDER w1 => 1
         EXPSET.ADD jobs j 30 NX HOLDER w2 => 0
         EXPSET.ADD jobs j 30 NX HOLDER w1 => 0
         EXPSET.ADD jobs j 40 XX HOLDER w1 => 1",
    );
    server.set_clock(40_000);
    server.check(
        "EXPSET.ADD jobs j 30 NX HOLDER w2 => 1
         EXPSET.ADD jobs j 99 XX HOLDER w1 => 0
         EXPSET.RELEASE jobs j w1 => -1
         EXPSET.HOLDERS jobs j WITHPTTL => [w2 30000]",
    );
}

#[test]
fn gt_and_lt_compare_with_this_holder_and_pass_for_a_new_one() {
    Setup::frozen().start().check(
        "EXPSET.ADD k a 50 HOLDER long
         EXPSET.ADD k a 10 GT HOLDER short => 1
         EXPSET.ADD k a 20 GT HOLDER short => 1
         EXPSET.ADD k a 30 LT HOLDER short => 0
         EXPSET.ADD k a 90 LT HOLDER new => 1
         EXPSET.ADD k a 90 GT XX HOLDER unknown => 0
         EXPSET.ADD k a 60 MAXCARD 1 HOLDER more => 1
         EXPSET.HOLDERS k a WITHPTTL => [short 20000 long 50000 more 60000 new 90000]",
    );
}

#[test]
fn a_holders_expiry_announces_nothing_and_its_record_goes_at_the_next_write() {
    let server = Setup::frozen().rules("k STREAM left").start();
    server.check(
        "EXPSET.ADD k a 1 HOLDER lapses
         EXPSET.ADD k a 9 HOLDER ended
         EXPSET.ADD k a 5 HOLDER last VALUE kept",
    );
    server.set_clock(1000);
    server.check(
        "EXPSET.ADDAT k a 1.5e9 XX HOLDER ended VALUE no => 0
         EXPSET.MEMBERS k WITHPTTL WITHVALUES => [a 4000 kept]
         ZCARD k => 4
         EXISTS left => 0",
    );
    // The member is now due sooner than it was scheduled.
    server.set_clock(5000);
    server.check("EXISTS k ~> 0");
    assert_eq!(server.events("left"), [format!("k a {} expired", T0 + 5000)]);
}

#[test]
fn releasing_the_latest_holder_brings_eviction_forward() {
    let server = Setup::frozen().start();
    server.check(
        "EXPSET.ADD k a inf HOLDER pin
         EXPSET.ADD k a 1 HOLDER short
         EXPSET.RELEASE k a pin => 1",
    );
    server.set_clock(2000);
    server.check("EXISTS k ~> 0");
}

#[test]
fn a_change_of_window_discards_holders_for_good_and_revives_none() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.TOUCH w a 10 HOLDER old AT 1893455991
         EXPSET.TOUCH w a 10 HOLDER mid AT 1893455995
         EXPSET.TOUCH w a 10 HOLDER new
         EXPSET.TOUCH w a 10 HOLDER new AT 1893455992
         EXPSET.TOUCH w a 10 HOLDER outside AT 1893455990 MAXCARD 9 => 0
         COPY w by-allow",
    );
    server.set_clock(1000);
    server.check(
        "EXPSET.TOUCH w b 60
         EXPSET.HOLDERS w a WITHPTTL => [mid 54000 new 59000]
         EXPSET.TOUCH w b 2
         EXPSET.TOUCH w b 60
         EXPSET.HOLDERS w a => [new]
         EXPSET.ALLOW by-allow 5 60 => [1 3 0 60000]
         EXPSET.HOLDERS by-allow a => [mid new]",
    );
}

#[test]
fn only_live_holders_count_against_the_limit() {
    let server = Setup::frozen().start();
    server.load((1..1000).map(|n| format!("EXPSET.ADD k a 9 HOLDER h{n}")));
    server.ok("EXPSET.ADD k a 1");
    let before = server.digest();
    server.check(
        "EXPSET.ADD k a 9 HOLDER one-more VALUE x => -holders
         EXPSET.ADD k a 9 XX HOLDER one-more => 0
         EXPSET.ADD k a 9 XX HOLDER h1 => 1",
    );
    assert_eq!(server.digest(), before);
    server.set_clock(1000);
    server.ok("EXPSET.ADD k a 9 HOLDER one-more");
    let before = server.digest();
    server.check("EXPSET.MADD k b 1 a 1 => -holders");
    assert_eq!(server.digest(), before);
    server.check("EXPSET.RELEASE k a h1 => 999\nEXPSET.REM k a => 1\nDBSIZE => 0");
}
