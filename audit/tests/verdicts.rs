//! What it makes of each kind of sorted set, on a server without the module.

use harness::T0;
use serde_json::{Value, json};

use crate::support::{self, *};

#[track_caller]
fn assert_no_rule(report: &Value, glob: &str, verdict: &str) {
    let found = pattern(report, glob);
    assert_eq!(
        (&found["verdict"], &found["proposal"]),
        (&json!(verdict), &Value::Null),
        "{found:#}"
    );
}

#[test]
fn safe_deadlines_get_a_rule_and_exact_figures() {
    let server = plain_server();
    server
        .load((0..1200).flat_map(|n| [leaking(&format!("tokens:{n}")), format!("SET text:{n} x")]));
    server.check("EXPIRE tokens:1 100\nZADD tokens:7 inf forever -1 never");
    let usage = server.pipeline((0..1200).map(|n| format!("MEMORY USAGE tokens:{n}")));
    let report = audit_naming(&server, &["tokens:*"]);
    let tokens = pattern(&report, "tokens:*");
    assert_eq!((&report["sorted_sets"], &report["module"]), (&json!(1200), &json!(false)));
    assert_eq!([&tokens["keys"], &tokens["members"], &tokens["keys_with_ttl"]], [1200, 6002, 1]);
    assert_eq!(tokens["bytes"], usage.iter().map(|bytes| bytes.int()).sum::<i64>());
    assert_eq!(tokens["largest_key"], "tokens:7");
    let ages = tokens["ages"].as_array().unwrap().iter().filter(|age| age["members"] == 1200);
    let ends: Vec<_> = ages.map(|age| age["until"].as_i64().unwrap()).collect();
    assert_eq!(ends, [-30 * DAY, -DAY, -60, HOUR, DAY]);
    assert_eq!(report["rules"], "tokens:* ADOPT s DEADLINE");
    let frees = &tokens["proposal"]["frees"][0];
    assert_eq!(frees["members"], 3600);
    let share = frees["bytes"].as_f64().unwrap() / tokens["bytes"].as_f64().unwrap();
    assert!((0.59..0.61).contains(&share), "{share}");
}

#[test]
fn sightings_show_what_some_windows_would_free_in_each_unit() {
    let server = plain_server();
    let offsets = [2, -30, -60, -2 * HOUR, -2 * DAY, -10 * DAY, -400 * DAY];
    server.load(["s", "ms", "us"].map(|unit| times(&format!("seen:{unit}:1"), unit, offsets)));
    let report = audit_naming(&server, &["seen:s:*", "seen:ms:*", "seen:us:*"]);
    for unit in ["s", "ms", "us"] {
        let proposal = &pattern(&report, &format!("seen:{unit}:*"))["proposal"];
        assert_eq!(proposal["rule"], format!("seen:{unit}:* ADOPT {unit} WINDOW ..."));
        let frees = proposal["frees"].as_array().unwrap().iter();
        let frees: Vec<_> =
            frees.map(|saving| json!([saving["window"], saving["members"]])).collect();
        assert_eq!(
            json!(frees),
            json!([[60, 5], [HOUR, 4], [DAY, 3], [7 * DAY, 2], [30 * DAY, 1]])
        );
    }
    assert_eq!(report["rules"], "");
}

#[test]
fn the_text_has_the_histogram_the_rules_and_the_caution() {
    let server = plain_server();
    server.load([
        leaking("tokens:1"),
        times("online:1", "ms", [-5, -2 * HOUR]),
        scores("top", [1, 2]),
    ]);
    let page = text(&naming(&url(&server), &["tokens:*", "online:*"]))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    for part in [
        "Read 3 sorted sets",
        "tokens:* 1 key, 5 members,",
        "Deadlines in s: over 30 days ago 1 ####",
        "It leaks: 2 members fell due over 1 hour ago. A rule would free 3 members (60%)",
        "Rule: tokens:* ADOPT s DEADLINE",
        "It may leak: it keeps 1 member from over 1 hour ago.",
        "Rule: online:* ADOPT ms WINDOW ...",
        "A window of 1 hour (3600) would free 1 member (50%)",
        "the scores are not times",
        "A rule deletes members",
        "expset.rules \"tokens:* ADOPT s DEADLINE\"",
    ] {
        assert!(page.contains(part), "no '{part}' in: {page}");
    }
    assert!(text(&[&url(&server), "--top", "1"]).contains("And 1 smaller pattern"));
}

#[test]
fn an_empty_server_is_no_error() {
    assert!(text(&[&url(&plain_server())]).contains("There is no rule to propose"));
}

#[test]
fn a_wrong_clock_does_not_turn_sightings_into_deadlines() {
    let server = plain_server();
    server.load([
        times("one", "s", (1..200).map(|n| -n * HOUR).chain([HOUR])),
        times("several", "s", (0..1000).map(|n| -n * 4).chain([HOUR; 8])),
        // Years of leaking leave as small a share ahead, but of a different shape.
        times("old", "s", (-8..2000).map(|n| -n * HOUR)),
    ]);
    let report = audit_naming(&server, &["one", "several", "old"]);
    for key in ["one", "several"] {
        let found = pattern(&report, key);
        assert_eq!(found["verdict"], "unclear");
        assert_eq!(found["proposal"]["rule"], format!("{key} ADOPT s WINDOW ..."));
    }
    assert_eq!(report["rules"], "old ADOPT s DEADLINE");
}

#[test]
fn leaderboards_get_no_rule_however_high_their_points() {
    let server = plain_server();
    let spread = |from: i64, to: i64| (0..100).map(move |n| from + (to - from) / 100 * n);
    server.load([
        scores("small:1", spread(0, 5000)),
        scores("wide:1", spread(0, 3_000_000_000)),
        scores("billions:1", spread(1_000_000_000, 2_000_000_000)),
        scores("narrow:1", spread(T0 / 1000 - 200_000_000, T0 / 1000 + 200_000_000)),
        leaking("weeklyLeaderboard:1"),
        scores("lexical", [0, 0, 0]),
    ]);
    let report = audit(&server);
    for glob in ["small:*", "wide:*", "billions:*", "weeklyLeaderboard:*", "lexical"] {
        assert_no_rule(&report, glob, "numbers");
    }
    assert_no_rule(&report, "narrow:*", "unclear");
}

#[test]
fn positions_get_no_rule_even_where_they_read_as_recent_microseconds() {
    let server = plain_server();
    server.check(
        "GEOADD newyork -73.98 40.75 a -74.00 40.71 b -73.95 40.78 c
         GEOADD sicily 13.36 38.11 a 15.08 37.50 b
         GEOADD world -73.98 40.75 a 151.2 -33.8 b -46.6 -23.5 c
         GEOADD driver:1 -73.98 40.75 a
         GEOADD driver:2 2.35 48.85 a",
    );
    let report = audit(&server);
    for glob in ["newyork", "sicily", "world", "driver:*"] {
        assert_no_rule(&report, glob, "geo");
    }
}

#[test]
fn known_programs_and_queues_get_no_rule() {
    let server = plain_server();
    let known = [
        ("rq:scheduled:default", "rq"),
        ("rq:wip:default", "rq"),
        ("rq:failed:default", "rq"),
        ("schedule", "Sidekiq"),
        ("retry", "Sidekiq"),
        ("bull:mail:completed", "BullMQ"),
        ("spring:session:sessions:expirations", "Spring Session"),
        ("centrifugo.presence.expire.news", "Centrifugo"),
        ("default:_presence_channels", "Discourse"),
        ("default:_presence_/chat/online_zlist", "Discourse"),
        ("laravel_cache_tag:people:entries", "Laravel"),
        ("unacked_index", "Kombu"),
        ("asgispecific.abc!", "channels_redis"),
    ];
    for (key, program) in known {
        server.load(["FLUSHALL".to_owned(), leaking(key)]);
        let found = &audit(&server)["patterns"][0];
        assert_no_rule(
            &json!({ "patterns": [found] }),
            found["pattern"].as_str().unwrap(),
            "known_program",
        );
        assert!(found["reason"].as_str().unwrap().contains(program), "{found}");
    }
    let queues = ["queues:mail:delayed", "myapp:schedule", "shop:mail:failed"];
    server.load(queues.map(leaking));
    let report = audit(&server);
    queues.iter().for_each(|key| assert_no_rule(&report, key, "queue"));
}

#[test]
fn a_timeline_gets_no_rule() {
    let server = plain_server();
    server.load([times("timeline:1", "ms", [-5, -DAY])]);
    assert_no_rule(&audit(&server), "timeline:*", "timeline");
}

#[test]
fn one_set_that_a_rule_would_harm_is_enough_to_withhold_it() {
    let server = plain_server();
    server.load((0..50).map(|n| leaking(&format!("a:{n}"))));
    server.load([scores("a:99", [5, 70, 1_200_000_000])]);
    assert_no_rule(&audit_naming(&server, &["a:*"]), "a:*", "mixed");
    let report = support::json(&[
        &url(&server),
        "--match",
        "a:1*",
        "--safe",
        "a:1*",
        "--match",
        "a:2*",
        "--safe",
        "a:2*",
    ]);
    assert_eq!(report["sorted_sets"], 22);
    assert_eq!(report["rules"], "a:1* ADOPT s DEADLINE; a:2* ADOPT s DEADLINE");
}

#[test]
fn all_databases_are_read_unless_the_url_names_one() {
    let server = plain_server();
    server.load([leaking("a:1"), "SELECT 3".to_owned(), scores("a:1", [1, 2])]);
    assert_no_rule(&audit_naming(&server, &["a:*"]), "a:*", "mixed");
    assert_eq!(
        support::json(&[&format!("{}/0", url(&server)), "--safe", "a:*"])["rules"],
        "a:* DB 0 ADOPT s DEADLINE"
    );
    assert_no_rule(&support::json(&[&format!("{}/3", url(&server))]), "a:*", "numbers");
}
