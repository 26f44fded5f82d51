//! How long a slice of active expiry may run, and how often refused keys are tried again.
//!
//! While expiry keeps up, a slice runs for `slice-us`. Once a slice ends with work left, expiry is
//! *behind*, and slices grow so that memory does not:
//!
//! ```text
//! gap    = the time that clients took since the last slice
//! owed   = 8 x the members added while behind   - the members removed since
//! credit = 16 x all gaps while behind           - the slices run since
//!
//! run for  slice-us + (gap - 2 ms) / 4, which adds at most 25 ms,
//! and then while members are owed and credit is left,
//! but never past 45 ms, or `slice-us` if that is more
//! ```
//!
//! During a scan of the whole keyspace, a slice may also run for 5 x `slice-us`, with the same limit.
//!
//! For example, a `MADD` of 100,000 members takes 100 ms while expiry is behind. Then 800,000 are
//! owed, with 1.6 s of credit. The next slices take 45 ms each, with clients served in between,
//! until either figure is used up or no expired member is left.

use std::time::{Duration, Instant};

use crate::format::time::Millis;

/// The server's timers rest about this long between slices even when no client is there.
const TIMER_REST: Duration = Duration::from_millis(2);
const GAP_DIVISOR: u32 = 4;
const MAX_FOR_GAP: Duration = Duration::from_millis(25);
/// The promise is 50 ms. The rest is for the last batch, and for replicating what the slice did.
const MAX_SLICE: Duration = Duration::from_millis(45);
/// Sets do not expire until a scan has found them, and the timer rests 1 ms after every slice.
const SLICES_PER_SCAN_STEP: u32 = 5;
/// Announcing a member costs several times what adding it did.
const CREDIT_PER_GAP: u32 = 16;
/// What falls due now was written a ttl ago, before expiry slowed the writers down. At 2, a writer
/// of new keys left 1.7 times the live members stored.
const OWED_PER_ADDITION: usize = 8;

#[derive(Default)]
pub struct Pacer {
    /// When the last slice ended, if expiry is behind.
    behind_since: Option<Instant>,
    owed: usize,
    credit: Duration,
}

pub struct Budget {
    min: Duration,
    max: Duration,
    owed: usize,
    for_scan: Duration,
}

impl Budget {
    pub fn allows_scanning(&self, elapsed: Duration) -> bool {
        elapsed < self.for_scan
    }

    pub fn allows(&self, elapsed: Duration, removed: usize) -> bool {
        elapsed < self.min || (removed < self.owed && elapsed < self.max)
    }
}

impl Pacer {
    pub fn members_added(&mut self, count: usize) {
        if self.behind_since.is_some() {
            self.owed = self.owed.saturating_add(count.saturating_mul(OWED_PER_ADDITION));
        }
    }

    pub fn start_slice(&mut self, slice: Duration, now: Instant) -> Budget {
        let gap = self.behind_since.map_or(Duration::ZERO, |ended| now - ended);
        // Idle time must not pile up into credit for a later writer.
        self.credit =
            if self.owed == 0 { Duration::ZERO } else { self.credit + gap * CREDIT_PER_GAP };
        let for_gap = MAX_FOR_GAP.min(gap.saturating_sub(TIMER_REST) / GAP_DIVISOR);
        let capped = |length: Duration| length.min(MAX_SLICE.max(slice));
        Budget {
            min: capped(slice + for_gap),
            max: capped(slice + self.credit),
            owed: self.owed,
            for_scan: capped(slice * SLICES_PER_SCAN_STEP),
        }
    }

    pub fn slice_ended(&mut self, now: Instant, took: Duration, removed: usize, slice: Duration) {
        *self = match took >= slice {
            true => Self {
                behind_since: Some(now),
                owed: self.owed.saturating_sub(removed),
                credit: self.credit.saturating_sub(took),
            },
            false => Self::default(),
        };
    }
}

const MIN_RETRY_DELAY: Millis = 100;
const MAX_RETRY_DELAY: Millis = 30_000;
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
        self.latest = (self.latest + 1).clamp(after(MIN_RETRY_DELAY), after(MAX_RETRY_DELAY));
        self.latest / RETRIES_PER_MILLI
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(millis: u64) -> Duration {
        Duration::from_millis(millis)
    }

    fn pacer_after(was_full: bool, added: usize) -> (Pacer, Instant) {
        let (mut pacer, ended) = (Pacer::default(), Instant::now());
        pacer.slice_ended(ended, ms(was_full.into()), 0, ms(1));
        pacer.members_added(added);
        (pacer, ended)
    }

    fn budget_after(was_full: bool, gap: Duration, added: usize) -> Budget {
        let (mut pacer, ended) = pacer_after(was_full, added);
        pacer.start_slice(ms(1), ended + gap)
    }

    #[test]
    fn no_slice_passes_45_ms_or_a_longer_configured_one() {
        for (slice, longest) in [(1, 45), (30, 45), (200, 200)] {
            let (mut pacer, ended) = pacer_after(true, 100_000);
            let budget = pacer.start_slice(ms(slice), ended + ms(60_000));
            assert!(budget.allows(ms(longest - 1), 0) && !budget.allows(ms(longest), 0));
        }
    }

    #[test]
    fn what_is_owed_carries_over_until_it_is_paid() {
        let (mut pacer, ended) = pacer_after(true, 1000);
        let mut now = ended + ms(100);
        for removed in [5000, 3000] {
            assert!(pacer.start_slice(ms(1), now).allows(ms(39), removed - 1));
            now += ms(40);
            pacer.slice_ended(now, ms(40), removed, ms(1));
        }
        assert!(!pacer.start_slice(ms(1), now).allows(ms(1), 0));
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
        assert_eq!(retries.next(0), MAX_RETRY_DELAY);
    }
}
