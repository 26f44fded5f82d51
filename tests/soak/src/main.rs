//! Mixed load with kills and failovers, against a model. The argument is how many minutes.
//!
//! Two nodes take turns as primary. One is killed again and again. The other is never restarted,
//! so that a leak would show in its memory.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use fastrand::Rng;
use harness::{Server, Setup, unix_ms};

const RULES: &str = "adopted:* ADOPT ms DEADLINE; deadline:* PUBLISH STREAM left MAXLEN 1000";
const KINDS: [&str; 3] = ["deadline", "window", "adopted"];
const KEYS_OF_EACH_KIND: usize = 100;
const WINDOW: i64 = 2000;
const FAULTS_PER_CYCLE: usize = 8;

#[derive(Default)]
struct Soak {
    /// Each key's members, with their deadlines.
    model: BTreeMap<String, BTreeMap<String, i64>>,
    writes: usize,
    lost: usize,
    revived: usize,
}

impl Soak {
    /// Every write carries its own time, so the model knows each deadline exactly.
    fn write(&mut self, primary: &Server, random: &mut Rng) {
        let now = unix_ms();
        let mut command = |_| {
            let kind = random.choice(KINDS).unwrap();
            let (key, member) = (
                format!("{kind}:{}", random.usize(..KEYS_OF_EACH_KIND)),
                format!("m{}", random.u16(..400)),
            );
            let deadline = now + if kind == "window" { WINDOW } else { random.i64(1..3000) };
            let set = self.model.entry(key.clone()).or_default();
            if random.u8(..10) == 0 {
                set.remove(&member);
                return format!("EXPSET.REM {key} {member}");
            }
            set.insert(member.clone(), deadline);
            match kind {
                "deadline" => format!("EXPSET.PADDAT {key} {member} {deadline}"),
                "window" => format!("EXPSET.TOUCH {key} {member} {} PAT {now}", WINDOW / 1000),
                _ => format!("ZADD {key} {deadline} {member}"),
            }
        };
        primary.load((0..1000).map(&mut command).collect::<Vec<_>>());
        self.writes += 1000;
    }

    fn verify(&mut self, server: &Server) {
        for (key, members) in &self.model {
            let before = unix_ms();
            let shown: BTreeSet<_> =
                server.ok(&format!("EXPSET.MEMBERS {key}")).texts().into_iter().collect();
            let after = unix_ms();
            self.lost += members
                .iter()
                .filter(|(member, deadline)| **deadline > after && !shown.contains(*member))
                .count();
            self.revived += shown
                .iter()
                .filter(|member| members.get(*member).is_none_or(|deadline| *deadline <= before))
                .count();
        }
    }
}

/// Returns the new primary.
fn hand_over(nodes: &[Server; 2], primary: usize) -> usize {
    nodes[primary].ok("FAILOVER");
    nodes[primary].await_info("role", "slave");
    nodes[primary].catch_up_with(&nodes[1 - primary]);
    1 - primary
}

/// Returns the new primary. Node 1 is the one that gets killed.
fn inject_fault(nodes: &mut [Server; 2], primary: usize, random: &mut Rng) -> usize {
    // Replication is asynchronous, and a write that no replica has yet is not the module's to keep.
    nodes[1 - primary].catch_up_with(&nodes[primary]);
    let new_primary = match (random.u8(..3), primary) {
        (0, _) => hand_over(nodes, primary),
        (1, 1) => {
            nodes[1].kill();
            nodes[0].ok("REPLICAOF NO ONE");
            nodes[1].restart();
            0
        }
        _ => {
            nodes[1].restart();
            primary
        }
    };
    nodes[1 - new_primary].follow(&nodes[new_primary]);
    new_primary
}

/// Node 0's memory once every set has expired, less what the server counts as its own overhead.
/// That differs by role, so node 0 must be the primary.
fn resting_memory(node: &Server) -> i64 {
    node.check("KEYS * ~> [left]\nDEL left");
    node.await_info("lazyfree_pending_objects", "0");
    node.await_info("expset_scanning", "0");
    node.await_heartbeats();
    node.info("used_memory_dataset").parse().unwrap()
}

fn main() {
    let minutes: f64 =
        std::env::args().nth(1).and_then(|word| word.parse().ok()).expect("usage: soak MINUTES");
    let setup =
        Setup::default().rules(RULES).config("latency-tracking no").config("slowlog-max-len 0");
    let mut nodes = [setup.start(), setup.aof().start()];
    nodes[1].follow(&nodes[0]);
    let (mut soak, mut random, started) = (Soak::default(), Rng::with_seed(1), Instant::now());
    let (mut primary, mut memory) = (0, Vec::new());
    while started.elapsed().as_secs_f64() < minutes * 60.0 || memory.len() < 4 {
        for _ in 0..FAULTS_PER_CYCLE {
            let writing = Instant::now();
            while writing.elapsed() < Duration::from_millis(700) {
                soak.write(&nodes[primary], &mut random);
            }
            primary = inject_fault(&mut nodes, primary, &mut random);
            nodes.iter().for_each(|node| soak.verify(node));
        }
        if primary == 1 {
            primary = hand_over(&nodes, primary);
        }
        memory.push(resting_memory(&nodes[0]));
        let faults = memory.len() * FAULTS_PER_CYCLE;
        println!(
            "{:>4} s: {} writes, {faults} faults, {} bytes at rest",
            started.elapsed().as_secs(),
            soak.writes,
            memory[memory.len() - 1]
        );
    }
    // Buffers come and go, but a leak lifts the floor. The first cycle only warms up.
    let (early, late) = memory[1..].split_at(memory.len() / 2);
    let growth = (late.iter().min().unwrap() - early.iter().min().unwrap()).max(0);
    println!(
        "members lost: {}\nmembers revived: {}\nmemory growth: {growth} bytes",
        soak.lost, soak.revived
    );
    assert_eq!((soak.lost, soak.revived, growth), (0, 0, 0));
}
