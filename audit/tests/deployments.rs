//! Replicas and clusters.

use harness::{Cluster, Server, Setup};
use serde_json::{Value, json};

use crate::support::*;

fn address(server: &Server) -> String {
    format!("127.0.0.1:{}", server.port())
}

fn sorted(list: &Value) -> Vec<String> {
    let mut list: Vec<String> = serde_json::from_value(list.clone()).unwrap();
    list.sort();
    list
}

#[test]
fn a_replica_is_read_and_its_rules_are_compared_with_its_primary() {
    let (mut primary, replica) = Setup::default().start_pair();
    primary.check("ZADD top 1 a\nEXPSET.ADD room a 600");
    replica.catch_up_with(&primary);
    let report = audit(&replica);
    assert_eq!((&report["nodes"], &report["warnings"]), (&json!([address(&replica)]), &json!([])));
    assert_eq!(report["sorted_sets"], 2);
    assert_eq!(report["largest_expiring_sets"][0]["live"], 1);
    assert_eq!(primary.field_of("INFO commandstats", "cmdstat_scan"), None);

    replica.ok("CONFIG SET expset.rules 'a:* PUBLISH'");
    for server in [&primary, &replica] {
        assert_warns(&audit(server), &["rules differ", &address(&primary), &address(&replica)]);
    }
    // Stopped, it keeps its port from other tests' servers.
    primary.signal("STOP");
    assert_warns(&json(&[&url(&replica), "--timeout", "3"]), &["were not compared"]);
    primary.kill();
}

#[test]
fn a_cluster_is_read_whole_from_any_node() {
    let cluster = Cluster::start(Setup::default().config("cluster-require-full-coverage no"), true);
    let nodes = &cluster.nodes;
    for (primary, replica) in nodes.iter().zip(&nodes[3..]) {
        // Each node takes its own keys, and turns the rest away.
        primary.pipeline((0..300).map(|n| scores(&format!("top:{n}"), [1, 2])));
        replica.catch_up_with(primary);
    }
    for side in nodes.chunks(3) {
        let report = audit(&side[1]);
        assert_eq!(sorted(&report["nodes"]), sorted(&side.iter().map(address).collect()));
        assert_eq!([&report["sorted_sets"], &pattern(&report, "top:*")["members"]], [300, 600]);
        assert_eq!(report["warnings"], json!([]));
    }

    nodes[5].ok("CONFIG SET expset.rules 'a:* PUBLISH'");
    assert_warns(&audit(&nodes[0]), &["rules differ", &format!("on {}", address(&nodes[5]))]);

    nodes[2].ok("CONFIG SET requirepass other");
    assert_fails(&[&url(&nodes[0])], &format!("{} needs a password", address(&nodes[2])));
    assert_eq!(audit(&nodes[3])["sorted_sets"], 300);
}

#[test]
fn a_reshard_gets_a_warning() {
    let cluster = Cluster::start(Setup::default().without_module(), false);
    assert!(cluster.slot("b") <= 5460);
    cluster.nodes[0].load(["{b}:1", "{b}:2"].map(|key| scores(key, [1])));
    cluster.begin_migration("b", 0, 1);
    cluster.migrate_key("{b}:1", 0, 1);
    let report = audit(&cluster.nodes[0]);
    assert_eq!(report["sorted_sets"], 1);
    assert_warns(&report, &["slots are being moved"]);
}
