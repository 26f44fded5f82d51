//! How long an eviction slice may run, and how often refused keys are tried again.
//!
//! A slice takes `slice-us` for as long as that finishes the work. Once one does not, latency
//! yields to memory: the next grows with the time that clients took, and goes on until it has
//! evicted more members than they added. On a quiet server both terms are zero.

use std::time::{Duration, Instant};

use super::time::Millis;

/// The server's timers rest about this long between slices even when no client is there.
const TIMER_REST: Duration = Duration::from_millis(2);
/// Behind busy clients, a slice gets this fraction of their time, whatever they did.
const CLIENT_TIME_DIVISOR: u32 = 4;
/// One slow command must not earn a slice that is as noticeable as itself.
const MOST_FOR_CLIENT_TIME: Duration = Duration::from_millis(25);
/// Behind writers, it may take this multiple of their time. Announcing a member costs several
/// times what adding it did.
const CLIENT_TIME_MULTIPLE: u32 = 16;
/// What falls due now was written a ttl ago, before eviction slowed the writers down. At 2, a
/// writer of new keys left 1.7 times the live members stored.
const EVICTIONS_PER_ADDITION: usize = 8;

#[derive(Default)]
pub struct Pacer {
    /// When the last slice ended, if it took all of `slice-us`.
    behind_since: Option<Instant>,
    added_since: usize,
}

pub struct Budget {
    least: Duration,
    most: Duration,
    owed: usize,
}

impl Budget {
    pub fn allows(&self, elapsed: Duration, evicted: usize) -> bool {
        elapsed < self.least || (evicted < self.owed && elapsed < self.most)
    }
}

impl Pacer {
    pub fn members_added(&mut self, count: usize) {
        self.added_since = self.added_since.saturating_add(count);
    }

    pub fn budget(&self, slice: Duration, now: Instant) -> Budget {
        let gap = self.behind_since.map_or(Duration::ZERO, |ended| now - ended);
        Budget {
            least: slice
                + MOST_FOR_CLIENT_TIME.min(gap.saturating_sub(TIMER_REST) / CLIENT_TIME_DIVISOR),
            most: slice + gap * CLIENT_TIME_MULTIPLE,
            owed: self.added_since.saturating_mul(EVICTIONS_PER_ADDITION),
        }
    }

    pub fn slice_ended(&mut self, now: Instant, was_full: bool) {
        *self = Self { behind_since: was_full.then_some(now), added_since: 0 };
    }
}

const SOONEST_RETRY: Millis = 100;
const LATEST_RETRY: Millis = 30_000;
const RETRIES_PER_MILLI: i64 = 20;

/// Spreads retries out, so that a million refused keys do not become a busy loop.
#[derive(Default)]
pub struct Retries {
    /// The latest retry handed out, in fractions of a millisecond.
    latest: i64,
}

impl Retries {
    pub fn next(&mut self, now: Millis) -> Millis {
        let after = |delay: Millis| (now + delay) * RETRIES_PER_MILLI;
        self.latest = (self.latest + 1).clamp(after(SOONEST_RETRY), after(LATEST_RETRY));
        self.latest / RETRIES_PER_MILLI
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn budget_after(was_full: bool, gap: Duration, added: usize) -> Budget {
        let (mut pacer, ended) = (Pacer::default(), Instant::now());
        pacer.slice_ended(ended, was_full);
        pacer.members_added(added);
        pacer.budget(ms(1), ended + gap)
    }

    #[test]
    fn slices_stay_short_while_keeping_up_and_on_a_quiet_server() {
        for budget in [budget_after(false, ms(100), 50_000), budget_after(true, ms(2), 0)] {
            assert!(budget.allows(ms(1) / 2, 0));
            assert!(!budget.allows(ms(1), 0));
        }
    }

    #[test]
    fn slices_grow_with_the_time_that_clients_took() {
        let budget = budget_after(true, ms(42), 0);
        assert!(budget.allows(ms(10), 0) && !budget.allows(ms(11), 0));
        assert!(!budget_after(true, ms(3_600_000), 0).allows(ms(26), 0));
    }

    #[test]
    fn a_slice_outruns_the_writers_but_not_for_ever() {
        let budget = budget_after(true, ms(10), 5000);
        assert!(budget.allows(ms(20), 5000));
        assert!(!budget.allows(ms(20), 40_000));
        assert!(!budget.allows(ms(161), 0));
    }

    #[test]
    fn retries_spread_out_and_come_back_after_the_clock_does() {
        let mut retries = Retries::default();
        assert_eq!(retries.next(9_000_000), 9_000_100);
        assert_eq!((0..20_000).map(|_| retries.next(9_000_000)).last(), Some(9_001_100));
        assert_eq!(retries.next(0), LATEST_RETRY);
    }
}
