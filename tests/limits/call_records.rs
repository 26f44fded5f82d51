//! Format 3: a weighted set with IDs. Its records are never shown, and go with their calls.

use fastrand::Rng;
use harness::Server;

use crate::native::headers::with_plain_replica;
use crate::waiting::waiter::{advance, frozen};

/// The calls `r0`, `r1`... each reserve 10 and are settled at 3.
fn spend(server: &Server, calls: std::ops::Range<usize>) {
    server.load(calls.flat_map(|n| {
        [format!("EXPSET.ALLOW k 1e9 60 WEIGHT 10 ID r{n}"), format!("EXPSET.SETTLE k r{n} 3")]
    }));
}

fn header(server: &Server) -> f64 {
    server.ok("ZSCORE k __expset__").text().parse().unwrap()
}

#[test]
fn a_weighted_set_is_converted_in_place_by_its_first_recorded_id() {
    let server = frozen().start();
    server.load((0..300).map(|_| "EXPSET.ALLOW k 1000 60 WEIGHT 2".into()));
    let (format_2, calls) = (server.digest(), server.ok("EXPSET.MEMBERS k").texts());
    server.check(
        "EXPSET.ALLOW k 1000 60 WEIGHT 1 ID r PEEK
         EXPSET.ALLOW k 1000 60 WEIGHT 401 ID r => [0 400 60000 60000]
         EXPSET.SETTLE k r 1 => 0",
    );
    assert_eq!(server.digest(), format_2);
    server.set_clock(10_000);
    server.check(
        "EXPSET.ALLOW k 1000 60 WEIGHT 400 ID r => [1 0 0 60000]
         EXPSET.SETTLE k r 100 => 1
         EXPSET.ALLOW k 1000 60 WEIGHT 300 => [1 0 0 60000]
         EXPSET.ALLOW k 1000 60 WEIGHT 600 => [0 0 50000 60000]
         EXPSET.ALLOW k 1000 60 WEIGHT 601 => [0 0 60000 60000]
         DBSIZE => 1",
    );
    assert_eq!(server.ok("EXPSET.MEMBERS k LIMIT 0 300").texts(), calls);
    // Version 0.2.0 takes a score for a header only within this range.
    assert!(!(-1.505e15..=-1e15).contains(&header(&server)), "{}", header(&server));
}

#[test]
fn no_read_shows_or_counts_a_record() {
    let server = frozen().start();
    spend(&server, 0..40);
    assert!(server.ok("ZCARD k").int() > 41);
    let calls = server.ok("EXPSET.MEMBERS k").sorted();
    assert_eq!(calls.len(), 40);
    for listing in
        ["MEMBERS k REV", "RANDMEMBER k 999", "UNION 1 k", "INTER 2 k k", "DIFF 2 k missing"]
    {
        assert_eq!(server.ok(&format!("EXPSET.{listing}")).sorted(), calls, "{listing}");
    }
    assert_eq!(server.ok("EXPSET.SCAN k 0 COUNT 9999").items()[1].sorted(), calls);
    assert!(server.ok("EXPSET.RANDMEMBER k -999").texts().iter().all(|name| calls.contains(name)));
    for name in server.ok("ZRANGE k 0 -1").items().iter().map(harness::Reply::bytes) {
        let is_call = calls.iter().any(|call| call.as_bytes() == name);
        assert_eq!(server.run_bytes(&[b"EXPSET.ISMEMBER", b"k", &name]).int() == 1, is_call);
    }
    let info = server.ok("EXPSET.INFO k");
    assert_eq!(["live", "expired", "persistent"].map(|name| info.field(name).int()), [40, 0, 0]);
    assert!(
        server.ok("EXPSET.MEMBERS k WITHVALUES").items().chunks(2).all(|row| row[1].matches("nil"))
    );
    server.check(
        "EXPSET.CARD k => 40
         EXPSET.CARD k WITHIN 1 => 40
         EXPSET.INTERCARD 1 k => 40
         EXPSET.SUM k => 120
         EXPSET.POP k => -is a weighted set
         EXPSET.ALLOW k 9 60 ID r => -is a weighted set
         EXPSET.TOUCH k a 60 VALUE v => -is a weighted set",
    );
}

#[test]
fn feeds_and_streams_tell_only_of_calls() {
    let server = frozen().rules("k FEED feed STREAM left").start();
    server.ok("EXPSET.SNAPSHOT k feed");
    spend(&server, 0..40);
    server.ok("EXPSET.SETTLE k r7 0");
    let calls = server.ok("EXPSET.MEMBERS k").texts();
    assert_eq!(server.ok("EXPSET.SNAPSHOT k feed").items()[1].texts(), calls);
    server.set_clock(60_000);
    server.check("EXISTS k ~> 0\nXLEN left => 40");
    let entries = |event| calls.iter().map(move |call| format!("k {event} {call}"));
    assert_eq!(server.feed("feed"), Vec::from_iter(entries("joined").chain(entries("expired"))));
    assert_eq!(server.stat("expired_members"), 40);
}

#[test]
fn records_go_with_their_calls_while_the_set_lives_on() {
    for rules in ["", "k STREAM left"] {
        with_plain_replica(frozen().rules(rules), |server| {
            for round in 0..6 {
                spend(server, round * 300..(round + 1) * 300);
                server.ok(&format!("EXPSET.SETTLE k r{} 0", round * 300));
                advance(server, 30_000);
            }
            server.ok("EXPSET.ALLOW k 1e9 60 WEIGHT 7");
            advance(server, 30_000);
            // The header and the call, and at most a node for each level of the tree above it.
            harness::eventually("the records to go", || server.ok("ZCARD k").int() <= 6);
            server.check("EXPSET.SUM k => 7");
            advance(server, 30_000);
            server.check("EXISTS k ~> 0");
        });
    }
}

#[test]
fn a_set_whose_calls_have_aged_out_starts_afresh_as_any_kind() {
    let server = frozen().timer_off().start();
    for (reuse, entries) in
        [("ALLOW k 9 60 WEIGHT 1", 2), ("ALLOW k 9 60", 2), ("ACQUIRE k m 9 h", 3)]
    {
        server.ok("DEL k");
        spend(&server, 0..40);
        advance(&server, 60_000);
        server.check(&format!("EXPSET.{reuse}\nEXPSET.SUM k => 1\nZCARD k => {entries}"));
    }
}

#[test]
fn nothing_depends_on_the_modules_memory() {
    let mut server = frozen().aof().start();
    spend(&server, 0..300);
    server.restart();
    let moves = ["", "DEBUG RELOAD", "COPY k copy\nRENAME copy k", "MOVE k 1\nSWAPDB 0 1"];
    for (n, between) in moves.iter().enumerate() {
        server.check(&format!(
            "{between}
             EXPSET.ALLOW k 1000 60 WEIGHT 10 ID r299 => [1 {} 0 60000]
             EXPSET.SETTLE k r{n} 4 => 1",
            100 - n
        ));
    }
    server.set_clock(60_000);
    server.check("DBSIZE ~> 0");
}

#[test]
fn a_range_removal_keeps_the_header_and_a_store_takes_no_record() {
    with_plain_replica(frozen(), |server| {
        spend(server, 0..40);
        let (before, calls) = (header(server), server.ok("EXPSET.MEMBERS k").sorted());
        server.check("ZREMRANGEBYSCORE k -inf 0\nEXPSET.SUM k => 120");
        assert_eq!(header(server), before);
        for store in ["ZUNIONSTORE out 1 k", "ZRANGESTORE out k 0 -1", "ZUNIONSTORE out 2 k k"] {
            server.ok(store);
            assert_eq!(server.ok("ZRANGE out 0 -1").sorted(), calls, "{store}");
        }
        server.check("ZREMRANGEBYSCORE k 1e12 3e12\nEXPSET.SUM k => 0\nEXPSET.SETTLE k r1 9 => 0");
        advance(server, 60_000);
        server.check("KEYS * ~> [out]");
    });
}

#[test]
fn native_edits_cause_no_panic_and_no_negative_sum() {
    let (server, mut random) = (frozen().start(), Rng::with_seed(1));
    for _ in 0..30 {
        for n in 0..40 {
            advance(&server, 100);
            spend(&server, n..n + 1);
        }
        for _ in 0..15 {
            let stored = server.ok("ZRANGE k 1 -1 WITHSCORES").items();
            let mut entry = || {
                let at = random.usize(..stored.len() / 2) * 2;
                (stored[at].bytes(), stored[at + 1].bytes())
            };
            let ((name, _), (_, score)) = (entry(), entry());
            match random.u8(..3) {
                0 => server.run_bytes(&[b"ZREM", b"k", &name]),
                1 => server.run_bytes(&[b"ZADD", b"k", &score, &name]),
                _ => {
                    server.run_bytes(&[b"ZADD", b"k", &score, &name[..random.usize(..name.len())]])
                }
            };
            let (id, amount) = (random.u8(..45), random.u8(..20));
            server.ok(&format!("EXPSET.SETTLE k r{id} {amount}"));
            let reply =
                server.ok(&format!("EXPSET.ALLOW k 90 60 30 1 WEIGHT {amount} ID r{id}")).items();
            assert!((0..=30).contains(&reply[1].int()) && reply[2].int() >= -1, "{reply:?}");
            assert!(server.ok("EXPSET.SUM k").int() >= 0);
        }
        advance(&server, 60_000);
        server.check("EXPSET.SUM k => 0\nDEL k");
    }
}

#[test]
fn a_log_that_starts_again_inherits_no_correction() {
    let next = "EXPSET.ALLOW k 1000 60 WEIGHT 1000 ID next";
    // A member that is no call keeps the key alive after its calls have gone.
    let server = frozen().start();
    spend(&server, 0..3);
    server.ok("ZADD k inf note");
    advance(&server, 60_000);
    server.check(&format!("ZCOUNT k 0 1e14 ~> 0\n{next}\nEXPSET.SUM k => 1000"));

    // An old clean-up job takes the calls, and the next one comes before the sweep.
    with_plain_replica(frozen().rules("k PUBLISH"), |server| {
        spend(server, 0..300);
        server.check(&format!("MULTI\nZREMRANGEBYSCORE k 0 1e14\n{next}\nEXEC"));
        server.check("EXPSET.SUM k => 1000\nZCARD k => 3");
    });
}

#[test]
fn an_expired_call_cannot_be_removed_from_under_the_next_one() {
    let server = frozen().rules("k PUBLISH").timer_off().start();
    spend(&server, 0..300);
    let newest = server.ok("EXPSET.MEMBERS k").texts().pop().unwrap();
    advance(&server, 60_000);
    server.check(&format!(
        "EXPSET.REM k {newest} => 0
         EXPSET.ALLOW k 1000 60 WEIGHT 1000
         EXPSET.SUM k => 1000"
    ));
}

#[test]
fn a_settlement_takes_the_newer_of_two_calls_that_a_step_backwards_has_left_with_one_id() {
    let server = frozen().timer_off().start();
    server.ok("EXPSET.ALLOW k 1000 60 WEIGHT 100 ID twice");
    server.set_clock(30_000);
    server.ok("EXPSET.ALLOW k 1000 60 WEIGHT 0");
    server.set_clock(60_000);
    server.ok("EXPSET.ALLOW k 1000 60 WEIGHT 500 ID twice");
    server.set_clock(59_995);
    server.check("EXPSET.SETTLE k twice 7 => 1");
    server.set_clock(60_000);
    server.check("EXPSET.SUM k => 7");
}
