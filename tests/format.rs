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

#[test]
fn format_1() {
    from_each_file(1, assert_format_1_is_whole);
}

#[test]
fn format_2() {
    from_each_file(2, assert_format_2_is_whole);
}
