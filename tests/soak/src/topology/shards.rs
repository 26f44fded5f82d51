//! A cluster of three shards, each a primary and a replica. Shard `n` is the nodes `n` and `n + 3`.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use harness::{Cluster, Server, eventually};

use super::{Topology, kill, reshard, setup};
use crate::keys::{TAGS, tag_of};
use crate::load::Load;
use crate::router::EntryPort;
use crate::tally::FAILOVERS;

const SHARDS: usize = 3;
/// The server gives up on a manual failover after 5 s.
const FAILOVER_RETRY: Duration = Duration::from_secs(6);

pub struct Shards {
    cluster: Cluster,
    /// Each shard's primary node.
    primaries: [usize; SHARDS],
    /// Each tag's slot and shard.
    places: BTreeMap<&'static str, (i64, usize)>,
    entry: EntryPort,
    faults: usize,
}

fn partner(node: usize) -> usize {
    (node + SHARDS) % (2 * SHARDS)
}

/// The port of the primary that `node` takes for the owner of `slot`.
fn owner(node: &Server, slot: i64) -> Option<u16> {
    let ranges = node.ok("CLUSTER SLOTS").items();
    let mut ranges = ranges.iter().map(|range| range.items());
    let range = ranges.find(|range| (range[0].int()..=range[1].int()).contains(&slot))?;
    Some(range[2].items()[1].int() as u16)
}

impl Shards {
    pub fn start() -> Self {
        // A busy machine must not cause a failover, which could lose modelled writes.
        let setup =
            setup().aof().config("appendfsync no").config("cluster-replica-no-failover yes");
        let cluster = Cluster::start(setup, true);
        for node in &cluster.nodes {
            node.ok("READONLY");
        }
        let place = |tag| {
            let (slot, nodes) = (cluster.slot(tag), &cluster.nodes);
            let shard = nodes.iter().position(|node| Some(node.port()) == owner(node, slot));
            (tag, (slot, shard.unwrap()))
        };
        let (places, entry) = (TAGS.map(place).into(), EntryPort::new(cluster.nodes[0].port()));
        Self { cluster, primaries: [0, 1, 2], places, entry, faults: 0 }
    }

    fn primary(&self, shard: usize) -> &Server {
        &self.cluster.nodes[self.primaries[shard]]
    }

    fn replica(&self, shard: usize) -> &Server {
        &self.cluster.nodes[partner(self.primaries[shard])]
    }

    /// Until every node knows who has each slot, and who is whose replica.
    fn await_agreement(&self) {
        for node in &self.cluster.nodes {
            eventually("the cluster to agree", || {
                let knows =
                    |(slot, shard): &_| owner(node, *slot) == Some(self.primary(*shard).port());
                self.places.values().all(knows)
                    && self.primaries.iter().all(|n| self.cluster.knows_replica_of(node, *n))
                    && node.field_of("CLUSTER INFO", "cluster_state").unwrap() == "ok"
            });
        }
    }

    fn fail_over(&mut self, shard: usize, command: &str) {
        let (replica, mut asked) = (self.replica(shard), None::<Instant>);
        eventually("the failover", || {
            let promoted = replica.info("role") == "master";
            if !promoted && asked.is_none_or(|time| time.elapsed() > FAILOVER_RETRY) {
                replica.run(command);
                asked = Some(Instant::now());
            }
            promoted
        });
        self.primaries[shard] = partner(self.primaries[shard]);
        FAILOVERS.add(1);
    }

    fn kill_node(&mut self, node: usize, load: &Load) {
        load.without_modelled_writes(|| {
            self.await_replicas();
            self.entry.set(self.cluster.nodes[partner(node)].port());
            kill(&mut self.cluster.nodes[node]);
            if self.primaries.contains(&node) {
                self.fail_over(node % SHARDS, "CLUSTER FAILOVER TAKEOVER");
            }
            let server = &mut self.cluster.nodes[node];
            server.restart_with_repaired_aof();
            server.ok("READONLY");
            server.await_info("role", "slave");
        });
    }

    fn move_slot(&mut self, tag: &'static str, atomic: bool) -> &'static str {
        let (slot, from) = self.places[tag];
        let to = (from + fastrand::usize(1..SHARDS)) % SHARDS;
        self.places.insert(tag, (slot, to));
        let (source, target) = (self.primary(from), self.primary(to));
        if atomic && reshard::start_atomic(slot, source, target) {
            return "cluster, atomic reshard";
        }
        reshard::key_by_key(slot, source, target, self.primary(SHARDS - from - to));
        "cluster, reshard key by key"
    }
}

impl Topology for Shards {
    fn entry(&self) -> &EntryPort {
        &self.entry
    }

    fn nodes(&self) -> &[Server] {
        &self.cluster.nodes
    }

    fn copies_of(&self, key: &str) -> [&Server; 2] {
        let (_, shard) = self.places[tag_of(key)];
        [self.primary(shard), self.replica(shard)]
    }

    fn await_replicas(&self) {
        (0..SHARDS).for_each(|shard| self.replica(shard).catch_up_with(self.primary(shard)));
    }

    fn inject_fault(&mut self, load: &Load) -> &'static str {
        let tag = fastrand::choice(TAGS).unwrap();
        let (_, shard) = self.places[tag];
        self.faults += 1;
        let name = match self.faults % 8 {
            2 => self.move_slot(tag, true),
            3 => {
                self.kill_node(self.primaries[shard], load);
                "cluster, primary killed and replaced"
            }
            4 => {
                self.fail_over(shard, "CLUSTER FAILOVER");
                "cluster, failover"
            }
            7 => {
                self.kill_node(partner(self.primaries[shard]), load);
                "cluster, replica killed"
            }
            _ => self.move_slot(tag, false),
        };
        self.await_agreement();
        self.await_replicas();
        name
    }
}
