//! Two nodes that take turns as primary. Node 1 is killed again and again. Node 0 is never restarted,
//! so that a leak would show in its memory.

use harness::{Server, eventually};

use super::{Topology, kill, setup};
use crate::load::Load;
use crate::router::EntryPort;
use crate::tally::FAILOVERS;

pub struct Pair {
    nodes: [Server; 2],
    primary: usize,
    entry: EntryPort,
    faults: usize,
}

impl Pair {
    pub fn start() -> Self {
        let nodes = [setup().start(), setup().aof().start()];
        nodes[1].follow(&nodes[0]);
        Self { entry: EntryPort::new(nodes[0].port()), nodes, primary: 0, faults: 0 }
    }

    /// Node 0's memory without keys, clients or a replica. The server's own `used_memory_dataset` will
    /// not do: with IO threads it subtracts buffers that are long gone.
    pub fn resting_memory(&mut self) -> usize {
        self.hand_over_to(0);
        self.nodes[1].ok("REPLICAOF NO ONE");
        let node = &mut self.nodes[0];
        // Not `FLUSHALL`, which would also clear what the module has leaked.
        eventually("the keys to go", || {
            let keys = node.ok("KEYS *").texts();
            node.load(keys.iter().map(|key| format!("DEL {key}")));
            keys.is_empty()
        });
        node.check("SCRIPT FLUSH SYNC\nCONFIG SET repl-backlog-size 16kb");
        for field in [
            "connected_slaves",
            "lazyfree_pending_objects",
            "expset_scanning",
            "expset_tracked_keys",
        ] {
            node.await_info(field, "0");
        }
        node.await_heartbeats();
        // A new connection has buffers of a known size.
        node.reconnect();
        eventually("one client", || {
            node.field_of("INFO clients", "connected_clients").unwrap() == "1"
        });
        let bytes = |field| node.field_of("INFO memory", field).unwrap().parse::<usize>().unwrap();
        let resting = bytes("used_memory") - bytes("mem_total_replication_buffers");
        node.ok("CONFIG SET repl-backlog-size 1mb");
        self.nodes[1].follow(&self.nodes[0]);
        resting
    }

    fn hand_over_to(&mut self, node: usize) {
        if self.primary != node {
            self.nodes[self.primary].ok("FAILOVER");
            self.nodes[node].await_info("role", "master");
            self.announce_primary(node);
            self.nodes[1 - node].await_info("master_failover_state", "no-failover");
            self.await_replicas();
        }
    }

    fn announce_primary(&mut self, node: usize) {
        self.primary = node;
        self.entry.set(self.nodes[node].port());
        FAILOVERS.add(1);
    }

    fn kill_node_1(&mut self, load: &Load, primary_before: usize, primary_after: usize) {
        self.hand_over_to(primary_before);
        load.without_modelled_writes(|| {
            self.await_replicas();
            kill(&mut self.nodes[1]);
            if primary_after != primary_before {
                self.nodes[primary_after].ok("REPLICAOF NO ONE");
                self.announce_primary(primary_after);
            }
            self.nodes[1].restart_with_repaired_aof();
        });
        self.nodes[1 - self.primary].follow(&self.nodes[self.primary]);
    }
}

impl Topology for Pair {
    fn entry(&self) -> &EntryPort {
        &self.entry
    }

    fn nodes(&self) -> &[Server] {
        &self.nodes
    }

    fn copies_of(&self, _: &str) -> [&Server; 2] {
        [&self.nodes[self.primary], &self.nodes[1 - self.primary]]
    }

    fn await_replicas(&self) {
        self.nodes[1 - self.primary].catch_up_with(&self.nodes[self.primary]);
    }

    fn inject_fault(&mut self, load: &Load) -> &'static str {
        self.faults += 1;
        match self.faults % 4 {
            1 => {
                self.kill_node_1(load, 1, 1);
                "pair, primary killed and restarted"
            }
            2 => {
                self.kill_node_1(load, 1, 0);
                "pair, primary killed and replaced"
            }
            3 => {
                self.kill_node_1(load, 0, 0);
                "pair, replica killed"
            }
            _ => {
                self.hand_over_to(1 - self.primary);
                "pair, failover"
            }
        }
    }
}
