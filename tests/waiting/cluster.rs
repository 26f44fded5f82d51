//! Waiters in a cluster: no grant is made for a key that has left the node.

use harness::{Cluster, Server, Setup};

use crate::waiting::waiter::{Waiter, await_waiters, is_grant};

const TAKE: &str = "EXPSET.ACQUIRE lock:{b} job 999 owner
                    EXPSET.ALLOW user:{b} 10 999 WEIGHT 1 ID owner
                    EXPSET.ALLOW org:{b} 10 999 WEIGHT 10 ID owner";
const GIVE_BACK: &str =
    "EXPSET.RELEASE lock:{b} job owner => 0\nEXPSET.SETTLE org:{b} owner 0 => 1";
const REQUESTS: [&str; 2] = [
    "EXPSET.ACQUIRE lock:{b} job 999 next WAIT inf",
    "EXPSET.MALLOW 2 user:{b} org:{b} ID next WAIT inf WEIGHT 5 10 999 WEIGHT 5 10 999",
];

fn queue(node: &Server) -> [Waiter; 2] {
    REQUESTS.map(|request| Waiter::start(node, request))
}

/// The waits on `old` end with an error, and asking again on `new` works.
fn assert_move(waiters: &[Waiter], old: &Server, new: &Server, codes: &[&str]) {
    waiters.iter().for_each(|waiter| waiter.fails(codes));
    await_waiters(old, 0);
    new.check("EXPSET.HOLDERS lock:{b} job ~> [owner]");
    let waiters = queue(new);
    new.check(GIVE_BACK);
    waiters.iter().for_each(|waiter| _ = waiter.granted());
    new.check("EXPSET.SUM user:{b} => 6\nEXPSET.SUM org:{b} => 5");
}

#[test]
fn commands_are_routed_and_a_key_by_key_migration_ends_the_waits() {
    let cluster = Cluster::start(Setup::default(), false);
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    source.check(
        "EXPSET.ACQUIRE {a} job 1 h WAIT 1 => -MOVED
         EXPSET.SETTLE {a} id 1 => -MOVED
         EXPSET.MALLOW 1 {a} COST 1 1 1 => -MOVED
         EXPSET.MALLOW 2 {b} {a} COST 1 1 1 COST 1 1 1 => -CROSSSLOT
         EXPSET.MALLOW 2.0 {b} {f} COST 1 1 1 COST 1 1 1 => -CROSSSLOT
         DBSIZE => 0",
    );
    source.check(TAKE);
    let waiters = queue(source);
    let slot = cluster.begin_migration("{b}", 0, 1);
    // To the source, a key that has left looks like one that is free.
    cluster.migrate_key("lock:{b}", 0, 1);
    cluster.migrate_key("org:{b}", 0, 1);
    await_waiters(source, 0);
    source.check("KEYS * => [user:{b}]\nEXPSET.SUM user:{b} => 1");
    cluster.migrate_key("user:{b}", 0, 1);
    cluster.end_migration(slot, 1);
    assert_move(&waiters, source, target, &["TRYAGAIN"]);
    source.check("DBSIZE => 0");
}

#[test]
fn during_a_migration_a_grant_needs_its_key_on_the_source() {
    let cluster = Cluster::start(Setup::default(), false);
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    source.check("EXPSET.MADD stays:{b} job 999 other 999\nEXPSET.ADD goes:{b} job 999");
    let requests =
        ["stays", "goes"].map(|key| format!("EXPSET.ACQUIRE {key}:{{b}} job 999 h WAIT inf"));
    let [stays, goes] = requests.each_ref().map(|request| Waiter::start(source, request));
    let slot = cluster.begin_migration("{b}", 0, 1);
    source.check("EXPSET.REM stays:{b} job\nEXPSET.REM goes:{b} job");
    let token = stays.granted().int();
    // A newcomer is sent to the target for the emptied set, so a grant here would make two owners.
    goes.fails(&["TRYAGAIN"]);
    source.check("KEYS * => [stays:{b}]");
    cluster.migrate_key("stays:{b}", 0, 1);
    cluster.end_migration(slot, 1);
    assert!(target.ok(&requests[1]).int() > token);
}

#[test]
fn a_migration_leaves_waiting_those_whose_keys_are_all_still_here() {
    let cluster = Cluster::start(Setup::default(), false);
    let source = &cluster.nodes[0];
    source.check(TAKE);
    let waiters = queue(source);
    let slot = cluster.begin_migration("{b}", 0, 1);
    source.await_heartbeats();
    source.check(&format!("CLUSTER SETSLOT {slot} STABLE\n{GIVE_BACK}"));
    waiters.iter().for_each(|waiter| _ = waiter.granted());
}

#[test]
fn a_waiter_with_a_missing_key_closes_none_of_its_others_in_a_migration() {
    let cluster = Cluster::start(Setup::default(), false);
    let source = &cluster.nodes[0];
    source.check("EXPSET.ALLOW org:{b} 10 999 WEIGHT 6\nEXPSET.ALLOW team:{b} 10 999 COST 1");
    let waiter = Waiter::start(
        source,
        "EXPSET.MALLOW 3 org:{b} team:{b} user:{b} WAIT inf WEIGHT 5 10 999 COST 1 10 999 COST 1 10 999",
    );
    cluster.begin_migration("{b}", 0, 1);
    waiter.fails(&["TRYAGAIN"]);
    assert!(is_grant(&source.ok("EXPSET.ALLOW org:{b} 10 999 WEIGHT 4")));
}

#[test]
fn no_refusal_reports_a_key_that_has_moved_as_unused() {
    let cluster = Cluster::start(Setup::default(), false);
    let source = &cluster.nodes[0];
    source.check(TAKE);
    let [_, waiter] = queue(source);
    cluster.begin_migration("{b}", 0, 1);
    let migrate = format!("MIGRATE 127.0.0.1 {} org:{{b}} 0 9999", cluster.nodes[1].port());
    source.load([migrate, format!("CLIENT UNBLOCK {}", waiter.id)]);
    waiter.fails(&["TRYAGAIN"]);
}

#[test]
fn an_atomic_migration_ends_the_waits() {
    let cluster = Cluster::start(Setup::default(), false);
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    source.check(TAKE);
    let waiters = queue(source);
    if cluster.begin_atomic_migration("{b}", 0, 1) {
        assert_move(&waiters, source, target, &["MOVED", "TRYAGAIN"]);
        source.check("DBSIZE ~> 0");
    }
}

#[test]
fn a_failover_ends_the_waits() {
    let cluster = Cluster::start(Setup::default(), true);
    let (primary, replica) = (&cluster.nodes[0], &cluster.nodes[3]);
    primary.check(TAKE);
    let waiters = queue(primary);
    replica.catch_up_with(primary);
    replica.ok("CLUSTER FAILOVER TAKEOVER");
    assert_move(&waiters, primary, replica, &["MOVED", "UNBLOCKED", "TRYAGAIN"]);
    primary.catch_up_with(replica);
    assert_eq!(primary.digest(), replica.digest());
}

/// The sleep puts the waiters' timer and the cron, which redirects, in one turn of the event loop.
#[test]
fn a_wait_that_times_out_as_its_slot_moves_gets_one_reply() {
    let cluster = Cluster::start(Setup::default(), false);
    let source = &cluster.nodes[0];
    source.ok("EXPSET.ACQUIRE lock:{b} job 999 owner");
    let (slot, target) = (cluster.slot("{b}"), cluster.id(1));
    let waiter = source.connect();
    waiter.send("EXPSET.ACQUIRE lock:{b} job 999 next WAIT 0.5");
    waiter.send("ECHO step");
    await_waiters(source, 1);
    source.load([
        "DEL lock:{b}".into(),
        format!("CLUSTER SETSLOT {slot} NODE {target}"),
        "DEBUG SLEEP 0.6".into(),
    ]);
    waiter.receive();
    assert_eq!(waiter.receive().to_string(), "step");
}

#[test]
fn a_crowd_whose_key_has_left_holds_up_no_other_waiter() {
    let cluster = Cluster::start(Setup::default(), false);
    let source = &cluster.nodes[0];
    source.load((0..300).map(|n| format!("EXPSET.ACQUIRE jobs:{{b}} {n} 999 owner")));
    let crowd = Vec::from_iter((0..300).map(|_| source.connect()));
    for (n, client) in crowd.iter().enumerate() {
        client.send(&format!("EXPSET.ACQUIRE jobs:{{b}} {n} 999 next WAIT inf"));
    }
    source.ok("EXPSET.ACQUIRE {f} job 999 owner");
    let other = Waiter::start(source, "EXPSET.ACQUIRE {f} job 999 next WAIT inf");
    await_waiters(source, 301);
    cluster.begin_migration("{b}", 0, 1);
    cluster.migrate_key("jobs:{b}", 0, 1);
    source.ok("DEL {f}");
    other.granted();
    await_waiters(source, 0);
    assert!(crowd.iter().all(|client| client.receive().matches("-TRYAGAIN")));
}
