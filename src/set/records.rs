//! Finding a member's value and holders.

use super::holders::Holders;
use super::view::SetView;
use crate::error::Result;
use crate::format::header::Features;
use crate::format::layout::Scores;
use crate::format::record::{BAND, Content, Record, RecordScores};
use crate::format::time::Deadline;
use crate::server::{Entry, OwnedStr, Str, Suffix};

/// Values are read ahead only up to this, and this much more for each member.
const READ_AHEAD_BYTES: usize = 1024 * 1024;
const READ_AHEAD_BYTES_PER_MEMBER: usize = 256;

/// The values of a list of members, as far as they have been read ahead.
#[derive(Default)]
pub struct Values {
    found: Vec<Option<Suffix>>,
    is_complete: bool,
}

impl Values {
    /// For the member at `index` in the list.
    pub fn take(
        &mut self,
        set: &mut SetView<'_, '_>,
        index: usize,
        member: &Str,
    ) -> Option<Suffix> {
        match self.found.get_mut(index).and_then(Option::take) {
            None if !self.is_complete => set.value_of(member),
            value => value,
        }
    }
}

/// The value in `record`, if that is the value record of `member`.
pub fn value_in(record: &Str, member: &Str) -> Option<Suffix> {
    value_length(record, member).map(|length| Suffix::new(record.hold(), length))
}

fn value_length(record: &Str, member: &Str) -> Option<usize> {
    let parsed = Record::parse(record.bytes())?;
    Some(parsed.value().filter(|_| parsed.member == member.bytes())?.len())
}

pub fn holder_in(record: &Str) -> Option<(&[u8], Deadline)> {
    match Record::parse(record.bytes())?.content {
        Content::Holder { name, time } => Some((name, time)),
        Content::Value(_) => None,
    }
}

impl SetView<'_, '_> {
    /// `pick` chooses among the scores that the member's records can have.
    fn find_records(&mut self, member: &Str, pick: fn(RecordScores) -> Scores) -> Vec<OwnedStr> {
        let member = member.bytes();
        let is_its_own = |name: &OwnedStr| {
            Record::parse(name.bytes()).is_some_and(|record| record.member == member)
        };
        let entries = self.key.walk(pick(RecordScores::of(member)));
        entries.map(|entry| entry.member).filter(is_its_own).collect()
    }

    /// The records that leave with the member.
    pub fn all_records(&mut self, member: &Str) -> Vec<OwnedStr> {
        if !self.has_records() {
            return Vec::new();
        }
        if self.has_settlements() {
            return self.call_records(member.bytes());
        }
        self.find_records(member, |scores| scores.value..=scores.holders)
    }

    pub fn value_records(&mut self, member: &Str) -> Vec<OwnedStr> {
        if !self.features().contains(Features::VALUES) {
            return Vec::new();
        }
        self.find_records(member, |scores| scores.value..=scores.value)
    }

    pub fn holder_records(&mut self, member: &Str) -> Vec<OwnedStr> {
        if !self.features().contains(Features::HOLDERS) {
            return Vec::new();
        }
        self.find_records(member, |scores| scores.holders..=scores.holders)
    }

    /// For a member that is known to be stored: an orphan's value would be found too.
    pub fn value_of(&mut self, member: &Str) -> Option<Suffix> {
        if !self.features().contains(Features::VALUES) {
            return None;
        }
        let score = RecordScores::of(member.bytes()).value;
        self.key.walk(score..=score).find_map(|record| {
            let length = value_length(&record.member, member)?;
            Some(Suffix::new(record.member, length))
        })
    }

    /// Reads ahead for these stored members, if that pays.
    pub fn values_of(&mut self, members: &[Entry]) -> Result<Values> {
        // One walk over the records beats a seek for each, if it reads little that is not wanted.
        if !self.features().contains(Features::VALUES)
            || members.len() < self.key.len() / 4
            || members.len() < self.stored_count()? / 8 * 7
        {
            return Ok(Values::default());
        }
        let score_of = |entry: &Entry| RecordScores::of(entry.member.bytes()).value as u64;
        let mut wanted: Vec<(u64, usize)> = members.iter().map(score_of).zip(0..).collect();
        wanted.sort_unstable();
        let (mut values, mut wanted) = (vec![None; members.len()], &wanted[..]);
        let mut budget =
            READ_AHEAD_BYTES + READ_AHEAD_BYTES_PER_MEMBER * members.len().min(self.key.len());
        for record in self.key.walk(BAND) {
            let Some(left) = budget.checked_sub(record.member.bytes().len()) else {
                return Ok(Values { found: values, is_complete: false });
            };
            budget = left;
            let score = record.score as u64;
            wanted = &wanted[wanted.iter().take_while(|(other, _)| *other < score).count()..];
            for &(_, index) in wanted.iter().take_while(|(other, _)| *other == score) {
                if let Some(value) = value_in(&record.member, &members[index].member) {
                    values[index].get_or_insert(value);
                }
            }
        }
        Ok(Values { found: values, is_complete: true })
    }

    /// The holders of a live member with this score and these records.
    pub fn holders<'r>(&self, score: f64, records: &'r [OwnedStr]) -> Holders<'r> {
        let recorded = records.iter().filter_map(|record| holder_in(record));
        Holders::new(self.layout.time(score), recorded.filter(|(_, time)| self.is_live_time(*time)))
    }

    /// Each live holder's name and deadline, in order.
    pub fn list_holders(&mut self, member: &Str) -> Vec<(OwnedStr, Deadline)> {
        let Some(score) = self.live_score(member) else { return Vec::new() };
        let records = self.holder_records(member);
        let listed = |(name, time)| (OwnedStr::new(name), self.layout.deadline_for(time));
        self.holders(score, &records).in_order().into_iter().map(listed).collect()
    }

    /// The records of holders that have expired. It reads every record.
    pub fn stale_holder_records(&mut self) -> Vec<OwnedStr> {
        if !self.features().contains(Features::HOLDERS) {
            return Vec::new();
        }
        let (layout, now) = (self.layout, self.now());
        let is_stale = |entry: &Entry| {
            holder_in(&entry.member)
                .is_some_and(|(_, time)| !layout.is_live(layout.score(time), now))
        };
        self.key.walk(BAND).filter(is_stale).map(|entry| entry.member).collect()
    }
}
