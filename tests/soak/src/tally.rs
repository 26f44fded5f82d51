//! What the run did, and what it found wrong.

use std::fmt::Display;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const EXAMPLES_SHOWN: usize = 10;

pub static WRITES: Count = Count::new("writes checked");
pub static EXAMPLES: Count = Count::new("runs of the README's example");
pub static SNAPSHOTS: Count = Count::new("snapshots");
pub static ENTRIES: Count = Count::new("feed entries read");
pub static MESSAGES: Count = Count::new("messages to watchers");
pub static FORCED_SNAPSHOTS: Count = Count::new("snapshots forced by a full inbox, at least");
pub static INBOX_OUTCOMES: Count = Count::new("waits that ended by inbox");
pub static DESERTIONS: Count = Count::new("waits whose inbox ended first");
pub static GRANTS: Count = Count::new("leases granted");
pub static WAITS: Count = Count::new("waits checked for their order");
pub static SETTLEMENTS: Count = Count::new("settlements checked");
pub static RESENDS: Count = Count::new("resends");
pub static KILLS: Count = Count::new("kills");
pub static FAILOVERS: Count = Count::new("failovers");
pub static RESHARDS: Count = Count::new("reshards, key by key");
pub static ATOMIC_RESHARDS: Count = Count::new("reshards, atomic");

pub static LOST: Count = Count::new("members lost");
pub static REVIVED: Count = Count::new("members revived");
pub static WRONG_DATA: Count = Count::new("wrong values or holders");
pub static WRONG_LINKS: Count = Count::new("wrong links");
pub static WRONG_LIMITS: Count = Count::new("wrong limits or sums");
pub static LEFTOVERS: Count = Count::new("members or records left behind");
pub static DRIFTS: Count = Count::new("silent drifts");
pub static OVERFULL: Count = Count::new("more holders than slots");
pub static OVERTAKEN: Count = Count::new("waiters overtaken");
pub static ASLEEP: Count = Count::new("waiters left asleep");
pub static STALE_TOKENS: Count = Count::new("tokens that did not rise");
pub static LEAKED_WAITERS: Count = Count::new("waiters leaked");
pub static WRONG_COPIES: Count = Count::new("copies that differ");
pub static UNHEARD: Count = Count::new("grants that reach nobody");
pub static LEAKED_INBOXES: Count = Count::new("inboxes leaked");
pub static MEMORY_GROWTH: Count = Count::new("memory growth in KiB");

pub struct Count {
    name: &'static str,
    value: AtomicUsize,
}

impl Count {
    const fn new(name: &'static str) -> Self {
        Self { name, value: AtomicUsize::new(0) }
    }

    pub fn get(&self) -> usize {
        self.value.load(Relaxed)
    }

    pub fn add(&self, amount: usize) {
        self.value.fetch_add(amount, Relaxed);
    }

    /// Counts one error, and prints the first few.
    pub fn found(&self, what: impl Display) {
        if self.value.fetch_add(1, Relaxed) < EXAMPLES_SHOWN {
            println!("ERROR at {}, {}: {what}", harness::unix_ms(), self.name);
        }
    }
}

pub fn report() -> ExitCode {
    let work = [
        &WRITES,
        &EXAMPLES,
        &SNAPSHOTS,
        &ENTRIES,
        &MESSAGES,
        &FORCED_SNAPSHOTS,
        &INBOX_OUTCOMES,
        &DESERTIONS,
        &GRANTS,
        &WAITS,
        &SETTLEMENTS,
        &RESENDS,
        &KILLS,
        &FAILOVERS,
        &RESHARDS,
        &ATOMIC_RESHARDS,
    ];
    let errors = [
        &LOST,
        &REVIVED,
        &WRONG_DATA,
        &WRONG_LINKS,
        &WRONG_LIMITS,
        &LEFTOVERS,
        &DRIFTS,
        &OVERFULL,
        &OVERTAKEN,
        &ASLEEP,
        &STALE_TOKENS,
        &LEAKED_WAITERS,
        &WRONG_COPIES,
        &UNHEARD,
        &LEAKED_INBOXES,
        &MEMORY_GROWTH,
    ];
    for counts in [&work[..], &errors] {
        println!();
        counts.iter().for_each(|count| println!("{}: {}", count.name, count.get()));
    }
    let checked_something =
        [&WRITES, &EXAMPLES, &ENTRIES, &MESSAGES, &INBOX_OUTCOMES, &WAITS, &SETTLEMENTS]
            .iter()
            .all(|count| count.get() > 0);
    let passed = checked_something && errors.iter().all(|count| count.get() == 0);
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
