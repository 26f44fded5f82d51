//! `ID` and `SETTLE`, on counted and weighted sets.

use harness::{Server, Setup};

use crate::waiting::waiter::{advance, frozen};

/// Runs `test` on an empty server for each kind of set. Its scripts have `AMOUNT` for the option.
fn for_each_kind(setup: Setup, test: impl Fn(&Server, &dyn Fn(&str))) {
    let server = setup.start();
    for option in ["COST", "WEIGHT"] {
        server.ok("FLUSHALL");
        test(&server, &|script| server.check(&script.replace("AMOUNT", option)));
    }
}

/// redis/redis-py#261
#[test]
fn a_resent_call_is_charged_once_and_given_the_room_as_it_now_is() {
    for_each_kind(frozen(), |server, check| {
        check(
            "EXPSET.ALLOW k 1000 60 AMOUNT 400 ID r => [1 600 0 60000]
             EXPSET.ALLOW k 1000 60 AMOUNT 600 => [1 0 0 60000]",
        );
        advance(server, 1000);
        let before = server.digest();
        check(
            "EXPSET.ALLOW k 1000 60 AMOUNT 400 ID r => [1 0 0 59000]
             EXPSET.ALLOW k 2000 60 ID r AMOUNT 7 FORCE => [1 1000 0 59000]
             EXPSET.ALLOW k 1000 60 AMOUNT 400 ID r PEEK => [1 0 0 59000]
             EXPSET.MALLOW 1 k ID r AMOUNT 400 500 60 => [1 0 [[1000 0 59000 59000]]]
             EXPSET.ALLOW k 1000 60 AMOUNT 400 ID R => [0 0 59000 59000]",
        );
        assert_eq!(server.digest(), before);
    });
}

#[test]
fn an_id_is_remembered_only_if_its_call_was_recorded() {
    for_each_kind(frozen(), |_, check| {
        check(
            "EXPSET.ALLOW k 5 60 AMOUNT 4 ID peeked PEEK
             EXPSET.ALLOW k 5 60 AMOUNT 4 ID passed
             EXPSET.ALLOW k 5 60 AMOUNT 4 ID refused => [0 1 60000 60000]
             EXPSET.ALLOW k 5 60 AMOUNT 4 ID forced FORCE => [0 0 60000 60000]
             EXPSET.ALLOW k 5 60 AMOUNT 4 ID forced FORCE => [1 0 0 60000]
             EXPSET.SETTLE k peeked 1 => 0
             EXPSET.SETTLE k refused 1 => 0
             EXPSET.SETTLE k forced 1 => 1
             EXPSET.SUM k => 5",
        );
    });
    frozen().start().check(
        "EXPSET.ALLOW c 5 60 COST 0 ID r
         EXPSET.SETTLE c r 1 => 0
         EXPSET.ALLOW w 5 60 WEIGHT 0 ID r
         EXPSET.SETTLE w r 3 => 1
         EXPSET.SUM w => 3
         KEYS * => [w]",
    );
}

#[test]
fn an_id_lasts_for_the_sets_window_evicted_or_not() {
    for setup in [frozen(), frozen().timer_off()] {
        for_each_kind(setup, |server, check| {
            check("EXPSET.ALLOW k 9 60 AMOUNT 2 ID r\nEXPSET.SETTLE k r 3");
            advance(server, 59_999);
            check("EXPSET.ALLOW k 9 1 AMOUNT 2 ID r => [1 9 0 0]\nEXPSET.ALLOW k 9 60 AMOUNT 1");
            advance(server, 1);
            check(
                "EXPSET.SETTLE k r 9 => 0
                 EXPSET.ALLOW k 9 60 AMOUNT 2 ID r => [1 6 0 60000]
                 CONFIG SET expset.active-expire yes",
            );
            // The old call's eviction must not take the new one's ID with it.
            server.await_heartbeats();
            check(
                "EXPSET.SETTLE k r 5 => 1\nEXPSET.SUM k => 6\nCONFIG SET expset.active-expire no",
            );
        });
    }
}

#[test]
fn a_longer_window_keeps_live_ids_for_longer_and_revives_none() {
    for_each_kind(frozen().timer_off(), |server, check| {
        check("EXPSET.ALLOW k 99 10 AMOUNT 1 ID old\nEXPSET.SETTLE k old 20");
        advance(server, 5000);
        check("EXPSET.ALLOW k 99 10 AMOUNT 2 ID live");
        advance(server, 5000);
        check("EXPSET.ALLOW k 99 60 AMOUNT 3 => [1 94 0 60000]");
        advance(server, 30_000);
        check("EXPSET.SETTLE k old 9 => 0\nEXPSET.SETTLE k live 9 => 1\nEXPSET.SUM k => 12");
    });
}

/// get-convex/rate-limiter#44
#[test]
fn a_settlement_frees_what_was_not_used_and_the_call_keeps_its_time() {
    for_each_kind(frozen(), |server, check| {
        check("EXPSET.ALLOW k 10 60 AMOUNT 10 ID r");
        advance(server, 20_000);
        check(
            "EXPSET.SETTLE k r 4 => 1
             EXPSET.SETTLE k r 4 => 1
             EXPSET.ALLOW k 10 60 AMOUNT 7 => [0 6 40000 40000]
             EXPSET.ALLOW k 10 60 AMOUNT 10 ID r => [1 6 0 40000]
             EXPSET.ALLOW k 10 60 AMOUNT 6 => [1 0 0 60000]
             EXPSET.SETTLE k r 25 => 1
             EXPSET.SUM k => 31
             EXPSET.SUM k WITHIN 20 => 6
             EXPSET.ALLOW k 10 60 AMOUNT 4 => [0 0 40000 60000]
             EXPSET.ALLOW k 10 60 AMOUNT 5 => [0 0 60000 60000]",
        );
        advance(server, 40_000);
        check("EXPSET.SUM k => 6");
    });
}

#[test]
fn a_refund_forgets_the_id_and_a_weighted_call_stays() {
    for_each_kind(frozen(), |_, check| {
        check(
            "EXPSET.ALLOW k 10 60 AMOUNT 10 ID r
             EXPSET.SETTLE k r 0 => 1
             EXPSET.SETTLE k r 0 => 0
             EXPSET.SETTLE k r 5 => 0
             EXPSET.ALLOW k 10 60 AMOUNT 3 ID r => [1 7 0 60000]
             EXPSET.SETTLE k r 2 => 1
             EXPSET.SUM k => 2",
        );
    });
    frozen().start().check(
        "EXPSET.MALLOW 2 c w ID r COST 3 9 60 WEIGHT 3 9 60
         EXPSET.SETTLE c r 0
         EXPSET.SETTLE w r 0
         KEYS * => [w]
         EXPSET.CARD w => 1
         EXPSET.ALLOW w 9 60 WEIGHT 1 PEEK => [1 9 0 60000]",
    );
}

#[test]
fn settling_what_is_not_there_changes_nothing() {
    let server = frozen().start();
    server.check("EXPSET.ALLOW c 9 60\nEXPSET.ALLOW w 9 60 WEIGHT 1\nEXPSET.TOUCH seen r 60");
    let before = server.digest();
    for key in ["c", "w", "seen", "missing"] {
        server.check(&format!("EXPSET.SETTLE {key} r 5 => 0\nEXPSET.SETTLE {key} r 0 => 0"));
    }
    assert_eq!(server.digest(), before);
}

#[test]
fn an_id_in_any_key_makes_the_whole_call_a_repeat() {
    frozen().start().check(
        "EXPSET.ALLOW full 1 60
         EXPSET.ALLOW has 9 60 WEIGHT 2 ID r
         EXPSET.MALLOW 3 new full has ID r COST 1 9 60 COST 1 1 60 WEIGHT 2 9 60 => [1 0 [[0 0 0 0] [1 0 60000 60000] [2 0 60000 60000]]]
         EXISTS new => 0
         EXPSET.SETTLE full r 1 => 0",
    );
}

#[test]
fn the_greatest_amounts_settle_exactly() {
    let server = frozen().start();
    server.check(
        "EXPSET.ALLOW c 9 60 ID r
         EXPSET.SETTLE c r 10001 => -10000
         EXPSET.SETTLE c r 10000 => 1
         EXPSET.CARD c => 10000
         EXPSET.SETTLE c r 1 => 1
         ZCARD c => 2",
    );
    // The corrections add up to more than a double holds exactly.
    let settle_all =
        |amount: i64| server.load((0..9100).map(|n| format!("EXPSET.SETTLE w {n} {amount}")));
    server.load((0..9100).map(|n| format!("EXPSET.ALLOW w 9999 60 WEIGHT 1 ID {n}")));
    settle_all(1_000_000_000_000);
    server.check("EXPSET.SETTLE w 0 1\nEXPSET.SUM w => 9099000000000001");
}

#[test]
fn ids_are_bytes_and_none_is_taken_for_another_or_for_what_is_stored() {
    for_each_kind(frozen(), |server, check| {
        check(
            "EXPSET.ALLOW k 9999 60 AMOUNT 2 ID a\nEXPSET.SETTLE k a 3\nEXPSET.ALLOW k 9999 60 AMOUNT 1",
        );
        let option: &[u8] = if server.ok("EXPSET.CARD k").int() == 2 { b"WEIGHT" } else { b"COST" };
        let stored = server.ok("ZRANGE k 0 -1").items();
        let mut ids = Vec::from_iter(stored.iter().map(harness::Reply::bytes));
        let others: [&[u8]; 12] = [
            b"a:",
            b"a:0",
            b"a:1",
            b"a0",
            b"a1",
            b"a\0",
            b"1:a",
            b"0",
            b"\x1e",
            b"\x1ev1:a",
            b"\r\n",
            &[0xff; 128],
        ];
        ids.extend(others.map(<[u8]>::to_vec));
        ids.sort();
        ids.dedup();
        ids.retain(|id| id != b"a");
        let allow = |id: &[u8]| {
            server.run_bytes(&[b"EXPSET.ALLOW", b"k", b"9999", b"60", option, b"12", b"ID", id])
        };
        let settle = |id: &[u8], amount: &[u8]| {
            server.run_bytes(&[b"EXPSET.SETTLE", b"k", id, amount]).int()
        };
        for (n, id) in (1..).zip(&ids) {
            assert_eq!(settle(id, b"5"), 0, "{}", id.escape_ascii());
            assert_eq!(
                [allow(id), allow(id)].map(|reply| reply.items()[1].int()),
                [9995 - 12 * n; 2]
            );
        }
        assert!(ids.iter().all(|id| settle(id, b"0") == 1));
        check("EXPSET.SUM k => 4\nEXPSET.SETTLE k a 0 => 1\nEXPSET.SUM k => 1");
    });
}

#[test]
fn a_counted_set_stays_in_format_1_and_may_be_adopted() {
    frozen().rules("adopted ADOPT us WINDOW 60").start().check(
        r#"EXPSET.MALLOW 2 k adopted ID r COST 2 9 60 COST 2 9 60
           EXPSET.SETTLE k r 3 => 1
           EXPSET.SETTLE adopted r 3 => 1
           ZSCORE k __expset__ => "-1000000000060000"
           ZCOUNT k 1893456000000 1893456000000 => 3
           ZCARD k => 4
           ZCOUNT adopted 1893456000000000 1893456000000000 => 3
           ZCARD adopted => 3"#,
    );
}

#[test]
fn after_a_small_step_back_calls_are_still_repeats_and_settle_exactly() {
    for_each_kind(frozen(), |server, check| {
        check("EXPSET.ALLOW k 10 60 AMOUNT 4 ID before");
        advance(server, -5);
        check(
            "EXPSET.ALLOW k 10 60 AMOUNT 4 ID before
             EXPSET.ALLOW k 10 60 AMOUNT 4 ID after
             EXPSET.SETTLE k before 1 => 1
             EXPSET.SETTLE k after 2 => 1
             EXPSET.SUM k => 3",
        );
        advance(server, 60_005);
        check("EXPSET.SUM k => 0\nDBSIZE ~> 0");
    });
}

#[test]
fn a_clock_that_was_an_hour_ahead_costs_one_window_or_that_calls_own_amount() {
    for_each_kind(frozen(), |server, check| {
        advance(server, 3_600_000);
        check("EXPSET.ALLOW k 10 60 AMOUNT 3 ID ahead\nEXPSET.SETTLE k ahead 2");
        advance(server, -3_600_000);
        for round in 0..3 {
            check(&format!(
                "EXPSET.ALLOW k 10 60 AMOUNT 5 ID r{round}
                 EXPSET.SETTLE k r{round} 8 => 1"
            ));
            let sum = server.ok("EXPSET.SUM k").int();
            assert!(sum == 8 || sum == 10, "{sum} in round {round}");
            advance(server, 60_000);
        }
        advance(server, 3_600_000);
        check("DBSIZE ~> 0");
    });
}
