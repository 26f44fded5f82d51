//! What a write has decided to do to one set.

use std::borrow::Cow;

use crate::format::header::Header;
use crate::format::layout::Scores;
use crate::format::time::{Deadline, Millis};
use crate::server::{Entry, OwnedStr, Str, Suffix};
use crate::set::{Ranks, SetView, value_in};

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

impl Change<'_> {
    /// The member's score if it is live. If it has expired, its departure is added.
    pub fn expire_if_needed(&mut self, set: &mut SetView<'_, '_>, member: &Str) -> Option<f64> {
        let score = set.stored_score(member)?;
        if set.is_live(score) {
            return Some(score);
        }
        let entry = Entry { member: member.hold(), score };
        self.departures.push(Departure::of(set, entry, Reason::Expired));
        None
    }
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
    /// Whether it was live until this write, whatever its deadline says.
    pub was_live: bool,
    /// Its value and holders, or what format 3 keeps of a call.
    pub records: Vec<OwnedStr>,
}

impl Departure {
    pub fn of(set: &mut SetView<'_, '_>, entry: Entry, reason: Reason) -> Self {
        let (deadline, records) =
            (set.layout().deadline(entry.score), set.all_records(&entry.member));
        Self {
            member: entry.member,
            deadline,
            reason,
            was_live: reason != Reason::Expired,
            records,
        }
    }

    pub fn value(&self) -> Option<Suffix> {
        self.records.iter().find_map(|record| value_in(record, &self.member))
    }

    /// The sorted set's entries that go.
    pub fn names(&self) -> impl Iterator<Item = &Str> + Clone {
        [&*self.member].into_iter().chain(self.records.iter().map(|record| &**record))
    }

    /// The bytes that it holds.
    pub fn size(&self) -> usize {
        self.names().map(|name| name.bytes().len()).sum()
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

/// Ends a batch early when its members have large values or many holders.
#[derive(Default)]
pub struct BatchSize {
    entries: usize,
    bytes: usize,
}

impl BatchSize {
    const MAX_ENTRIES: usize = 256;
    const MAX_BYTES: usize = 256 * 1024;

    pub fn add(&mut self, name: &Str) {
        self.entries += 1;
        self.bytes += name.bytes().len();
    }

    pub fn is_full(&self) -> bool {
        self.entries >= Self::MAX_ENTRIES || self.bytes >= Self::MAX_BYTES
    }
}
