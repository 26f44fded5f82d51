//! The reads that need no order: counts, single members and deadlines.

use super::view::SetView;
use crate::error::Result;
use crate::format::header;
use crate::format::layout::Scores;
use crate::format::record::BAND;
use crate::format::time::{Deadline, Millis};
use crate::server::{Entry, Str};

impl SetView<'_, '_> {
    /// Live and expired members alike.
    pub fn stored_count(&mut self) -> Result<usize> {
        let records = if self.has_records() { self.key.count(BAND)? } else { 0 };
        Ok(self.key.len().saturating_sub(records + usize::from(self.header.is_some())))
    }

    /// Whether it stores no member, live or expired.
    pub fn is_empty(&mut self) -> bool {
        let header = usize::from(self.header.is_some());
        if self.has_records() {
            return !self.key.has_any(self.layout.times()) && !self.has_persistent();
        }
        self.key.probable_len() <= header && self.key.len() <= header
    }

    pub fn expired_count(&mut self) -> Result<usize> {
        if self.all_live { Ok(0) } else { self.key.count(self.expired_scores()) }
    }

    pub fn live_count(&mut self) -> Result<usize> {
        Ok(self.stored_count()?.saturating_sub(self.expired_count()?))
    }

    pub fn pending_count(&mut self) -> Result<usize> {
        let pending = self.pending_scores();
        // A preview in microseconds would take records for times.
        let has_records = self.has_records() && pending.contains(BAND.start());
        Ok(self.key.count(pending)? - if has_records { self.key.count(BAND)? } else { 0 })
    }

    pub fn has_expired(&mut self) -> bool {
        self.key.has_any(self.expired_scores())
    }

    pub fn has_live(&mut self) -> bool {
        !self.key.walk_back(self.pending_scores()).is_done() || self.has_persistent()
    }

    pub fn has_persistent(&mut self) -> bool {
        let header = usize::from(self.header.is_some());
        self.above_times().any(|scores| self.key.has_any(scores))
            || self.key.walk(self.layout.below_times()).advance(header + 1) > header
    }

    /// The scores of the persistent members above the times, highest first. Records split them in two.
    pub(super) fn above_times(&self) -> impl Iterator<Item = Scores> + use<> {
        let (start, end) = self.layout.above_times().into_inner();
        match self.has_records() {
            true => [Some(BAND.end().next_up()..=end), Some(start..=BAND.start().next_down())],
            false => [Some(start..=end), None],
        }
        .into_iter()
        .flatten()
    }

    /// `None` unless the member is live.
    pub fn deadline_of(&mut self, member: &Str) -> Option<Deadline> {
        self.live_score(member).map(|score| self.layout.deadline(score))
    }

    pub fn contains(&mut self, member: &Str) -> bool {
        self.live_score(member).is_some()
    }

    pub fn live_score(&mut self, member: &Str) -> Option<f64> {
        self.stored_score(member).filter(|score| self.is_live(*score))
    }

    pub fn stored_score(&mut self, member: &Str) -> Option<f64> {
        self.key.score(member).filter(|score| self.is_member(member, *score))
    }

    /// Whether an entry of the sorted set is neither the header nor a record.
    pub(super) fn is_member(&self, name: &Str, score: f64) -> bool {
        match self.header {
            Some(_) if header::SCORES.contains(&score) => name.bytes() != header::NAME,
            _ => !(BAND.contains(&score) && self.has_records()),
        }
    }

    /// The earliest deadline in the set, passed or not.
    pub fn first_deadline(&mut self) -> Deadline {
        let first = self.key.walk(self.layout.times()).next();
        self.deadline_of_entry(first)
    }

    /// The earliest deadline that has yet to pass.
    pub fn next_deadline(&mut self) -> Deadline {
        let next = self.key.walk(self.pending_scores()).next();
        self.deadline_of_entry(next)
    }

    /// The latest time among the live members that have one.
    pub fn latest_time(&mut self) -> Option<Millis> {
        let last = self.key.walk_back(self.pending_scores()).next()?;
        Some(self.layout.time(last.score).or_max())
    }

    /// When the timer first has work here. A header on its own is due for deletion at once.
    pub fn first_work(&mut self) -> Deadline {
        if self.is_empty() { Deadline::At(self.now()) } else { self.first_deadline() }
    }

    fn deadline_of_entry(&self, entry: Option<Entry>) -> Deadline {
        entry.map_or(Deadline::Never, |entry| self.layout.deadline(entry.score))
    }
}
