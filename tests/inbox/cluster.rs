//! Inboxes in a cluster: a key that has left the node never looks like an empty set.

use harness::{Cluster, Server, Setup};

use super::reader::{Reader, await_nothing_left};

/// With a watch of a set, one of a missing key and a wait, all in one slot, and a watch in another.
fn busy(node: &Server) -> Reader {
    node.check("EXPSET.ADD room:{b} a 999\nEXPSET.ACQUIRE lock:{b} job 999 owner");
    let reader = Reader::open(node);
    reader.watch("room:{b}", "a nil");
    reader.watch("missing:{b}", "");
    reader.watch("{f}", "");
    reader.check("EXPSET.ACQUIRE lock:{b} job 999 next WAIT inf INBOX @ => WAITING");
    reader
}

/// Each of those keys gets one `TRYAGAIN`, and no empty snapshot hides the set.
#[track_caller]
fn expect_try_again(reader: &Reader, keys: &[&str]) {
    let mut keys = keys.to_vec();
    while !keys.is_empty() {
        let message = reader.next();
        if message.to_string().contains(" TRYAGAIN ") {
            let key = message.items()[1].text();
            keys.remove(keys.iter().position(|own| *own == key).unwrap());
        } else {
            let text = message.to_string();
            assert!(text.starts_with("[snapshot ") && text != "[snapshot room:{b} []]", "{text}");
        }
    }
}

#[test]
fn one_inbox_serves_all_of_a_nodes_slots() {
    let cluster = Cluster::start(Setup::default().config("io-threads 2"), false);
    let node = &cluster.nodes[0];
    let reader = Reader::open(node);
    let keys =
        Vec::from_iter((0..60).map(|n| format!("k{n}")).filter(|key| cluster.slot(key) <= 5460));
    node.load(keys.iter().map(|key| format!("EXPSET.ADD {key} a 999 VALUE {key}")));
    reader.client.load(keys.iter().map(|key| reader.fill_in(&format!("EXPSET.WATCH {key} @"))));
    keys.iter().for_each(|key| reader.expect(&[&format!("snapshot {key} [a {key}]")]));
    reader.block(node);
    node.load(keys.iter().map(|key| format!("ZADD {key} 5e12 b")));
    let mut snapshots = reader.client.receive().items();
    snapshots.extend((snapshots.len()..keys.len()).map(|_| reader.next()));
    assert!(snapshots.iter().all(|snapshot| snapshot.to_string().ends_with(" b nil]]")));
    reader
        .check("EXPSET.WATCH {a} @ => -MOVED\nEXPSET.ACQUIRE {a} job 9 h WAIT 9 INBOX @ => -MOVED");
    cluster.nodes[2].check(&reader.fill_in("EXPSET.WATCH {a} @ => -NOINBOX"));
}

#[test]
fn a_key_by_key_migration_ends_each_watch_and_wait_as_its_key_goes() {
    let cluster = Cluster::start(Setup::default(), false);
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    let (reader, there) = (busy(source), Reader::open(target));
    source.ok("EXPSET.ADD emptied:{b} a 999");
    reader.watch("emptied:{b}", "a nil");
    let slot = cluster.begin_migration("{b}", 0, 1);
    expect_try_again(&reader, &["missing:{b}"]);
    source.await_heartbeats();
    reader.receive();
    source.ok("EXPSET.REM emptied:{b} a");
    while !reader.next().to_string().starts_with("[ended emptied:{b} TRYAGAIN") {}
    for key in ["room:{b}", "lock:{b}"] {
        cluster.migrate_key(key, 0, 1);
        expect_try_again(&reader, &[key]);
    }
    there.check("ASKING\nEXPSET.WATCH room:{b} @ => -TRYAGAIN");
    cluster.end_migration(slot, 1);
    there.watch("room:{b}", "a nil");
    source.ok("EXPSET.ADD {f} still 999");
    reader.expect(&["joined {f} still"]);
}

#[test]
fn an_atomic_migration_ends_the_slots_watches_and_waits() {
    let cluster = Cluster::start(Setup::default(), false);
    let reader = busy(&cluster.nodes[0]);
    if cluster.begin_atomic_migration("{b}", 0, 1) {
        expect_try_again(&reader, &["room:{b}", "missing:{b}", "lock:{b}"]);
        assert_eq!(cluster.nodes[0].stat("watches"), 1);
    }
}

#[test]
fn a_cluster_that_is_down_ends_all_watches_and_waits() {
    let cluster = Cluster::start(Setup::default(), false);
    let reader = busy(&cluster.nodes[0]);
    cluster.nodes[0].ok("CLUSTER DELSLOTS 0");
    // Meanwhile the server ends a blocked `RECEIVE` with `CLUSTERDOWN`.
    harness::eventually("the wait to end", || cluster.nodes[0].stat("waiting") == 0);
    cluster.nodes[0].await_heartbeats();
    expect_try_again(&reader, &["room:{b}", "missing:{b}", "lock:{b}", "{f}"]);
}

#[test]
fn a_failover_ends_the_inbox_and_its_blocked_receive() {
    let cluster = Cluster::start(Setup::default(), true);
    let (primary, replica) = (&cluster.nodes[0], &cluster.nodes[3]);
    let reader = busy(primary);
    replica.catch_up_with(primary);
    reader.block(primary);
    replica.ok("CLUSTER FAILOVER TAKEOVER");
    let reply = reader.client.receive();
    assert!(reply.matches("-NOINBOX") || reply.matches("-UNBLOCKED"), "{reply}");
    await_nothing_left(primary);
    Reader::open(replica).watch("room:{b}", "a nil");
}
