//! Only a known program or the user's word makes a rule, and only a leak makes a suggestion.

use harness::{Server, Setup, T0};
use serde_json::{Value, json};

use crate::support::{self, *};

const QUESTION: &str = "Does any code act on these members when they fall due?";
const NOW: i64 = T0 / 1000;
/// Work that is pending, some of which has only just fallen due.
const HEALTHY: [i64; 4] = [-2, 30, 600, 2 * HOUR];
/// The same, after its workers have been down for days.
const BACKLOG: [i64; 4] = [-3 * DAY, -2, 600, 2 * HOUR];
const PAST: [i64; 3] = [-400 * DAY, -3 * DAY, -2];

/// The JSON and the text, in neither of which there may be a rule.
#[track_caller]
fn without_rules(server: &Server, safe: &[&str]) -> (Value, String) {
    let (report, page) = (audit_naming(server, safe), text(&naming(&url(server), safe)));
    assert_eq!(report["rules"], "");
    assert!(report["patterns"].as_array().unwrap().iter().all(|it| it["proposal"].is_null()));
    for output in [&report.to_string(), &page] {
        assert!(!output.contains("ADOPT") && !output.contains("expset.rules"), "{output}");
    }
    (report, page)
}

/// It gets no rule in any state, even if the user vouches for it.
#[track_caller]
fn assert_known(program: &str, key: &str, unit: &str) {
    let server = plain_server();
    for offsets in [&HEALTHY[..], &BACKLOG, &PAST] {
        server.load(["FLUSHALL".to_owned(), times(key, unit, offsets.iter().copied())]);
        let (report, page) = without_rules(&server, &[]);
        let found = &report["patterns"][0];
        let reason = found["reason"].as_str().unwrap();
        assert_eq!([&found["verdict"], &found["unit"]], ["known_program", unit], "{found:#}");
        assert!(reason.contains(program) && page.contains(reason), "{page}");
        assert!(found["question"].is_null() && !page.contains(QUESTION), "{page}");
        assert!(page.contains(&format!("Times in {unit}:")), "{page}");

        let glob = found["pattern"].as_str().unwrap();
        let (report, page) = without_rules(&server, &[glob, key]);
        let warning = format!("--safe {glob} is ignored");
        assert_warns(&report, &[&warning]);
        assert!(page.contains(&warning), "{page}");
    }
}

#[track_caller]
fn assert_asks(server: &Server, glob: &str, leaks: &str) -> (Value, String) {
    let (report, page) = without_rules(server, &[]);
    let found = pattern(&report, glob);
    assert_eq!([&found["leak"]["leaks"], &found["question"]["text"]], [leaks, QUESTION]);
    let leak = if leaks == "yes" { "It leaks" } else { "It may leak" };
    for part in [" ago ", leak, "would free", QUESTION, "--safe 'PATTERN'"] {
        assert!(page.contains(part), "no '{part}' in: {page}");
    }
    (found.clone(), page)
}

#[track_caller]
fn assert_nothing_leaks(server: &Server, glob: &str) {
    for safe in [&[][..], &[glob]] {
        let (report, page) = without_rules(server, safe);
        let found = pattern(&report, glob);
        assert_eq!(json!([found["leak"]["leaks"], found["question"]]), json!(["no", null]));
        assert!(page.contains("Nothing leaks") && page.contains("no rule to propose"), "{page}");
        assert!(!page.contains("would free") && !page.contains(QUESTION), "{page}");
    }
}

#[test]
fn asynq_keeps_its_leases_and_groups() {
    assert_known("asynq", "asynq:{default}:lease", "s");
    assert_known("asynq", "asynq:{default}:g:digest", "s");
}

#[test]
fn redisson_keeps_its_permits() {
    for key in ["{uploads}:timeout", "app:{7}:uploads:timeout", "{api}:permits", "{api}:permits:3f"]
    {
        assert_known("Redisson", key, "ms");
    }
}

#[test]
fn saq_keeps_its_scheduled_jobs() {
    assert_known("SAQ", "saq:default:incomplete", "s");
}

#[test]
fn arq_keeps_its_deferred_jobs() {
    assert_known("arq", "arq:emails", "ms");
}

#[test]
fn dramatiq_keeps_its_heartbeats_and_dead_letters() {
    for key in ["dramatiq:__heartbeats__", "dramatiq:default.XQ", "shop:__heartbeats__"] {
        assert_known("Dramatiq", key, "ms");
    }
}

#[test]
fn kombu_keeps_its_binding_deadlines() {
    assert_known("Kombu", "_kombu.binding_deadlines", "s");
}

#[test]
fn bullmq_keeps_its_marker_under_any_prefix() {
    assert_known("BullMQ", "myapp:emails:marker", "ms");
}

#[test]
fn an_applications_own_queue_gets_a_question_at_most() {
    let server = plain_server();
    for key in ["reminders", "webhooks:pending", "dead", "limit:mail", "asgi:group:mail"] {
        let glob = key.replace("group:mail", "group:*");
        server.load(["FLUSHALL".to_owned(), times(key, "s", HEALTHY)]);
        assert_nothing_leaks(&server, &glob);

        server.load([times(key, "s", BACKLOG)]);
        let (found, page) = assert_asks(&server, &glob, "yes");
        assert_eq!(found["leak"], json!({ "leaks": "yes", "members": 1, "older_than": HOUR }));
        assert_eq!(found["question"]["frees"][0]["members"], 2);
        assert!(page.contains("A rule would free 2 members (50%)"), "{page}");
    }
}

#[test]
fn followers_are_said_to_be_meant_to_stay() {
    let server = plain_server();
    server.load((0..3).map(|n| times(&format!("followers:{n}"), "s", PAST)));
    let (found, page) = assert_asks(&server, "followers:*", "maybe");
    assert_eq!(found["verdict"], "timeline");
    assert!(page.contains("not meant to expire"), "{page}");
}

#[test]
fn the_pasted_line_cleans_what_is_safe_and_nothing_else() {
    let server = Setup::frozen().start();
    let safe = ["rq:finished:default", "app:1"];
    let others = ["app:1:reminders", "app:{1}:timeout", "app:mail:marker", "reminders", "arq:mail"];
    server.load(safe.into_iter().chain(others).map(leaking));
    assert_eq!(audit(&server)["rules"], "rq:finished:* ADOPT s DEADLINE");

    let report = audit_naming(&server, &["app:*"]);
    let rules = report["rules"].as_str().unwrap();
    let page = text(&naming(&url(&server), &["app:*"]));
    assert!(page.ends_with(&format!("  expset.rules \"{rules}\"\n")), "{page}");
    apply(&server, rules);
    server.await_info("expset_expired_members", "6");
    safe.iter().for_each(|key| server.check(&format!("ZCARD {key} => 2")));
    others.iter().for_each(|key| server.check(&format!("ZCARD {key} => 5")));
}

#[test]
fn the_users_word_outweighs_a_name() {
    let server = plain_server();
    server.load([leaking("job:seen:1")]);
    assert_eq!(assert_asks(&server, "job:seen:*", "maybe").0["verdict"], "queue");
    assert_eq!(audit_naming(&server, &["job:seen:*"])["rules"], "job:seen:* ADOPT s DEADLINE");
}

#[test]
fn a_safe_glob_that_names_no_pattern_gets_a_warning() {
    let server = plain_server();
    server.load([leaking("tokens:1")]);
    let (report, _) = without_rules(&server, &["tok*", "token:*"]);
    assert_warns(&report, &["They are under tokens:*.", "token:* matches no sorted set"]);
}

#[test]
fn to_match_a_pattern_is_not_to_vouch_for_it() {
    let server = plain_server();
    server.load([leaking("tokens:1")]);
    assert_eq!(support::json(&[&url(&server), "--match", "tokens:*"])["rules"], "");
    let refused =
        command(&[&url(&server), "--match", "tokens:1", "--safe", "tokens:*"]).output().unwrap();
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("one of the --match globs"));
}

#[test]
fn a_set_named_dead_is_sidekiqs_only_if_it_holds_its_jobs() {
    let server = plain_server();
    let add = |age: i64, member: &str| format!("ZADD dead {} '{member}'", NOW - age * DAY);
    let job = |age| add(age, &json!({ "jid": age, "class": "Mail", "args": [] }).to_string());
    server.load([job(1), job(100)]);
    assert_nothing_leaks(&server, "dead");

    server.load([job(200)]);
    let report = audit(&server);
    let proposal = &pattern(&report, "dead")["proposal"];
    assert_eq!([&proposal["rule"], &report["rules"]], ["dead ADOPT s WINDOW ...", ""]);
    assert_eq!([&proposal["frees"][0]["window"], &proposal["frees"][0]["members"]], [180 * DAY, 1]);
    assert!(text(&[&url(&server)]).contains("Rule: dead ADOPT s WINDOW ...\n"));

    server.load([add(300, r#"{"order":17}"#)]);
    let (_, page) = assert_asks(&server, "dead", "maybe");
    assert!(!page.contains("Sidekiq"), "{page}");
}

#[test]
fn a_group_is_channels_only_if_its_key_has_a_ttl() {
    let server = plain_server();
    server.load([times("asgi:group:chat", "s", PAST)]);
    assert_asks(&server, "asgi:group:*", "maybe");
    server.ok("EXPIRE asgi:group:chat 86400");
    let rule = &audit(&server)["patterns"][0]["proposal"]["rule"];
    assert_eq!(rule, "asgi:group:* ADOPT s WINDOW ...");
}

#[test]
fn a_safe_program_gets_no_rule_while_nothing_leaks() {
    let server = plain_server();
    server.load([times("rq:finished:default", "s", HEALTHY)]);
    assert_nothing_leaks(&server, "rq:finished:*");
}

#[test]
fn a_key_ttl_stops_a_leak_unless_members_outlive_it() {
    let server = plain_server();
    // A limiter with a window of a day, which last trimmed its set two hours ago.
    server.load([times("limit:1", "ms", [-26 * HOUR, -2 * HOUR])]);
    server.ok(&format!("EXPIRE limit:1 {}", 22 * HOUR));
    assert_nothing_leaks(&server, "limit:*");
    server.load([times("limit:1", "ms", [-27 * HOUR])]);
    assert_asks(&server, "limit:*", "maybe");
}

#[test]
fn a_known_program_that_a_rule_has_adopted_gets_a_warning() {
    let server = Setup::frozen().rules("asynq:{default}:lease ADOPT s DEADLINE").start();
    server.load([times("asynq:{default}:lease", "s", [30]), "EXPSET.ADD {a}:permits m 60".into()]);
    let warning = "A rule has adopted sets under asynq:*.";
    let (report, page) = without_rules(&server, &[]);
    assert_warns(&report, &[warning]);
    assert_eq!(report["warnings"].as_array().unwrap().len(), 1);
    assert!(page.contains(warning), "{page}");
}
