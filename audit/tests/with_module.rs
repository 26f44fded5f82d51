//! What it adds on a server that has the module.

use harness::Setup;
use serde_json::json;

use crate::support::{self, *};

#[test]
fn the_largest_expiring_sets_are_ranked_by_live_members() {
    let server = Setup::frozen().timer_off().rules("tokens:* ADOPT s DEADLINE").start();
    server.load((0..50).map(|n| format!("EXPSET.ADD stale m{n} {}", if n == 0 { 60 } else { 1 })));
    server.load((0..3).map(|n| format!("EXPSET.ADD room m{n} 60 VALUE v HOLDER h")));
    server.load([leaking("tokens:1")]);
    server.set_clock(2000);
    let report = audit(&server);
    let sets = report["largest_expiring_sets"].as_array().unwrap().iter();
    let sets: Vec<_> = sets.map(|set| json!([set["key"], set["live"], set["expired"]])).collect();
    assert_eq!(json!(sets), json!([["room", 3, 0], ["tokens:1", 2, 3], ["stale", 1, 49]]));
    assert_eq!(pattern(&report, "tokens:*")["verdict"], "expiring");
    assert_eq!(report["rules"], "");
    let top = support::json(&[&url(&server), "--top", "1"]);
    assert_eq!(top["largest_expiring_sets"], json!([report["largest_expiring_sets"][0]]));
    assert!(text(&[&url(&server)]).contains("  \"room\"\n"));
}

#[test]
fn what_a_window_would_free_is_what_the_module_then_evicts() {
    let server = Setup::frozen().start();
    let mut random = fastrand::Rng::with_seed(1);
    for n in 0..40 {
        let offsets: Vec<_> = (0..random.usize(1..300)).map(|_| -random.i64(0..120) * 60).collect();
        server.load([times(&format!("online:{n}"), "ms", offsets)]);
    }
    let report = audit_naming(&server, &["online:*"]);
    let proposal = &pattern(&report, "online:*")["proposal"];
    let hour = &proposal["frees"][1];
    apply(&server, &proposal["rule"].as_str().unwrap().replace("...", &hour["window"].to_string()));
    server.await_info("expset_expired_members", &hour["members"].to_string());
}

#[test]
fn a_rule_that_would_hide_the_proposal_is_named() {
    let server = Setup::frozen().rules("tok* PUBLISH").start();
    server.load([leaking("tokens:1")]);
    assert_eq!(
        pattern(&audit_naming(&server, &["tokens:*"]), "tokens:*")["proposal"]["rule_in_force"],
        "tok* PUBLISH"
    );
}

#[test]
fn a_set_with_a_header_and_no_module_gets_a_warning_and_no_rule() {
    let server = plain_server();
    server.fill("online", 3, harness::T0 + 60_000);
    let report = audit(&server);
    assert_eq!(pattern(&report, "online")["verdict"], "expiring");
    assert!(report["warnings"][0].as_str().unwrap().contains("Nothing evicts"));
}

#[test]
fn it_only_reads_and_causes_no_errors() {
    let server = Setup::frozen().timer_off().start();
    server.load([leaking("tokens:1"), "EXPSET.ADD room a 1".to_owned(), "SET text x".to_owned()]);
    server.set_clock(5000);
    let state = || (server.digest(), server.info("rdb_changes_since_last_save"));
    let before = state();
    assert_eq!(audit(&server)["sorted_sets"], 2);
    assert_eq!(state(), before);
    assert_eq!(server.field_of("INFO errorstats", "errorstat_WRONGTYPE"), None);
}
