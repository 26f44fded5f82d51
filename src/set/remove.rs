//! Removing live members at a client's wish.

use std::collections::HashSet;

use super::ExpiringSet;
use super::change::{Change, Reason, Write};
use crate::error::Result;
use crate::server::{Entry, OwnedStr, Str, Suffix};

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

    /// Returns each member with its value.
    pub fn pop(&mut self, count: usize) -> Result<Vec<(OwnedStr, Option<Suffix>)>> {
        let first = self.first_live(count)?;
        let departures: Vec<_> =
            first.into_iter().map(|entry| self.departure(entry, Reason::Removed)).collect();
        let popped = departures.iter().map(|one| (one.member.hold(), one.value())).collect();
        self.apply_now(Change { departures, ..Change::default() }).map(|_| popped)
    }

    /// Returns how many live holders remain, or `None` if this one was not live.
    pub fn release(&mut self, member: &Str, holder: &[u8]) -> Result<Option<usize>> {
        let Some(score) = self.live_score(member) else { return Ok(None) };
        let records = self.holder_records(member);
        let mut holders = self.holders(score, &records);
        if !holders.remove(holder) {
            return Ok(None);
        }
        let (remaining, mut change) = (holders.len(), Change::default());
        self.plan_holder_gone(
            Write::new(member, score),
            Reason::Removed,
            &records,
            holders,
            &mut change,
        );
        self.apply_now(change).map(|_| Some(remaining))
    }
}
