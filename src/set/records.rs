//! Finding a member's value and holders, and planning changes to their records.

use super::ExpiringSet;
use super::change::Change;
use super::holders::Holders;
use crate::error::Result;
use crate::format::header::{Features, Header};
use crate::format::layout::Scores;
use crate::format::record::{BAND, Content, Record, RecordScores};
use crate::format::time::Deadline;
use crate::server::{Entry, OwnedStr, Str, Suffix};

/// The value in `record`, if that is the value record of `member`.
pub fn value_for(member: &Str, record: &Entry) -> Option<Suffix> {
    value_length(member, record).map(|length| Suffix::new(record.member.hold(), length))
}

fn value_length(member: &Str, record: &Entry) -> Option<usize> {
    let parsed = Record::parse(record.member.bytes())?;
    Some(parsed.value().filter(|_| parsed.member == member.bytes())?.len())
}

fn holder_in(entry: &Entry) -> Option<(&[u8], Deadline)> {
    match Record::parse(entry.member.bytes())?.content {
        Content::Holder { name, time } => Some((name, time)),
        Content::Value(_) => None,
    }
}

impl ExpiringSet<'_> {
    pub fn features(&self) -> Features {
        self.header.map_or(Features::NONE, Header::features)
    }

    pub(super) fn has_records(&self) -> bool {
        self.features().has_records()
    }

    /// `pick` chooses among the scores that the member's records can have.
    fn find_records(&mut self, member: &Str, pick: fn(RecordScores) -> Scores) -> Vec<Entry> {
        let member = member.bytes();
        let is_its_own = |entry: &Entry| {
            Record::parse(entry.member.bytes()).is_some_and(|record| record.member == member)
        };
        self.key.walk(pick(RecordScores::of(member))).filter(is_its_own).collect()
    }

    pub(super) fn all_records(&mut self, member: &Str) -> Vec<Entry> {
        if !self.has_records() {
            return Vec::new();
        }
        self.find_records(member, |scores| scores.value..=scores.holders)
    }

    fn value_records(&mut self, member: &Str) -> Vec<Entry> {
        if !self.features().contains(Features::VALUES) {
            return Vec::new();
        }
        self.find_records(member, |scores| scores.value..=scores.value)
    }

    pub(super) fn holder_records(&mut self, member: &Str) -> Vec<Entry> {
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
            let length = value_length(member, &record)?;
            Some(Suffix::new(record.member, length))
        })
    }

    /// The value of each of these stored members.
    pub fn values_of(&mut self, members: &[Entry]) -> Result<Vec<Option<Suffix>>> {
        // One walk over the records beats a seek for each, if it reads little that is not wanted.
        if !self.features().contains(Features::VALUES)
            || members.len() < self.key.len() / 4
            || members.len() < self.stored_count()? / 8 * 7
        {
            return Ok(members.iter().map(|entry| self.value_of(&entry.member)).collect());
        }
        let score_of = |entry: &Entry| RecordScores::of(entry.member.bytes()).value as u64;
        let mut wanted: Vec<(u64, usize)> = members.iter().map(score_of).zip(0..).collect();
        wanted.sort_unstable();
        let (mut values, mut wanted) = (vec![None; members.len()], &wanted[..]);
        for record in self.key.walk(BAND) {
            let score = record.score as u64;
            wanted = &wanted[wanted.iter().take_while(|(other, _)| *other < score).count()..];
            for &(_, index) in wanted.iter().take_while(|(other, _)| *other == score) {
                if let Some(value) = value_for(&members[index].member, &record) {
                    values[index].get_or_insert(value);
                }
            }
        }
        Ok(values)
    }

    /// The holders of a live member with this score and these records.
    pub(super) fn holders<'r>(&self, score: f64, records: &'r [Entry]) -> Holders<'r> {
        let recorded = records.iter().filter_map(holder_in);
        Holders::new(self.layout.time(score), recorded.filter(|(_, time)| self.is_live(*time)))
    }

    pub(super) fn is_live(&self, time: Deadline) -> bool {
        self.layout.is_live(self.layout.score(time), self.now)
    }

    /// Each live holder's name and deadline, in order.
    pub fn list_holders(&mut self, member: &Str) -> Vec<(OwnedStr, Deadline)> {
        let Some(score) = self.live_score(member) else { return Vec::new() };
        let records = self.holder_records(member);
        let listed = |(name, time)| (OwnedStr::new(name), self.layout.deadline_for(time));
        self.holders(score, &records).in_order().into_iter().map(listed).collect()
    }

    /// Plans to store `value`, and says whether that is a change. A member that joins has none yet.
    pub(super) fn plan_value(
        &mut self,
        member: &Str,
        value: &Str,
        joins: bool,
        change: &mut Change<'_>,
    ) -> bool {
        let name = Record { member: member.bytes(), content: Content::Value(value.bytes()) }.name();
        let old = if joins { Vec::new() } else { self.value_records(member) };
        if matches!(&old[..], [only] if only.member.bytes() == name) {
            return false;
        }
        change.old_records.extend(old.into_iter().map(|entry| entry.member));
        let score = RecordScores::of(member.bytes()).value;
        self.plan_record(Features::VALUES, score, name, change);
        true
    }

    /// Plans to turn the member's holder `records` into those of `holders`. Stale ones go.
    pub(super) fn plan_holders(
        &self,
        member: &Str,
        records: &[Entry],
        holders: Holders<'_>,
        change: &mut Change<'_>,
    ) {
        let mut unrecorded = holders.into_recorded();
        for entry in records {
            match holder_in(entry) {
                Some((name, time)) if unrecorded.get(name) == Some(&time) => {
                    _ = unrecorded.remove(name)
                }
                _ => change.old_records.push(entry.member.hold()),
            }
        }
        let member = member.bytes();
        for (name, time) in unrecorded {
            let name = Record { member, content: Content::Holder { name, time } }.name();
            self.plan_record(Features::HOLDERS, RecordScores::of(member).holders, name, change);
        }
    }

    fn plan_record(&self, feature: Features, score: f64, name: Vec<u8>, change: &mut Change<'_>) {
        change.new_records.push(Entry { member: OwnedStr::new(name), score });
        if !self.features().contains(feature) {
            change.header = change.header.or(self.header).map(|header| header.with(feature));
        }
    }

    /// The records of holders that have expired. It reads every record.
    pub(super) fn stale_holder_records(&mut self) -> Vec<OwnedStr> {
        if !self.features().contains(Features::HOLDERS) {
            return Vec::new();
        }
        let (layout, now) = (self.layout, self.now);
        let is_stale = |entry: &Entry| {
            holder_in(entry).is_some_and(|(_, time)| !layout.is_live(layout.score(time), now))
        };
        self.key.walk(BAND).filter(is_stale).map(|entry| entry.member).collect()
    }
}
