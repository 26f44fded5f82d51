//! The servers, and the faults that befall them.

mod pair;
mod reshard;
mod shards;

use harness::{Server, Setup, eventually};
pub use pair::Pair;
pub use shards::Shards;

use crate::keys::RULES;
use crate::load::Load;
use crate::router::EntryPort;
use crate::tally::{FORCED_SNAPSHOTS, KILLS};

const IO_THREADS: usize = 2;

pub trait Topology {
    fn entry(&self) -> &EntryPort;

    fn nodes(&self) -> &[Server];

    /// The primary that has `key`, and its replica.
    fn copies_of(&self, key: &str) -> [&Server; 2];

    fn await_replicas(&self);

    /// The faults take turns, so that a short run has each. Returns its name, once it is over.
    fn inject_fault(&mut self, load: &Load) -> &'static str;
}

fn setup() -> Setup {
    let setup = Setup::default()
        .rules(RULES)
        .config(&format!("io-threads {IO_THREADS}"))
        .config("io-threads-do-reads yes");
    // So small that a slow watcher's inbox fills up.
    let setup = setup.config("expset.inbox-memory 1mb");
    // A short AOF keeps restarts quick.
    setup
        .config("auto-aof-rewrite-min-size 8mb")
        .config("latency-tracking no")
        .config("slowlog-max-len 0")
}

/// Valkey leaves its threads idle until it is very busy, and active ones spin, which starves a small
/// machine. So it has them only where and while there is load. A server refuses a setting that it lacks.
pub fn force_io_threads(server: &Server, forced: bool) {
    let (threads, events, always) = if forced { (IO_THREADS, 0, "yes") } else { (1, 2, "no") };
    server.run(&format!("CONFIG SET io-threads {threads}"));
    server.run(&format!("CONFIG SET events-per-io-thread {events}"));
    server.run(&format!("CONFIG SET io-threads-always-active {always}"));
}

/// They show that the load reached what it is meant to. A restart resets them.
pub fn read_counters(nodes: &[Server]) {
    nodes.iter().for_each(|node| FORCED_SNAPSHOTS.add(node.stat("snapshots_forced") as usize));
    let reads = |node: &Server| node.info("io_threaded_reads_processed").parse::<u64>().unwrap();
    let total: u64 = nodes.iter().map(reads).sum();
    println!("reads by IO threads, since each server's last start: {total}");
    assert!(total > 0, "the IO threads were never active");
}

/// After a full sync, a server has no usable AOF until it has rewritten it.
fn kill(server: &mut Server) {
    eventually("a whole AOF", || {
        let info = server.ok("INFO persistence").text();
        info.contains("aof_rewrite_in_progress:0") && info.contains("aof_rewrite_scheduled:0")
    });
    server.kill();
    KILLS.add(1);
}
