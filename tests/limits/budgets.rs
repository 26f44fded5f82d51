//! `MALLOW` without waiting: several keys, all or none.

use crate::waiting::waiter::frozen;

#[test]
fn the_reply_has_each_limits_use_and_times_in_the_order_given() {
    let server = frozen().timer_off().start();
    let call = "EXPSET.MALLOW 2 calls tokens COST 1 2 10 5 60 WEIGHT 40 100 30";
    server.check(&format!(
        "{call} => [1 0 [[1 0 10000 10000] [1 0 60000 60000] [40 0 30000 30000]]]"
    ));
    server.set_clock(4000);
    server.check(&format!(
        "{call} => [1 0 [[2 0 6000 10000] [2 0 56000 60000] [80 0 26000 30000]]]
         {call} => [0 26000 [[2 6000 6000 10000] [2 0 56000 60000] [80 26000 26000 30000]]]"
    ));
    server.set_clock(29_999);
    server.check(&format!("{call} => [0 1 [[0 0 0 0] [2 0 30001 34001] [80 1 1 4001]]]"));
    server.set_clock(30_000);
    server.check(&format!(
        "HELLO 3\n{call} => [1 0 [[1 0 10000 10000] [3 0 30000 60000] [80 0 4000 30000]]]"
    ));
}

/// unkeyed/unkey#1995
#[test]
fn a_call_that_one_key_refuses_is_charged_to_none() {
    let server = frozen().start();
    for _ in 0..5 {
        server.ok("EXPSET.MALLOW 2 user org COST 1 10 60 COST 1 1 60");
    }
    server.check(
        "EXPSET.SUM user => 1
         EXPSET.SUM org => 1
         EXPSET.MALLOW 2 new org ID r WEIGHT 1 10 60 COST 1 1 60 => [0 60000 [[0 0 0 0] [1 60000 60000 60000]]]
         EXISTS new => 0",
    );
}

#[test]
fn it_uses_the_sets_that_allow_uses() {
    let server = frozen().rules("adopted ADOPT us WINDOW 60").start();
    server.ok("EXPSET.ALLOW w 10 60 WEIGHT 4");
    let by_allow = server.digest();
    server.check("DEL w\nEXPSET.MALLOW 1 w WEIGHT 4 10 60");
    assert_eq!(server.digest(), by_allow);
    server.check(
        r#"EXPSET.ALLOW c 5 60 COST 2
           ZADD adopted 1893455999000000 native
           EXPSET.MALLOW 3 w c adopted WEIGHT 3 10 60 COST 2 5 60 COST 1 5 10 => [1 0 [[7 0 60000 60000] [4 0 60000 60000] [2 0 9000 10000]]]
           EXPSET.ALLOW w 10 60 WEIGHT 3 => [1 0 0 60000]
           EXPSET.ALLOW c 5 60 => [1 0 0 60000]
           ZSCORE c __expset__ => "-1000000000060000"
           ZSCORE adopted __expset__ => nil"#,
    );
}

#[test]
fn a_refusal_lengthens_every_window_and_peek_lengthens_none() {
    let server = frozen().start();
    let windows =
        || ["a", "b"].map(|key| server.ok(&format!("EXPSET.INFO {key}")).field("window_ms").int());
    server.ok("EXPSET.MALLOW 2 a b COST 1 9 10 WEIGHT 1 1 10");
    let before = server.digest();
    server.check(
        "EXPSET.MALLOW 2 a b PEEK COST 1 9 60 WEIGHT 1 2 99 => [1 0 [[1 0 10000 10000] [1 0 10000 10000]]]
         EXPSET.MALLOW 1 missing ID r PEEK WEIGHT 1 9 60 => [1 0 [[0 0 0 0]]]",
    );
    assert_eq!(server.digest(), before);
    server.check("EXPSET.MALLOW 2 a b COST 1 9 60 WEIGHT 1 1 99 => [0 99000 [[1 0 60000 60000] [1 99000 99000 99000]]]");
    assert_eq!(windows(), [60_000, 99_000]);
}

#[test]
fn force_records_a_refused_call_in_every_key() {
    frozen().start().check(
        "EXPSET.MALLOW 2 a b FORCE COST 1 9 60 WEIGHT 8 10 60 => [1 0 [[1 0 60000 60000] [8 0 60000 60000]]]
         EXPSET.MALLOW 2 a b FORCE COST 1 9 60 WEIGHT 8 10 60 => [0 60000 [[2 0 60000 60000] [16 60000 60000 60000]]]
         EXPSET.MALLOW 1 b FORCE WEIGHT 11 10 60 => [0 -1 [[27 -1 60000 60000]]]",
    );
}

#[test]
fn a_call_that_could_never_pass_is_refused_without_waiting() {
    frozen().start().check(
        "EXPSET.MALLOW 1 a COST 1 0 60 => [0 -1 [[0 -1 0 0]]]
         EXPSET.MALLOW 1 a WAIT inf WEIGHT 1 0 60 => [0 -1 [[0 -1 0 0]]]
         EXPSET.MALLOW 2 a b WAIT inf COST 1 5 60 WEIGHT 11 99 1 10 60 => [0 -1 [[0 0 0 0] [0 0 0 0] [0 -1 0 0]]]
         DBSIZE => 0",
    );
}

#[test]
fn an_amount_of_0_is_as_it_is_for_allow() {
    frozen().start().check(
        "EXPSET.MALLOW 2 c w COST 0 5 60 WEIGHT 0 5 60 => [1 0 [[0 0 0 0] [0 0 60000 60000]]]
         KEYS * => [w]
         EXPSET.CARD w => 1",
    );
}

#[test]
fn an_error_in_any_key_changes_no_key() {
    let server =
        frozen().timer_off().rules("adopted ADOPT ms WINDOW 60; stale STREAM left").start();
    server.check(
        "EXPSET.ALLOW stale 9 1
         EXPSET.ALLOW short 9 10 WEIGHT 1
         EXPSET.ALLOW counted 9 60
         EXPSET.ALLOW weighted 9 60 WEIGHT 1
         EXPSET.ADD deadlines a 60
         SET text x
         ZADD plain 1 a",
    );
    server.set_clock(1000);
    let before = server.digest();
    for (key, clause, error) in [
        ("text", "COST 1 9 60", "WRONGTYPE"),
        ("plain", "COST 1 9 60", "WRONGTYPE"),
        ("deadlines", "COST 1 9 60", "deadline set"),
        ("counted", "WEIGHT 1 9 60", "not a weighted set"),
        ("weighted", "COST 1 9 60", "is a weighted set"),
        ("adopted", "WEIGHT 1 9 60", "adopted"),
        ("adopted", "COST 1 9 61", "fixes its window"),
        ("short", "WEIGHT 1 9 60", "twice"),
    ] {
        // The keys before it would be created, started afresh, and lengthened and converted.
        for mode in ["", "FORCE", "PEEK", "WAIT inf"] {
            server.check(&format!(
                "EXPSET.MALLOW 4 new stale short {key} ID r {mode} COST 1 9 60 WEIGHT 1 9 60 WEIGHT 1 9 60 {clause} => -{error}"
            ));
        }
    }
    assert_eq!(server.digest(), before);
}

#[test]
fn it_takes_32_keys_and_64_limits() {
    let server = frozen().start();
    let call = |keys: usize, extra: &str| {
        let names: String = (0..keys).map(|n| format!("k{n} ")).collect();
        let limits = if keys > 32 { "9 1" } else { "9 1 9 60" };
        server.run(&format!(
            "EXPSET.MALLOW {keys} {names} {} {extra}",
            format!("COST 1 {limits} ").repeat(keys)
        ))
    };
    assert!(call(33, "").matches("-32") && call(32, "9 99").matches("-64"));
    server.check("DBSIZE => 0");
    assert_eq!(call(32, "").items()[2].items().len(), 64);
    server.check("DBSIZE => 32");
}

#[test]
fn keys_and_ids_may_look_like_options() {
    frozen().start().check(
        "expset.mallow 2.0 COST ID id WEIGHT ' wait ' 1e1 cost 1.0 5 6e1 Weight ' 2 ' 5 60 => [1 0 [[1 0 60000 60000] [2 0 60000 60000]]]
         EXPSET.SETTLE COST WEIGHT 3.0 => 1
         EXPSET.SETTLE ID weight 3 => 0
         EXPSET.SUM COST => 3",
    );
}
