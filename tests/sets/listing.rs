//! `MEMBERS`, `SCAN`, `RANDMEMBER` and `INFO`.

use std::collections::{BTreeMap, BTreeSet};

use harness::{Setup, T0};

#[test]
fn members_come_due_soonest_first_and_then_persistent_from_high_to_low() {
    for encoding in ["zset-max-listpack-entries 128", "zset-max-listpack-entries 0"] {
        let server = Setup::frozen().timer_off().config(encoding).start();
        server.check(
            "EXPSET.MADD s stale 1 b 5 a 5 c 4 y inf x inf
             ZADD s 1e16 huge 7 q 7 p 7 r 0 z1 -0 z2 0 z3 -1e15 A -1e15 tie -inf low2 -inf low1",
        );
        server.set_clock(1000);
        let order = "c a b x y huge p q r z1 z2 z3 A tie low1 low2".split(' ');
        let (forwards, backwards): (Vec<_>, Vec<_>) =
            (order.clone().collect(), order.rev().collect());
        for (option, all) in [("", forwards), ("REV", backwards)] {
            for offset in 0..all.len() + 2 {
                for count in 0..all.len() + 2 {
                    let command = format!("EXPSET.MEMBERS s {option} LIMIT {offset} {count}");
                    let page: Vec<_> = all.iter().copied().skip(offset).take(count).collect();
                    assert_eq!(server.ok(&command).texts(), page, "{command}");
                }
            }
        }
    }
}

#[test]
fn a_long_list_is_the_same_from_either_end() {
    let server = Setup::frozen().timer_off().start();
    server.fill("s", 12_000, T0 + 1);
    server.ok(&format!("ZADD s {T0} stale +inf never -1 low"));
    let mut all = server.ok(&format!("ZRANGEBYSCORE s ({T0} +inf")).texts();
    assert_eq!(server.ok("EXPSET.MEMBERS s LIMIT 0 11000").texts(), all[..11_000]);
    assert_eq!(server.ok("EXPSET.MEMBERS s LIMIT 1 11000").texts(), all[1..11_001]);
    assert_eq!(server.ok("EXPSET.MEMBERS s").texts(), [&all[..], &["low".into()]].concat());
    all.reverse();
    assert_eq!(server.ok("EXPSET.MEMBERS s REV LIMIT 1 -1").texts(), all);
    assert_eq!(server.ok("EXPSET.MEMBERS s REV LIMIT 2 11000").texts(), all[1..11_001]);
}

#[test]
fn limit_and_the_with_options() {
    let server = Setup::frozen().start();
    server.check(&format!(
        "EXPSET.MADD s a 1 b 2 c inf
         EXPSET.MEMBERS s LIMIT 1 -1 => [b c]
         EXPSET.MEMBERS s LIMIT -1 5 => []
         EXPSET.MEMBERS s LIMIT 9223372036854775807 9223372036854775807 => []
         EXPSET.MEMBERS s withpttl rev => [c -1 b 2000 a 1000]
         EXPSET.MEMBERS s WITHPTIME LIMIT 1 2 => [b {} c -1]
         EXPSET.MEMBERS missing => []",
        T0 + 2000
    ));
}

#[test]
fn resp3_shapes() {
    Setup::frozen().start().check(
        "HELLO 3
         EXPSET.MADD s a 1 b inf
         EXPSET.MEMBERS s => [a b]
         EXPSET.MEMBERS s WITHPTTL => [[a 1000] [b -1]]
         EXPSET.ISMEMBER s a => 1
         EXPSET.INFO s => {source header kind deadline unit ms window_ms 0 live 2 expired 0 persistent 1 next_expiry_ms 1000}
         EXPSET.INFO missing => nil
         EXPSET.POP s 1 => ~[a]
         EXPSET.POP missing 1 => ~[]",
    );
}

#[test]
fn a_scan_finds_every_member_that_stays_live() {
    let server = Setup::frozen().timer_off().start();
    server.load((0..3000).map(|n| format!("EXPSET.ADD s m{n} {}", 1 + n % 2)));
    server.set_clock(1000);
    let (mut cursor, mut seen) = ("0".to_owned(), BTreeSet::new());
    for step in 0.. {
        let reply = server.ok(&format!("EXPSET.SCAN s {cursor} MATCH m* COUNT 50")).items();
        cursor = reply[0].text();
        seen.extend(reply[1].texts());
        server.ok(&format!("EXPSET.ADD s other{step} 10"));
        if step == 10 {
            server.check("CONFIG SET expset.active-expire yes");
        } else if cursor == "0" {
            break;
        }
    }
    assert_eq!(seen, (1..3000).step_by(2).map(|n| format!("m{n}")).collect());
    server.check(r#"EXPSET.SCAN missing 0 => ["0" []]"#);
}

#[test]
fn random_members_are_uniform_over_the_live_ones() {
    let server = Setup::frozen().timer_off().start();
    server.fill("s", 2000, T0);
    server.load((0..18).map(|n| format!("ZADD s {} live{n}", T0 + 1 + n)));
    server.ok("ZADD s +inf high -1 low");
    let one_at_a_time = server.pipeline((0..4000).map(|_| "EXPSET.RANDMEMBER s".into()));
    let in_pairs = server.pipeline((0..2000).map(|_| "EXPSET.RANDMEMBER s 2".into()));
    assert!(in_pairs.iter().all(|pair| pair.texts()[0] != pair.texts()[1]));
    for draws in [
        one_at_a_time.iter().map(|reply| reply.text()).collect(),
        in_pairs.iter().flat_map(|pair| pair.texts()).collect(),
        server.ok("EXPSET.RANDMEMBER s -4000").texts(),
    ] {
        let mut counts = BTreeMap::new();
        draws.into_iter().for_each(|member| *counts.entry(member).or_insert(0) += 1);
        assert!(counts.keys().eq(&server.ok("EXPSET.MEMBERS s").sorted()));
        // 200 are expected, and these bounds are seven standard deviations away.
        assert!(counts.values().all(|count| (100..300).contains(count)), "{counts:?}");
    }
    assert_eq!(
        server.ok("EXPSET.RANDMEMBER s 99").sorted(),
        server.ok("EXPSET.MEMBERS s").sorted()
    );
    server.check(
        "EXPSET.RANDMEMBER s 0 => []
         EXPSET.RANDMEMBER missing => nil
         EXPSET.RANDMEMBER missing -5 => []",
    );
}

#[test]
fn info_alone_shows_what_is_not_yet_evicted() {
    let server = Setup::frozen().timer_off().start();
    server.ok("EXPSET.TOUCH s a 1");
    server.set_clock(1000);
    server.check(
        "EXPSET.INFO s => [source header kind window unit ms window_ms 1000 live 0 expired 1 persistent 0 next_expiry_ms -1]",
    );
}
