//! Redis Cluster: slots, migrations and the death of a primary.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::JoinHandle;

use harness::{Cluster, Setup, eventually, poll, skip};
use redis::cluster::ClusterConnection;

/// These tags fall in slots 0 to 99, which start on node 0.
fn tags_in_first_slots(cluster: &Cluster) -> Vec<String> {
    let slots = cluster.nodes[0].pipeline((0..2000).map(|n| format!("CLUSTER KEYSLOT {n}")));
    (0..).zip(slots).filter(|(_, slot)| slot.int() < 100).map(|(n, _)| format!("{{{n}}}")).collect()
}

fn announcing() -> Setup {
    Setup::default().rules("room:* STREAM left:{}")
}

fn query<T: redis::FromRedisValue>(client: &mut ClusterConnection, line: &str) -> T {
    let mut command = redis::Cmd::new();
    line.split(' ').for_each(|word| _ = command.arg(word));
    poll(|| command.query(client).map_err(|error| format!("{line}: {error}")))
}

/// Adds one member that stays and one that soon expires to each room, round after round.
struct Writer {
    rounds: Arc<AtomicUsize>,
    stop: Arc<AtomicBool>,
    thread: JoinHandle<()>,
    tags: Vec<String>,
}

impl Writer {
    fn start(cluster: &Cluster, tags: &[String]) -> Self {
        let (rounds, stop) = (Arc::<AtomicUsize>::default(), Arc::<AtomicBool>::default());
        let (mut client, shared) =
            (cluster.connect(), (rounds.clone(), stop.clone(), tags.to_vec()));
        let thread = std::thread::spawn(move || {
            let (rounds, stop, tags) = shared;
            while !stop.load(Relaxed) {
                let round = rounds.load(Relaxed);
                for tag in &tags {
                    query::<i64>(
                        &mut client,
                        &format!("EXPSET.MADD room:{tag} stays{round} 9999 goes{round} 0.05"),
                    );
                }
                rounds.fetch_add(1, Relaxed);
            }
        });
        let writer = Self { rounds, stop, thread, tags: tags.to_vec() };
        writer.await_rounds(100);
        writer
    }

    fn await_rounds(&self, count: usize) {
        let target = self.rounds.load(Relaxed) + count;
        eventually("the writer to get on", || self.rounds.load(Relaxed) >= target);
    }

    /// No live member is lost, every other is evicted, and each of those is in its stream once.
    fn stop_and_verify(self, cluster: &Cluster) {
        self.await_rounds(20);
        self.stop.store(true, Relaxed);
        self.thread.join().unwrap();
        let (mut client, rounds) = (cluster.connect(), self.rounds.load(Relaxed));
        let named = |prefix: &str| {
            (0..rounds).map(|round| format!("{prefix}{round}")).collect::<BTreeSet<_>>()
        };
        for tag in &self.tags {
            eventually("eviction", || {
                query::<usize>(&mut client, &format!("ZCARD room:{tag}")) == rounds + 1
            });
            assert_eq!(
                query::<BTreeSet<String>>(&mut client, &format!("EXPSET.MEMBERS room:{tag}")),
                named("stays")
            );
            let entries: Vec<(String, Vec<String>)> =
                query(&mut client, &format!("XRANGE left:{tag} - +"));
            assert_eq!(entries.len(), rounds, "{tag}");
            assert_eq!(
                entries.into_iter().map(|(_, fields)| fields[3].clone()).collect::<BTreeSet<_>>(),
                named("goes")
            );
        }
    }
}

/// After slots 0 to 99 have moved from node 0 to node 1.
fn assert_only_the_owner_has_data(cluster: &Cluster) {
    cluster.nodes[0].check("DBSIZE ~> 0");
    cluster.nodes[0].await_info("expset_tracked_keys", "0");
    for (primary, replica) in cluster.nodes.iter().zip(&cluster.nodes[3..]) {
        replica.catch_up_with(primary);
        eventually("the replica to agree", || replica.digest() == primary.digest());
        assert_eq!(primary.stat("events_lost"), 0);
    }
}

#[test]
fn commands_are_routed_and_streams_land_in_their_sets_slot() {
    let cluster = Cluster::start(announcing(), false);
    let node = &cluster.nodes[0];
    node.check(
        "CONFIG SET expset.rules 'room:* STREAM left' => -a cluster needs {}
         EXPSET.ADD {a} x 1 => -MOVED
         EXPSET.CARD {a} => -MOVED
         EXPSET.INTER 1 {a} => -MOVED
         EXPSET.INTER 2 {b} {a} => -CROSSSLOT
         EXPSET.INTER 2.0 {b} {a} => -CROSSSLOT
         EXPSET.INTERCARD 1 {a} LIMIT 1 => -MOVED
         EXPSET.INTERCARD 2 {b} {a} => -CROSSSLOT
         EXPSET.INTERCARD 2.0 {b} {f} => -CROSSSLOT
         EXPSET.INTERCARD 1 {b} LIMIT 1 => 0
         EXPSET.INTER 2147483647 {b} => -numkeys
         EXPSET.MADD room:{b}:1 x 0.01 y 9999
         SADD friends:{b} y
         XLEN left:{b} ~> 1
         EXPSET.INTER 2 room:{b}:1 friends:{b} => [y]
         EXPSET.ADDAT room:{b}:1 y 1.5e9
         XLEN left:{b} => 2",
    );
    let misrouted = node.run("EXPSET.UNION 1.0 {a}");
    assert!(misrouted.matches("-MOVED") || misrouted.matches("-plain digits"), "{misrouted}");
    let untagged = (0..).map(|n| format!("room:{n}")).find(|key| cluster.slot(key) < 5000).unwrap();
    node.check(&format!("EXPSET.ADD {untagged} x 0.01\nEXISTS {untagged} ~> 0"));
    assert_eq!(node.stat("events_lost"), 1);
}

#[test]
fn neither_node_writes_while_a_set_and_its_stream_are_apart() {
    let cluster = Cluster::start(announcing(), false);
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    source.check(
        "EXPSET.MADD room:{b} first 0.001 stays 9999
         XLEN left:{b} ~> 1
         CONFIG SET expset.active-expire no
         ZADD room:{b} 1.5e12 second",
    );
    let slot = cluster.begin_migration("{b}", 0, 1);
    cluster.migrate_key("left:{b}", 0, 1);
    source.check("EXPSET.INTERCARD 2 room:{b} left:{b} => -TRYAGAIN");
    source.ok("CONFIG SET expset.active-expire yes");
    eventually("the source to wait", || source.stat("eviction_errors") > 0);
    source.check("DBSIZE => 1\nZCARD room:{b} => 3");
    cluster.migrate_key("room:{b}", 0, 1);
    eventually("the target to wait", || target.stat("eviction_errors") > 0);
    target.check("ASKING\nZCARD room:{b} => 3\nASKING\nEXPSET.MEMBERS room:{b} => [stays]");
    cluster.end_migration(slot, 1);
    target.check("ZCARD room:{b} ~> 2\nXLEN left:{b} => 2");
    assert_eq!(source.stat("events_lost") + target.stat("events_lost"), 0);
}

#[test]
fn a_reshard_with_redis_cli_loses_nothing() {
    let cluster = Cluster::start(announcing(), true);
    let writer = Writer::start(&cluster, &tags_in_first_slots(&cluster));
    let mut reshard = cluster.nodes[0].cli();
    reshard.args([
        "--cluster",
        "reshard",
        &format!("127.0.0.1:{}", cluster.nodes[0].port()),
        "--cluster-yes",
    ]);
    reshard.args([
        "--cluster-from",
        &cluster.id(0),
        "--cluster-to",
        &cluster.id(1),
        "--cluster-slots",
        "100",
    ]);
    let output = reshard.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    writer.stop_and_verify(&cluster);
    assert_only_the_owner_has_data(&cluster);
}

#[test]
fn an_atomic_slot_migration_loses_nothing() {
    let probe = Setup::default().start();
    if !probe.has_command("cluster|migration") && !probe.has_command("cluster|migrateslots") {
        return skip("this server has no atomic slot migration");
    }
    let cluster = Cluster::start(announcing(), true);
    let tags = tags_in_first_slots(&cluster);
    let (source, target) = (&cluster.nodes[0], &cluster.nodes[1]);
    // Large enough to arrive in batches, and touched by nobody afterwards.
    let untouched = format!("large:{}", tags[0]);
    source.fill(&untouched, 2000, harness::unix_ms() + 3_600_000);
    let writer = Writer::start(&cluster, &tags);
    if probe.is_valkey() {
        source.ok(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE 0 99 NODE {}", cluster.id(1)));
    } else {
        target.ok("CLUSTER MIGRATION IMPORT 0 99");
    }
    target.check(&format!("EXPSET.CARD {untouched} ~> 2000"));
    writer.stop_and_verify(&cluster);
    assert_only_the_owner_has_data(&cluster);
    assert_eq!(target.stat("tracked_keys"), tags.len() as i64 + 1);
}

#[test]
fn a_replica_takes_over_from_a_killed_primary() {
    let mut cluster = Cluster::start(announcing().aof().config("appendfsync no"), true);
    let tags = tags_in_first_slots(&cluster);
    // Replication is asynchronous, so only what the replica has confirmed must survive.
    cluster.nodes[0].check("CONFIG SET expset.active-expire no\nEXPSET.MADD room:{b} goes 0.001 stays 9999\nWAIT 1 0 => 1");
    cluster.nodes[3].check("READONLY\nEXPSET.MEMBERS room:{b} ~> [stays]");
    let writer = Writer::start(&cluster, &["{c}", "{a}"].map(Into::into));
    cluster.nodes[0].kill();
    cluster.nodes[3].await_info("role", "master");
    cluster.nodes[3].check("ZRANGE room:{b} 1 -1 ~> [stays]\nXLEN left:{b} => 1");
    // The old primary comes back with the expired member in its AOF, and must not evict it.
    cluster.nodes[0].restart();
    cluster.nodes[0].await_info("role", "slave");
    writer.stop_and_verify(&cluster);
    Writer::start(&cluster, &tags).stop_and_verify(&cluster);
    cluster.nodes[0].catch_up_with(&cluster.nodes[3]);
    assert_eq!(
        (cluster.nodes[0].digest(), cluster.nodes[0].stat("expired_members")),
        (cluster.nodes[3].digest(), 0)
    );
}
