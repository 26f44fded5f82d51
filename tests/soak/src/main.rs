//! Mixed load with kills, failovers and resharding, against a model. The argument is how many minutes,
//! such as 5 or 0.3.
//!
//! A primary with a replica has the first part of the time, and a cluster the rest. In both:
//!
//! ```text
//! the jobs run, each on a thread -> a fault -> the jobs pause, and audit the servers -> again
//! ```

mod connection;
mod jobs;
mod keys;
mod load;
mod memory;
mod model;
mod router;
mod span;
mod tally;
mod topology;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use load::Load;
use memory::leaked_bytes;
use topology::{Pair, Shards, Topology, force_io_threads};

const PAIR_SHARE: f64 = 0.4;
/// The pair's load stops about this often, for its memory to be measured.
const CYCLE: Duration = Duration::from_secs(8);
/// With fewer, the memory could not rise twice.
const MIN_CYCLES: u32 = 5;
/// However short the run, a cluster has both kinds of reshard, a kill and a failover.
const MIN_CLUSTER_FAULTS: usize = 4;
const LOAD_BEFORE_FAULT: Duration = Duration::from_millis(500);

/// Injects at least `min_faults`, and more until `end`.
fn soak(topology: &mut impl Topology, min_faults: usize, end: Instant) {
    let load = Load::start(topology.entry());
    for faults in 1.. {
        let started = Instant::now();
        keys::TAGS.iter().for_each(|tag| force_io_threads(topology.copies_of(tag)[0], true));
        std::thread::sleep(LOAD_BEFORE_FAULT);
        let fault = topology.inject_fault(&load);
        topology.nodes().iter().for_each(|node| force_io_threads(node, false));
        let loaded = started.elapsed();
        load.audit(topology);
        println!(
            "{fault}: {:.1} s and an audit of {:.1} s, {} writes so far",
            loaded.as_secs_f64(),
            (started.elapsed() - loaded).as_secs_f64(),
            tally::WRITES.get()
        );
        if faults >= min_faults && Instant::now() + started.elapsed() / 2 >= end {
            return;
        }
    }
}

fn soak_pair(time: Duration) {
    let (started, mut pair) = (Instant::now(), Pair::start());
    let cycles = MIN_CYCLES.max(time.div_duration_f64(CYCLE) as u32);
    let mut memory = Vec::new();
    for cycle in 1..=cycles {
        soak(&mut pair, 1, started + time * cycle / cycles);
        let bytes = pair.resting_memory();
        println!("at rest: {bytes} bytes");
        memory.push(bytes);
        // On a slow machine, one fault can take longer than a cycle.
        if cycle >= MIN_CYCLES && started.elapsed() >= time {
            break;
        }
    }
    // In whole KiB, because the server's index of its backlog varies by some 100 bytes.
    tally::MEMORY_GROWTH.add(leaked_bytes(&memory) / 1024);
    topology::read_counters(pair.nodes());
}

fn main() -> ExitCode {
    let minutes: f64 =
        std::env::args().nth(1).and_then(|word| word.parse().ok()).expect("usage: soak MINUTES");
    let time = Duration::from_secs_f64(minutes * 60.0);
    let end = Instant::now() + time;
    soak_pair(time.mul_f64(PAIR_SHARE));
    let mut shards = Shards::start();
    soak(&mut shards, MIN_CLUSTER_FAULTS, end);
    topology::read_counters(shards.nodes());
    tally::report()
}
