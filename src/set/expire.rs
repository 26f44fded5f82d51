//! Deciding which expired members leave, for the timer and for a write that comes upon them.

use super::ExpiringSet;
use super::apply::{Applied, WhenBlocked};
use super::change::{Change, Departure, Range, Reason};
use crate::error::Result;
use crate::server::{Entry, Str};

/// Each kind of batch takes roughly 0.1 ms, which bounds how far a slice overruns.
const RANGE_BATCH: usize = 256;
const NAMED_BATCH: usize = 64;

impl ExpiringSet<'_> {
    /// Fails unless a client could write to the set now. Commands have been checked already.
    pub fn check_writable(&mut self) -> Result<()> {
        let name = self.name();
        self.key.context_mut().check_writable(name)
    }

    /// Removes the first few expired members.
    pub fn expire_batch(&mut self, when_blocked: WhenBlocked) -> Result<Applied> {
        let change = match self.needs_names() {
            true => Change { departures: self.first_expired(), ..Change::default() },
            false => Change { expired_range: self.first_expired_range()?, ..Change::default() },
        };
        self.apply(change, when_blocked)
    }

    /// Costs O(expired members), unless they are the whole set and nobody needs their names.
    pub(super) fn expire_all(&mut self) -> Result<()> {
        while self.expire_batch(WhenBlocked::GoAhead)?.left > 0 {}
        Ok(())
    }

    /// Whether anyone is told which members have expired.
    pub(super) fn needs_names(&mut self) -> bool {
        self.rule().is_some_and(|rule| rule.notify.any())
    }

    /// The member's score if it is live. If it has expired, its departure is added to `change`.
    pub(super) fn expire_if_needed(
        &mut self,
        member: &Str,
        change: &mut Change<'_>,
    ) -> Option<f64> {
        let score = self.stored_score(member)?;
        if self.layout.is_live(score, self.now) {
            return Some(score);
        }
        let entry = Entry { member: member.hold(), score };
        change.departures.push(self.departure(entry, Reason::Expired));
        None
    }

    pub(super) fn departure(&mut self, entry: Entry, reason: Reason) -> Departure {
        Departure { deadline: self.layout.deadline(entry.score), member: entry.member, reason }
    }

    fn first_expired(&mut self) -> Vec<Departure> {
        let batch: Vec<_> =
            self.key.walk(self.layout.expired(self.now)).take(NAMED_BATCH).collect();
        batch.into_iter().map(|entry| self.departure(entry, Reason::Expired)).collect()
    }

    fn first_expired_range(&mut self) -> Result<Option<Range>> {
        if !self.has_live() && !self.is_empty() {
            return Ok(Some(Range::WholeSet));
        }
        let expired = self.layout.expired(self.now);
        let mut walk = self.key.walk(expired.clone());
        let Some(first) = walk.next() else { return Ok(None) };
        walk.advance(RANGE_BATCH - 1);
        // A range of scores can do no harm on a copy that differs, so ranks are the last resort.
        Ok(Some(match walk.next() {
            None => Range::Scores(expired),
            Some(next) if next.score > first.score => {
                Range::Scores(first.score..=next.score.next_down())
            }
            Some(_) => {
                let start = self.key.count(self.layout.below_times())?;
                Range::Ranks(start..start + RANGE_BATCH)
            }
        }))
    }
}
