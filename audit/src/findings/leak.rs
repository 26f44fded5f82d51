//! Whether members stay after their time, with nothing to remove them.

use serde::Serialize;

use super::tally::Tally;
use super::verdict::{Judgement, Verdict};
use crate::scores::{HOUR, Reading};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Leaks {
    Yes,
    /// Members are old, but only the user knows how long they are meant to stay.
    Maybe,
    No,
}

#[derive(Serialize)]
pub struct Leak {
    pub leaks: Leaks,
    /// Those older than `older_than` seconds, in sets that no key TTL keeps in bounds.
    pub members: u64,
    pub older_than: i64,
}

impl Leak {
    /// `None` if no rule could fit the sets.
    pub fn of(tally: &Tally, judgement: &Judgement) -> Option<Self> {
        let older_than = match judgement.reading? {
            Reading::Sightings { usual_window: Some(window) } => window,
            // A worker or a clean-up job may be a little behind.
            _ => HOUR,
        };
        let members = tally.times(judgement.unit?).unbounded.ending_in(..=-older_than).members;
        let leaks = match judgement.verdict {
            _ if members == 0 => Leaks::No,
            Verdict::Deadlines => Leaks::Yes,
            _ => Leaks::Maybe,
        };
        Some(Self { leaks, members, older_than })
    }
}
