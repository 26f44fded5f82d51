//! Three whole programs, each written on `EXPSET.*` and also left on `ZADD` under a rule.

use harness::{Server, Setup, T0};

fn active_users(server: &Server, record: fn(u32, i64) -> String, list: &str) {
    let listed =
        || server.ok(list).texts().iter().map(|id| id.parse().unwrap()).collect::<Vec<u32>>();
    server.load(
        [(7, T0 - 50_000), (8, T0 - 1000), (9, T0 - 20_000), (6, T0 - 61_000)]
            .map(|(id, at)| record(id, at)),
    );
    server.check("ZSCORE active 6 ~> nil");
    assert_eq!(listed(), [8, 9, 7]);
    server.set_clock(10_000);
    server.ok(&record(9, T0 + 10_000));
    server.check("ZSCORE active 7 ~> nil");
    assert_eq!(listed(), [9, 8]);
    server.set_clock(70_000);
    server.check("EXISTS active ~> 0");
}

#[test]
fn active_users_on_expset() {
    let record = |id, at| format!("EXPSET.TOUCH active {id} 60 PAT {at}");
    active_users(&Setup::frozen().start(), record, "EXPSET.MEMBERS active REV");
}

#[test]
fn active_users_unchanged() {
    let server = Setup::frozen().rules("active ADOPT ms WINDOW 60").start();
    active_users(&server, |id, at| format!("ZADD active {at} {id}"), "ZREVRANGE active 0 -1");
}

struct EventLog {
    store: fn(key: &str, json: &str, now: i64) -> String,
    fetch: fn(key: &str, seconds: i64, now: i64) -> String,
    count: fn(key: &str, seconds: i64, now: i64) -> String,
}

fn recent_events(server: &Server, log: EventLog) {
    let event = |n: i64| format!(r#"{{"id": {n}, "text": "a b"}}"#);
    for n in 0..5 {
        server.set_clock(n * 2000);
        server.load(
            ["clicks:1", "orders:1", "orders:2"]
                .map(|key| (log.store)(key, &event(n), T0 + n * 2000)),
        );
    }
    assert_eq!(server.ok(&(log.fetch)("clicks:1", 3, T0 + 8000)).texts(), [event(3), event(4)]);
    assert_eq!(server.ok(&(log.count)("clicks:1", 5, T0 + 8000)).int(), 3);
    server.check("DEL orders:2 => 1");
    assert_eq!(server.ok(&(log.count)("orders:2", 60, T0 + 8000)).int(), 0);
    server.set_clock(18_000);
    server.check("EXISTS clicks:1 ~> 0");
    assert_eq!(server.ok(&(log.count)("orders:1", 60, T0 + 18_000)).int(), 5);
    server.set_clock(68_000);
    server.check("DBSIZE ~> 0");
    // The program has no clean-up job: the timer found both keys, and removed each of their events.
    assert_eq!((server.stat("expired_members"), server.stat("tracked_keys")), (10, 0));
}

#[test]
fn recent_events_on_expset() {
    let log = EventLog {
        store: |key, json, _| {
            format!(
                "EXPSET.TOUCH {key} '{json}' {}",
                if key.starts_with("clicks") { 10 } else { 60 }
            )
        },
        fetch: |key, seconds, _| format!("EXPSET.MEMBERS {key} WITHIN {seconds}"),
        count: |key, seconds, _| format!("EXPSET.CARD {key} WITHIN {seconds}"),
    };
    recent_events(&Setup::frozen().start(), log);
}

#[test]
fn recent_events_unchanged() {
    let log = EventLog {
        store: |key, json, now| format!("ZADD {key} {now} '{json}'"),
        fetch: |key, seconds, now| format!("ZRANGEBYSCORE {key} ({} +inf", now - seconds * 1000),
        count: |key, seconds, now| format!("ZCOUNT {key} ({} +inf", now - seconds * 1000),
    };
    recent_events(
        &Setup::frozen().rules("clicks:* ADOPT ms WINDOW 10; orders:* ADOPT ms WINDOW 60").start(),
        log,
    );
}

fn per_member_ttl(server: &Server, add: fn(&str, f64) -> String) {
    server.load([add("short", 0.25), add("long", 1.5)]);
    server.set_clock(250);
    server.check("ZSCORE tokens short ~> nil\nZCOUNT tokens 0 +inf => 1");
    server.set_clock(1500);
    server.check("EXISTS tokens ~> 0");
}

#[test]
fn per_member_ttl_on_expset() {
    per_member_ttl(&Setup::frozen().start(), |member, ttl| {
        format!("EXPSET.ADD tokens {member} {ttl}")
    });
}

#[test]
fn per_member_ttl_unchanged() {
    let server = Setup::frozen().rules("tokens ADOPT s DEADLINE").start();
    per_member_ttl(&server, |member, ttl| {
        format!("ZADD tokens {} {member}", T0 as f64 / 1000.0 + ttl)
    });
}
