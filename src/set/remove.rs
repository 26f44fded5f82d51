//! Removing live members at a client's wish.

use std::collections::HashSet;

use super::ExpiringSet;
use super::change::{Change, Reason};
use crate::error::Result;
use crate::server::{Entry, Str};

impl ExpiringSet<'_> {
    /// Returns how many of the members were live.
    pub fn remove(&mut self, members: &[&Str]) -> Result<usize> {
        let (mut change, mut seen, mut live) = (Change::default(), HashSet::new(), 0);
        for member in
            members.iter().filter(|member| members.len() == 1 || seen.insert(member.bytes()))
        {
            if let Some(score) = self.expire_if_needed(member, &mut change) {
                let entry = Entry { member: member.hold(), score };
                change.departures.push(self.departure(entry, Reason::Removed));
                live += 1;
            }
        }
        self.apply_now(change).map(|_| live)
    }

    pub fn pop(&mut self, count: usize) -> Result<Vec<Entry>> {
        let first = self.first_live(count)?;
        let copy = |entry: &Entry| Entry { member: entry.member.hold(), score: entry.score };
        let departures =
            first.iter().map(|entry| self.departure(copy(entry), Reason::Removed)).collect();
        self.apply_now(Change { departures, ..Change::default() }).map(|_| first)
    }
}
