//! Replicas follow their primary's rules.

use std::fs;

use harness::{Cluster, Server, Setup, T0, eventually};

const RULES: &str = "room:* STREAM left:{} LINK names:*; deny ADOPT ms DEADLINE";
const OTHER_RULES: &str = "other:* PUBLISH";

fn rules(server: &Server) -> String {
    server.ok("CONFIG GET expset.rules").texts().remove(1)
}

#[track_caller]
fn await_rules(server: &Server, expected: &str) {
    eventually(expected, || rules(server) == expected);
}

fn set_rules(server: &Server, rules: &str) {
    server.ok(&format!("CONFIG SET expset.rules '{rules}'"));
}

fn replica_of(primary: &Server, setup: Setup) -> Server {
    let replica = setup.start();
    replica.follow(primary);
    replica
}

#[test]
fn a_promoted_replica_announces_links_and_adopts() {
    let primary = Setup::frozen().config("io-threads 2").rules(RULES).start();
    primary.check(&format!(
        "EXPSET.ADD room:{{1}} a 1\nHSET names:{{1}} a x\nZADD deny {} gone 9e12 kept",
        T0 + 1000
    ));
    let follow = format!("io-threads 2\nreplicaof 127.0.0.1 {}", primary.port());
    let mut replica = Setup::frozen().config(&follow).start();
    await_rules(&replica, RULES);
    replica.ok("REPLICAOF NO ONE");
    replica.set_clock(1000);
    replica.check(
        "XLEN left:{1} ~> 1
         EXISTS names:{1} => 0
         EXPSET.MEMBERS deny => [kept]
         ZCARD deny ~> 1
         CONFIG REWRITE",
    );
    replica.restart();
    assert_eq!(rules(&replica), RULES);
}

#[test]
fn changes_follow_in_both_directions_of_a_failover() {
    let (first, second) = Setup::frozen().rules(RULES).start_pair();
    first.await_heartbeats();
    for next in [OTHER_RULES, "", RULES] {
        set_rules(&first, next);
        await_rules(&second, next);
    }
    first.ok("FAILOVER");
    second.await_info("role", "master");
    first.catch_up_with(&second);
    second.await_heartbeats();
    set_rules(&second, OTHER_RULES);
    await_rules(&first, OTHER_RULES);
    assert_eq!([&first, &second].map(|node| node.stat("rules_differ")), [0, 0]);
}

#[test]
fn a_replica_with_other_rules_keeps_them_and_says_so_even_once_promoted() {
    let primary = Setup::frozen().rules(RULES).start();
    let replica = replica_of(&primary, Setup::frozen().rules(OTHER_RULES));
    replica.await_info("expset_rules_differ", "1");
    primary.set_clock(10_000);
    primary.await_heartbeats();
    set_rules(&primary, "newer PUBLISH");
    eventually("a second warning", || replica.log().contains("its primary has 'newer PUBLISH'"));
    assert_eq!(replica.log().matches("this replica keeps its rules, 'other:* PUBLISH'").count(), 2);
    // The same rules in another spelling make it follow again.
    set_rules(&replica, "newer  publish;");
    assert_eq!(replica.stat("rules_differ"), 0);
    set_rules(&primary, RULES);
    await_rules(&replica, RULES);
    set_rules(&replica, OTHER_RULES);
    replica.ok("REPLICAOF NO ONE");
    replica.await_heartbeats();
    assert_eq!((rules(&replica), replica.stat("rules_differ")), (OTHER_RULES.into(), 1));
    set_rules(&replica, RULES);
    assert_eq!(replica.stat("rules_differ"), 0);
}

#[test]
fn they_pass_down_a_chain_and_through_a_replica_without_the_module() {
    let primary = Setup::frozen().rules(RULES).start();
    let strict = Setup::frozen().without_module().config("propagation-error-behavior panic");
    let middle = replica_of(&primary, strict);
    let second = replica_of(&middle, Setup::frozen());
    let last = replica_of(&second, Setup::frozen());
    // The primary has not heard of these two, but repeats itself.
    primary.set_clock(10_000);
    await_rules(&last, RULES);
    set_rules(&primary, OTHER_RULES);
    await_rules(&last, OTHER_RULES);
    assert_eq!(rules(&second), OTHER_RULES);
    assert_eq!(middle.number("total_error_replies"), 0);
}

#[test]
fn no_client_can_forge_them() {
    let (primary, replica) = Setup::frozen().start_pair();
    let text = "'__expset__:rules:* ADOPT s DEADLINE'";
    for node in [&primary, &replica] {
        node.check(&format!(
            "_expset.rules {text} => -only a replica's primary
             _expset.rules => -only a replica's primary
             PING hello => hello"
        ));
        let script = "EVAL 'return redis.call(ARGV[1], ARGV[2])' 0";
        for command in ["PING", "_expset.rules"] {
            node.run(&format!("{command} {text}"));
            node.run(&format!("{script} {command} {text}"));
            node.pipeline([
                "MULTI".into(),
                format!("{command} {text}"),
                "SET k v".into(),
                "EXEC".into(),
            ]);
        }
    }
    replica.catch_up_with(&primary);
    assert_eq!([&primary, &replica].map(rules), ["", ""]);
}

#[test]
fn they_wait_out_a_write_pause_and_reach_no_aof() {
    let (primary, replica) = Setup::frozen().aof().start_pair();
    replica.await_info("aof_rewrite_scheduled", "0");
    replica.await_info("aof_rewrite_in_progress", "0");
    primary.ok("CLIENT PAUSE 3600000 WRITE");
    set_rules(&primary, RULES);
    primary.await_heartbeats();
    primary.ok("CLIENT UNPAUSE");
    await_rules(&replica, RULES);
    primary.ok("SET witness 1");
    replica.check("EXISTS witness ~> 1");
    for node in [&primary, &replica] {
        let files = fs::read_dir(node.path("appendonlydir")).unwrap();
        let bytes: Vec<_> =
            files.flat_map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
        let aof = String::from_utf8_lossy(&bytes);
        assert!(aof.contains("witness") && !aof.contains("__expset__:rules"), "{aof}");
    }
}

#[test]
fn a_primary_without_replicas_has_nothing_to_save() {
    let server = Setup::frozen().rules(RULES).start();
    server.set_clock(60_000);
    server.await_heartbeats();
    assert_eq!(server.number("rdb_changes_since_last_save"), 0);
}

#[test]
fn in_a_cluster_they_stay_within_the_shard_and_stop_no_migration() {
    let cluster = Cluster::start(Setup::default(), true);
    let (primary, replica) = (&cluster.nodes[0], &cluster.nodes[3]);
    primary.load((0..20_000).map(|n| format!("EXPSET.ADD {{b}}{n} a 999")));
    if cluster.begin_atomic_migration("{b}", 0, 1) {
        let mut changes = 0..;
        eventually("the move", || {
            set_rules(primary, &format!("k{} PUBLISH", changes.next().unwrap()));
            primary.run("EXISTS {b}").matches("-MOVED")
        });
    }
    set_rules(primary, RULES);
    await_rules(replica, RULES);
    replica.ok("CLUSTER FAILOVER");
    replica.await_info("role", "master");
    assert_eq!(cluster.nodes.iter().filter(|node| !rules(node).is_empty()).count(), 2);
    assert_eq!(rules(replica), RULES);
}
