//! The sums for one glob. Its size does not depend on how many keys it has counted.

use std::ops::{AddAssign, RangeBounds};

use crate::scores::{AGES, Kind, MOMENTS, Scores, Unit};
use crate::server::{Contents, SortedSet};

#[derive(Default)]
pub struct Tally {
    pub keys: u64,
    pub members: u64,
    pub bytes: u64,
    pub keys_with_ttl: u64,
    /// Its number of members, and its name.
    pub largest: (u64, Vec<u8>),
    /// The expset rule that one of the plain sets has already.
    pub rule_in_force: Option<Vec<u8>>,
    pub expiring_keys: u64,
    /// Those of the expiring sets that a rule has made so.
    pub adopted_keys: u64,
    pub sidekiq_keys: u64,
    pub position_keys: u64,
    pub number_keys: u64,
    by_unit: [Times; 3],
    /// The highest score of the sets in microseconds, in seconds from now.
    pub latest_micros: Option<f64>,
    pub round_micros_keys: u64,
}

/// The sets whose scores are times in one unit.
#[derive(Default)]
pub struct Times {
    pub keys: u64,
    pub ages: Ages,
    /// Of the sets that no key TTL keeps in bounds.
    pub unbounded: Ages,
    /// Sets of another kind, from which a rule in this unit could take members.
    pub bystanders: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub members: u64,
    /// Each member has an equal share of its set's memory.
    pub bytes: f64,
}

/// For each of [`MOMENTS`], the members up to it and since the one before.
#[derive(Default)]
pub struct Ages([Amount; AGES + 1]);

impl Tally {
    pub fn add(&mut self, key: &[u8], set: &SortedSet) {
        let members = match &set.contents {
            Contents::Plain { scores, holds_sidekiq_jobs } => {
                self.add_scores(scores, set);
                self.sidekiq_keys += u64::from(*holds_sidekiq_jobs);
                self.rule_in_force = self.rule_in_force.take().or_else(|| set.rule.clone());
                set.members
            }
            Contents::Expiring { live, expired } => {
                self.expiring_keys += 1;
                self.adopted_keys += u64::from(!set.has_header);
                live + expired
            }
            Contents::Stranded => {
                self.expiring_keys += 1;
                set.members - 1
            }
        };
        if self.keys == 0 || members > self.largest.0 {
            self.largest = (members, key.to_vec());
        }
        self.keys += 1;
        self.members += members;
        self.bytes += set.bytes;
        self.keys_with_ttl += u64::from(set.key_ttl_ms.is_some());
    }

    pub fn plain_keys(&self) -> u64 {
        self.keys - self.expiring_keys
    }

    pub fn times(&self, unit: Unit) -> &Times {
        &self.by_unit[unit as usize]
    }

    fn add_scores(&mut self, scores: &Scores, set: &SortedSet) {
        let (kind, bytes_each) = (scores.kind(), set.bytes as f64 / set.members as f64);
        for (unit, times) in Unit::ALL.into_iter().zip(&mut self.by_unit) {
            if kind == Kind::Times(unit) {
                times.keys += 1;
                times.ages.add(scores, unit, bytes_each);
                if !set.key_ttl_ms.is_some_and(|ttl| scores.is_bounded_by(ttl, unit)) {
                    times.unbounded.add(scores, unit, bytes_each);
                }
            } else {
                times.bystanders += u64::from(scores.is_exposed_to(unit));
            }
        }
        match kind {
            Kind::Positions => self.position_keys += 1,
            Kind::Numbers => self.number_keys += 1,
            Kind::Times(Unit::Micros) => {
                let highest = scores.highest_as_micros();
                self.latest_micros =
                    Some(self.latest_micros.map_or(highest, |so_far| so_far.max(highest)));
                self.round_micros_keys += u64::from(scores.has_round_ends());
            }
            Kind::Times(_) | Kind::Blank => {}
        }
    }
}

impl Ages {
    fn add(&mut self, scores: &Scores, unit: Unit, bytes_each: f64) {
        let counts = [scores.ancient(unit)].into_iter().chain(scores.ages(unit));
        for (amount, members) in self.0.iter_mut().zip(counts) {
            *amount += Amount { members, bytes: members as f64 * bytes_each };
        }
    }

    /// Of the spans that end within `moments`.
    pub fn ending_in(&self, moments: impl RangeBounds<i64>) -> Amount {
        let mut sum = Amount::default();
        for (amount, _) in self.0.iter().zip(MOMENTS).filter(|(_, end)| moments.contains(end)) {
            sum += *amount;
        }
        sum
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.members += other.members;
        self.bytes += other.bytes;
    }
}
