//! What a write has decided to do to one set. [`ExpiringSet::apply`](super::ExpiringSet) does it.

use std::borrow::Cow;

use super::records::value_for;
use super::sorted_set::Ranks;
use crate::format::header::Header;
use crate::format::layout::Scores;
use crate::format::time::{Deadline, Millis};
use crate::server::{Entry, OwnedStr, Str, Suffix};

#[derive(Default)]
pub struct Change<'a> {
    /// The header that the set is to have, if that is another.
    pub header: Option<Header>,
    /// Members that join or are renewed. Borrowing saves the usual `ADD` an allocation.
    pub writes: Cow<'a, [Write<'a>]>,
    /// Members that leave. Where there are writes too, the expired ones come first.
    pub departures: Vec<Departure>,
    /// Expired members that leave without being read, because nobody needs their names.
    pub expired_range: Option<Range>,
    pub new_records: Vec<Entry>,
    /// Records that go, other than with their member. They go before any is added.
    pub old_records: Vec<OwnedStr>,
}

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub member: &'a Str,
    pub score: f64,
    /// For the feed. The record that holds it is in [`Change::new_records`].
    pub new_value: Option<&'a Str>,
}

impl<'a> Write<'a> {
    pub fn new(member: &'a Str, score: f64) -> Self {
        Self { member, score, new_value: None }
    }
}

pub struct Departure {
    pub member: OwnedStr,
    pub deadline: Deadline,
    pub reason: Reason,
    /// Its value and holders.
    pub records: Vec<Entry>,
}

impl Departure {
    pub fn value(&self) -> Option<Suffix> {
        self.records.iter().find_map(|record| value_for(&self.member, record))
    }

    /// The sorted set's entries that go.
    pub fn names(&self) -> impl Iterator<Item = &Str> {
        [&*self.member].into_iter().chain(self.records.iter().map(|record| &*record.member))
    }

    pub fn was_due_by(&self, time: Millis) -> bool {
        self.deadline <= Deadline::At(time)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Expired,
    /// Displaced by `TRIM`.
    Trimmed,
    /// Taken out by a client, while live.
    Removed,
}

impl Reason {
    /// As stream entries give it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::Trimmed => "trimmed",
            Self::Removed => "removed",
        }
    }
}

pub enum Range {
    WholeSet,
    Scores(Scores),
    /// The same, and the few members that have them.
    Few(Scores, Vec<OwnedStr>),
    Ranks(Ranks),
}
