//! A cluster of three primaries.

use redis::cluster::{ClusterClient, ClusterConnection};

use crate::{Server, Setup, T0, eventually, skip};

const SLOT_RANGES: [&str; 3] = ["0 5460", "5461 10922", "10923 16383"];

/// Nodes 0 to 2 start as primaries, and node `n + 3`, if there is one, as the replica of node `n`.
pub struct Cluster {
    pub nodes: Vec<Server>,
}

impl Cluster {
    pub fn start(setup: Setup, with_replicas: bool) -> Self {
        // A leap of a frozen clock must not look like a node's silence.
        let timeout = if setup.frozen { 36_000_000 } else { 3000 };
        let setup = setup.config(&format!("cluster-enabled yes\ncluster-node-timeout {timeout}"));
        let setup = setup
            .config("cluster-allow-replica-migration no")
            .config("cluster-replica-validity-factor 0");
        let nodes: Vec<_> = (0..if with_replicas { 6 } else { 3 }).map(|_| setup.start()).collect();
        for (index, node) in nodes.iter().enumerate() {
            node.ok(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            if let Some(range) = SLOT_RANGES.get(index) {
                node.ok(&format!("CLUSTER ADDSLOTSRANGE {range}"));
            }
        }
        for (index, node) in nodes.iter().enumerate() {
            nodes[..index]
                .iter()
                .for_each(|other| _ = node.ok(&format!("CLUSTER MEET 127.0.0.1 {}", other.port())));
        }
        let cluster = Self { nodes };
        for (index, replica) in cluster.nodes.iter().enumerate().skip(3) {
            replica.check(&format!("CLUSTER REPLICATE {} ~> OK", cluster.id(index - 3)));
            replica.catch_up_with(&cluster.nodes[index - 3]);
        }
        for node in &cluster.nodes {
            eventually("the cluster to form", || {
                // A new node waits for some seconds before it serves.
                if setup.frozen {
                    cluster.advance_clocks(100);
                }
                node.field_of("CLUSTER INFO", "cluster_state").unwrap() == "ok"
                    && (0..cluster.nodes.len() - 3).all(|n| cluster.knows_replica_of(node, n))
            });
        }
        // Valkey tells a failover from a migration by the shard id, which a replica can learn late.
        for (primary, replica) in cluster.nodes.iter().zip(&cluster.nodes[3..]) {
            let shard = |node: &Server| node.ok("CLUSTER MYSHARDID").text();
            if primary.is_valkey() {
                eventually("one shard id", || shard(primary) == shard(replica));
            }
        }
        cluster
    }

    /// Gossip says that a node is a replica before the node itself says of whom. A primary that
    /// does not know yet takes a failover for a migration, and stays on as an empty primary.
    pub fn knows_replica_of(&self, observer: &Server, primary: usize) -> bool {
        let primary_id = self.id(primary);
        observer.ok("CLUSTER NODES").text().lines().any(|line| {
            let fields: Vec<_> = line.split(' ').collect();
            matches!(fields[..], [_, _, flags, id, ..] if flags.contains("slave") && id == primary_id)
        })
    }

    /// For a frozen setup.
    pub fn advance_clocks(&self, ms: i64) {
        self.nodes.iter().for_each(|node| node.set_clock(node.now() - T0 + ms));
    }

    pub fn id(&self, node: usize) -> String {
        self.nodes[node].ok("CLUSTER MYID").text()
    }

    pub fn slot(&self, key: &str) -> i64 {
        self.nodes[0].ok(&format!("CLUSTER KEYSLOT {key}")).int()
    }

    /// Opens a key-by-key migration of `key`'s slot, and returns the slot.
    pub fn begin_migration(&self, key: &str, from: usize, to: usize) -> i64 {
        let slot = self.slot(key);
        self.nodes[to].ok(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", self.id(from)));
        self.nodes[from].ok(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", self.id(to)));
        slot
    }

    pub fn migrate_key(&self, key: &str, from: usize, to: usize) {
        self.nodes[from]
            .check(&format!("MIGRATE 127.0.0.1 {} {key} 0 9999 => OK", self.nodes[to].port()));
    }

    pub fn end_migration(&self, slot: i64, to: usize) {
        for node in [to, (to + 1) % 3, (to + 2) % 3] {
            self.nodes[node].ok(&format!("CLUSTER SETSLOT {slot} NODE {}", self.id(to)));
        }
    }

    /// Starts to move `key`'s whole slot in one step, or says that this server cannot.
    pub fn begin_atomic_migration(&self, key: &str, from: usize, to: usize) -> bool {
        let (slot, source) = (self.slot(key), &self.nodes[from]);
        if source.has_command("cluster|migrateslots") {
            source
                .ok(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", self.id(to)));
        } else if source.has_command("cluster|migration") {
            self.nodes[to].ok(&format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
        } else {
            skip("this server has no atomic slot migration");
            return false;
        }
        true
    }

    /// A cluster-aware client, which follows redirections.
    pub fn connect(&self) -> ClusterConnection {
        let urls = self.nodes.iter().map(|node| format!("redis://127.0.0.1:{}", node.port()));
        ClusterClient::new(urls).unwrap().get_connection().unwrap()
    }
}
