//! The counters in `INFO expset`, and warnings about the ones that mean trouble.

use std::ffi::CStr;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::error::Quoted;
use crate::server::{Global, log_warning};

pub static EXPIRED_MEMBERS: Counter = Counter::new(c"expired_members");
pub static EVENTS_PUBLISHED: Counter = Counter::new(c"events_published");
pub static EVENTS_STREAMED: Counter = Counter::new(c"events_streamed");
pub static EVENTS_LOST: Counter = Counter::new(c"events_lost");
pub static EVICTION_ERRORS: Counter = Counter::new(c"eviction_errors");
pub static FEED_ENTRIES: Counter = Counter::new(c"feed_entries");
pub static LINK_ERRORS: Counter = Counter::new(c"link_errors");
pub static HEADERS_REPAIRED: Counter = Counter::new(c"headers_repaired");
pub static HEADERS_LOST: Counter = Counter::new(c"headers_lost");
pub static REPAIRS_SKIPPED: Counter = Counter::new(c"repairs_skipped");
pub static LEASE_GRANTS: Counter = Counter::new(c"lease_grants");
pub static LEASE_REFUSALS: Counter = Counter::new(c"lease_refusals");
pub static LEASE_TIMEOUTS: Counter = Counter::new(c"lease_timeouts");
pub static LIMIT_GRANTS: Counter = Counter::new(c"limit_grants");
pub static LIMIT_REFUSALS: Counter = Counter::new(c"limit_refusals");
pub static LIMIT_TIMEOUTS: Counter = Counter::new(c"limit_timeouts");
pub static SNAPSHOTS_FORCED: Counter = Counter::new(c"snapshots_forced");
pub static KEY_VISITS: Counter = Counter::new(c"key_visits");
pub static LONGEST_SLICE_US: Counter = Counter::new(c"longest_slice_us");

static ALL: &[&Counter] = &[
    &EXPIRED_MEMBERS,
    &EVENTS_PUBLISHED,
    &EVENTS_STREAMED,
    &EVENTS_LOST,
    &EVICTION_ERRORS,
    &FEED_ENTRIES,
    &LINK_ERRORS,
    &HEADERS_REPAIRED,
    &HEADERS_LOST,
    &REPAIRS_SKIPPED,
    &LEASE_GRANTS,
    &LEASE_REFUSALS,
    &LEASE_TIMEOUTS,
    &LIMIT_GRANTS,
    &LIMIT_REFUSALS,
    &LIMIT_TIMEOUTS,
    &SNAPSHOTS_FORCED,
    &KEY_VISITS,
    &LONGEST_SLICE_US,
];

const TIME_BETWEEN_WARNINGS: Duration = Duration::from_secs(10);

pub struct Counter {
    name: &'static CStr,
    value: AtomicU64,
    last_warning: Global<Option<Instant>>,
}

impl Counter {
    const fn new(name: &'static CStr) -> Self {
        Self { name, value: AtomicU64::new(0), last_warning: Global::new(None) }
    }

    pub fn add(&self, count: usize) {
        self.value.fetch_add(count as u64, Relaxed);
    }

    pub fn raise_to(&self, value: u64) {
        self.value.fetch_max(value, Relaxed);
    }

    /// Counts every time, but logs at a bounded rate.
    pub fn add_and_warn(&self, count: usize, key: &[u8], what_happened: fmt::Arguments<'_>) {
        self.add(count);
        self.last_warning.with(|last| {
            if last.is_none_or(|last| last.elapsed() >= TIME_BETWEEN_WARNINGS) {
                *last = Some(Instant::now());
                let (name, total) = (self.name.to_string_lossy(), self.value.load(Relaxed));
                log_warning(&format!(
                    "key {}: {what_happened} (expset_{name}:{total})",
                    Quoted::new(key)
                ));
            }
        });
    }
}

pub fn counters() -> impl Iterator<Item = (&'static CStr, u64)> {
    ALL.iter().map(|counter| (counter.name, counter.value.load(Relaxed)))
}
