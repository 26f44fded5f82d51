//! Deciding which expired members leave, for the timer and for a write that comes upon them.

use super::ExpiringSet;
use super::apply::{Applied, WhenBlocked};
use super::change::{Change, Departure, Range, Reason};
use super::related::Location;
use crate::error::Result;
use crate::format::record::{BAND, Record};
use crate::format::time::Deadline;
use crate::rules::Feed;
use crate::server::{Entry, OwnedStr, Str};

/// Each kind of batch takes roughly 0.1 ms, which bounds how far a slice overruns.
const RANGE_BATCH: usize = 256;
const NAMED_BATCH: usize = 64;
/// Up to here, reading the expired members is cheaper than a native command on their range.
const FEW: usize = 4;

/// Ends a batch early when its members have large values or many holders.
#[derive(Default)]
struct BatchSize {
    entries: usize,
    bytes: usize,
}

impl BatchSize {
    const MAX_ENTRIES: usize = 256;
    const MAX_BYTES: usize = 256 * 1024;

    fn add(&mut self, name: &Str) {
        self.entries += 1;
        self.bytes += name.bytes().len();
    }

    fn is_full(&self) -> bool {
        self.entries >= Self::MAX_ENTRIES || self.bytes >= Self::MAX_BYTES
    }
}

impl ExpiringSet<'_> {
    /// Fails unless a client could write to the set now. Commands have been checked already.
    pub fn check_writable(&mut self) -> Result<()> {
        let name = self.name();
        self.key.context_mut().check_writable(name)
    }

    /// Removes the first few expired members.
    pub fn expire_batch(&mut self, when_blocked: WhenBlocked) -> Result<Applied> {
        let (mut change, mut first_deadline) = (Change::default(), None);
        if self.needs_names() || (self.has_records() && self.has_live()) {
            change.departures = self.first_expired();
        } else if let Some((range, next)) = self.few_expired()? {
            (change.expired_range, first_deadline) = (range, Some(next));
        } else {
            change.expired_range = self.first_expired_range()?;
        }
        Ok(Applied { first_deadline, ..self.apply(change, when_blocked)? })
    }

    /// Costs O(expired members), unless they are the whole set and nobody needs their names.
    pub(super) fn expire_all(&mut self) -> Result<()> {
        while self.expire_batch(WhenBlocked::GoAhead)?.left > 0 {}
        Ok(())
    }

    /// Whether anyone is told which members have expired.
    pub(super) fn needs_names(&mut self) -> bool {
        let Some(rule) = self.rule().cloned() else { return false };
        let is_read = |feed: &Feed| !matches!(self.locate(&rule, &feed.name), Location::Missing);
        rule.notify.always_need_names() || rule.notify.feed.as_ref().is_some_and(is_read)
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
        let (deadline, records) =
            (self.layout.deadline(entry.score), self.all_records(&entry.member));
        Departure { member: entry.member, deadline, reason, records }
    }

    fn first_expired(&mut self) -> Vec<Departure> {
        let (mut size, mut entries) = (BatchSize::default(), Vec::new());
        let mut walk = self.key.walk(self.layout.expired(self.now)).take(NAMED_BATCH);
        while !size.is_full()
            && let Some(entry) = walk.next()
        {
            size.add(&entry.member);
            entries.push(entry);
        }
        let (mut size, mut batch) = (BatchSize::default(), Vec::new());
        let mut entries = entries.into_iter();
        while !size.is_full()
            && let Some(entry) = entries.next()
        {
            let departure = self.departure(entry, Reason::Expired);
            departure.names().for_each(|name| size.add(name));
            batch.push(departure);
        }
        batch
    }

    /// Removes the orphans among the next few records, from the score `from` on. Returns where to
    /// go on, or `None` at the end.
    pub fn sweep_orphans(&mut self, from: f64) -> Result<Option<f64>> {
        if !self.has_records() {
            return Ok(None);
        }
        let (mut size, mut records, mut next) = (BatchSize::default(), Vec::<Entry>::new(), None);
        for record in self.key.walk(from..=*BAND.end()) {
            // The next batch starts at a score, so records that share one stay together.
            if size.is_full() && records.last().is_some_and(|last| last.score < record.score) {
                next = Some(record.score);
                break;
            }
            size.add(&record.member);
            records.push(record);
        }
        let is_orphan = |name: &OwnedStr| {
            let record = Record::parse(name.bytes());
            record.is_some_and(|record| self.stored_score(&OwnedStr::new(record.member)).is_none())
        };
        let old_records =
            records.into_iter().map(|record| record.member).filter(is_orphan).collect();
        self.apply_now(Change { old_records, ..Change::default() }).map(|_| next)
    }

    /// The steady state, in one seek: at most a few members have expired. Also gives the next deadline.
    fn few_expired(&mut self) -> Result<Option<(Option<Range>, Deadline)>> {
        if self.has_records() {
            return Ok(None);
        }
        let (expired, mut members) = (self.layout.expired(self.now), Vec::new());
        let mut next = Deadline::Never;
        for entry in self.key.walk(self.layout.times()) {
            if !expired.contains(&entry.score) {
                next = self.layout.deadline(entry.score);
                break;
            } else if members.len() == FEW {
                return Ok(None);
            }
            members.push(entry.member);
        }
        let range = match members.len() {
            0 => None,
            count if count == self.stored_count()? => Some(Range::WholeSet),
            _ => Some(Range::Few(expired, members)),
        };
        Ok(Some((range, next)))
    }

    fn first_expired_range(&mut self) -> Result<Option<Range>> {
        let expired = self.layout.expired(self.now);
        let mut walk = self.key.walk(expired.clone());
        let count = walk.advance(RANGE_BATCH);
        let next = walk.next();
        // Each seek costs as much as a small removal, so the count decides where it can.
        let is_all = match next.is_some() || self.has_records() {
            true => !self.has_live(),
            false => count == self.stored_count()?,
        };
        // A range of scores can do no harm on a copy that differs, so ranks are the last resort.
        Ok(Some(match next {
            _ if count == 0 => return Ok(None),
            _ if is_all => Range::WholeSet,
            None => Range::Scores(expired),
            Some(next) if self.key.has_any(*expired.start()..=next.score.next_down()) => {
                Range::Scores(*expired.start()..=next.score.next_down())
            }
            Some(_) => {
                let start = self.key.count(self.layout.below_times())?;
                Range::Ranks(start..start + RANGE_BATCH)
            }
        }))
    }
}
