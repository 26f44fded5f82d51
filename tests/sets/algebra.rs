//! `INTER`, `INTERCARD`, `UNION` and `DIFF`.

use harness::{Setup, T0};

#[test]
fn expiring_plain_and_missing_sets_mix() {
    let server = Setup::frozen().timer_off().start();
    server.check(
        "EXPSET.MADD online stale 1 a 9 b 9 c inf
         SADD friends stale b c d __expset__
         EXPSET.ADD gone a 1",
    );
    server.set_clock(1000);
    let sorted = |command: &str| server.ok(command).sorted().join(" ");
    assert_eq!(sorted("EXPSET.INTER 2 online friends"), "b c");
    assert_eq!(sorted("EXPSET.INTER 3 friends friends online"), "b c");
    assert_eq!(sorted("EXPSET.INTER 2 online gone"), "");
    assert_eq!(sorted("EXPSET.UNION 3 missing online friends"), "__expset__ a b c d stale");
    assert_eq!(sorted("EXPSET.DIFF 3 online gone friends"), "a");
    assert_eq!(sorted("EXPSET.DIFF 2 friends online"), "__expset__ d stale");
    server.check(
        "EXPSET.INTERCARD 2 online friends => 2
         EXPSET.INTERCARD 2 online friends LIMIT 1 => 1
         EXPSET.INTERCARD 2 online friends LIMIT 0 => 2
         SET text x
         EXPSET.INTER 2 missing text => -WRONGTYPE",
    );
}

#[test]
fn an_intersection_spans_pages() {
    let server = Setup::frozen().start();
    server.fill("a", 2500, T0 + 1);
    server.fill("b", 3000, T0 + 1);
    server.check(
        "EXPSET.REM b m7 m2400
         EXPSET.INTERCARD 2 b a => 2498
         EXPSET.INTERCARD 2 b a LIMIT 1500 => 1500",
    );
}

#[test]
fn stale_members_are_never_fetched() {
    let server = Setup::frozen().timer_off().start();
    server.fill("s", 20_000, T0);
    server.ok(&format!("ZADD s {} a +inf b", T0 + 1));
    let monitor = server.connect();
    monitor.check("MONITOR");
    server.check(
        "EXPSET.INTER 2 s s => [a b]
         EXPSET.RANDMEMBER s 9
         EXPSET.MEMBERS s => [a b]
         EXPSET.POP s 2 => [a b]
         ECHO end",
    );
    let lines = std::iter::repeat_with(|| monitor.receive().text())
        .take_while(|line| !line.contains("ECHO"));
    let first_rank =
        |line: String| line.split_once(r#""ZRANGE" "s" ""#)?.1.split('"').next()?.parse().ok();
    let first_ranks: Vec<usize> = lines.filter_map(first_rank).collect();
    assert!(
        !first_ranks.is_empty() && first_ranks.iter().all(|rank| *rank > 20_000),
        "{first_ranks:?}"
    );
}
