//! Files in each format, as the version that brought it wrote them, stay readable.
//! The READMEs in `fixtures` say what they hold. Never write them again.

use harness::{Setup, T0};

/// Starts from the format's RDB, and then from its AOF.
fn from_each_file(format: u8, test: fn(Setup)) {
    let folder = format!("{}/tests/fixtures/format-{format}", env!("CARGO_MANIFEST_DIR"));
    test(Setup::frozen().data(format!("{folder}/dump.rdb")));
    test(Setup::frozen().aof().data(format!("{folder}/appendonlydir")));
}

fn assert_format_1_is_whole(setup: Setup) {
    let server = setup.rules("adopted:s ADOPT s DEADLINE; adopted:us ADOPT us WINDOW 60").start();
    server.check(&format!(
        r"EXPSET.MEMBERS deadlines WITHPTTL => [soon 1500 later 3600000 never -1]
          EXPSET.MEMBERS window WITHPTIME => [earlier {} now {T0}]
          EXPSET.PTTL window earlier => 30000
          EXPSET.ALLOW limiter 3 10 => [0 0 10000 10000]
          EXPSET.CARD large => 200
          EXPSET.MEMBERS adopted:s WITHPTTL => [a 2250]
          EXPSET.MEMBERS adopted:us WITHPTTL => [a 60000]",
        T0 - 30_000
    ));
    server.set_clock(3_600_000);
    server.check("KEYS * ~> [deadlines]\nZRANGE deadlines 0 -1 ~> [__expset__ never]");
}

fn assert_format_2_is_whole(setup: Setup) {
    let server = setup.start();
    server.check(
        r#"EXPSET.MEMBERS values WITHPTTL WITHVALUES => ["" 30000 "" changed 60000 second bare 90000 nil \x00\xff -1 \r\n\x00:]
           EXPSET.HOLDERS holders alice WITHPTTL => ["" 10000 laptop 20000]
           EXPSET.HOLDERS holders bob WITHPTTL => [a:b -1]
           EXPSET.HOLDERS both alice WITHPTTL => [phone 30000 laptop 60000]
           EXPSET.GET both alice => busy
           EXPSET.CARD large => 200
           EXPSET.MGET large m1 m200 => ["1" "200"]
           EXPSET.SUM weighted => 1000000000007
           EXPSET.ALLOW weighted 2000000000000 60 WEIGHT 3 => [1 999999999990 0 60000]"#,
    );
    server.set_clock(3_600_000);
    server.check("DBSIZE ~> 2\nZCARD values ~> 3\nZCARD holders ~> 3");
}

fn assert_format_3_is_whole(setup: Setup) {
    let server = setup.start();
    server.check(
        "EXPSET.CARD converted => 5
         EXPSET.SUM converted => 277
         EXPSET.ALLOW converted 1000 60 WEIGHT 400 ID lowered => [1 723 0 60000]
         EXPSET.ALLOW converted 1000 60 WEIGHT 823 => [0 723 30000 60000]
         EXPSET.ALLOW converted 1000 60 WEIGHT 824 => [0 723 60000 60000]
         EXPSET.SETTLE converted refunded 5 => 0
         EXPSET.SETTLE converted lowered 50 => 1
         EXPSET.SUM raised => 1000000000000
         EXPSET.SETTLE raised __expset__ 1 => 1
         EXPSET.SUM raised => 1
         EXPSET.CARD large => 300
         EXPSET.SUM large => 24150
         EXPSET.SUM large WITHIN 10 => 17700
         EXPSET.SETTLE large 2 1002 => 1
         EXPSET.ALLOW large 30000 60 WEIGHT 50 ID 301 => [1 4800 0 60000]
         EXPSET.ALLOW counted 9 60 COST 3 ID r => [1 7 0 60000]
         EXPSET.SETTLE counted r 0 => 1
         EXISTS counted => 0",
    );
    assert_eq!(server.run_bytes(&[b"EXPSET.SETTLE", b"converted", b"\0\xff:", b"21"]).int(), 1);
    server.set_clock(30_000);
    server.check("EXPSET.SUM converted => 78\nEXPSET.SUM large => 17750");
    server.set_clock(60_000);
    server.check("DBSIZE ~> 0");
}

#[test]
fn format_1() {
    from_each_file(1, assert_format_1_is_whole);
}

#[test]
fn format_2() {
    from_each_file(2, assert_format_2_is_whole);
}

#[test]
fn format_3() {
    from_each_file(3, assert_format_3_is_whole);
}
