//! A window set as a rate limit's log of calls, counted or weighted.
//!
//! In a counted log each member is one unit of cost. In a weighted one each is a [`Call`], and what a
//! window holds is the difference between two running totals.

use super::ExpiringSet;
use super::change::{Change, Write};
use crate::error::{Error, Result};
use crate::format::call::Call;
use crate::format::header::Header;
use crate::format::time::{Deadline, Millis};
use crate::server::{OwnedStr, Walk};

/// A lookup passes over at most this many members that a native command has put among the calls.
const MAX_STRANGERS: usize = 100;

/// The first call on a walk, and its score.
fn first_call(walk: Walk<'_>) -> Option<(Call, f64)> {
    walk.take(MAX_STRANGERS)
        .find_map(|entry| Some((Call::parse(entry.member.bytes())?, entry.score)))
}

impl ExpiringSet<'_> {
    pub fn is_weighted(&self) -> bool {
        self.header.is_some_and(Header::is_weighted)
    }

    /// Removing or changing a call would falsify the totals of the others.
    pub fn refuse_if_weighted(&mut self) -> Result<()> {
        if self.is_weighted() && self.has_live() { Err(Error::Weighted) } else { Ok(()) }
    }

    /// The weight of the live members. Outside a weighted set, each weighs 1.
    pub fn live_weight(&mut self) -> Result<u128> {
        if !self.is_weighted() {
            return Ok(self.live_count()? as u128);
        }
        let total = self.last_call().map_or(0, |(last, _)| last.total_after());
        let first = first_call(self.key.walk(self.layout.pending(self.now)));
        Ok(first.map_or(0, |(first, _)| total.saturating_sub(first.total_before)))
    }

    /// When at least `excess` of the live weight will have expired. `excess` must be positive.
    pub fn time_to_free(&mut self, excess: u128) -> Result<Deadline> {
        if self.is_weighted() {
            return Ok(self
                .search_calls(excess)
                .map_or(Deadline::Never, |score| self.layout.deadline(score)));
        }
        if excess == 1 {
            return Ok(self.next_deadline());
        }
        let (order, excess) = (self.order()?, usize::try_from(excess).unwrap_or(usize::MAX));
        let last_to_go = self.page(&order, excess - 1..excess)?.pop();
        Ok(last_to_go.map_or(Deadline::Never, |entry| self.layout.deadline(entry.score)))
    }

    /// The score of the first live call with which `weight` is reached. It is a binary search by
    /// time, because the module API can seek a score but not a rank.
    fn search_calls(&mut self, weight: u128) -> Option<f64> {
        let (first, mut low) = first_call(self.key.walk(self.layout.pending(self.now)))?;
        let goal = first.total_before.saturating_add(weight);
        if first.total_after() >= goal {
            return Some(low);
        }
        let mut high = self.last_call()?.1;
        // The answer is from `low` to `high`, and `high` is always a call's score.
        while low < high {
            let middle = low.midpoint(high).min(high.next_down());
            match first_call(self.key.walk_back(low..=middle)) {
                Some((call, score)) if call.total_after() >= goal => high = score,
                _ => {
                    low = first_call(self.key.walk(middle.next_up()..=high))
                        .map_or(high, |next| next.1)
                }
            }
        }
        Some(high)
    }

    fn last_call(&mut self) -> Option<(Call, f64)> {
        first_call(self.key.walk_back(self.layout.times()))
    }

    pub fn record_weighted_call(&mut self, weight: u64) -> Result<()> {
        let last = self.last_call();
        let name = OwnedStr::new(Call::after(last.map(|(call, _)| call), weight).name());
        // The totals must rise with the scores, also when the clock has stepped back.
        let now = self.layout.unit.score(self.now);
        let write = [Write::new(&name, last.map_or(now, |(_, score)| score.max(now)))];
        self.apply_now(Change { writes: (&write).into(), ..Change::default() }).map(drop)
    }

    /// When the calls within `window` will all have gone.
    pub fn time_to_empty(&mut self, window: Millis) -> Result<Deadline> {
        self.read_within(window, |set| Ok(set.last_deadline()))
    }
}
