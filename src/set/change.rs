//! What a write has decided to do to one set. [`ExpiringSet::apply`](super::ExpiringSet) does it.

use std::borrow::Cow;

use super::sorted_set::Ranks;
use crate::format::header::Header;
use crate::format::layout::Scores;
use crate::format::time::{Deadline, Millis};
use crate::server::{OwnedStr, Str};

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
}

#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub member: &'a Str,
    pub score: f64,
}

pub struct Departure {
    pub member: OwnedStr,
    pub deadline: Deadline,
    pub reason: Reason,
}

impl Departure {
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
    Ranks(Ranks),
}
