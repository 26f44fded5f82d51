//! Members and records share one sorted set, so a name must never be both.

use std::collections::HashSet;

use super::ExpiringSet;
use super::change::Change;
use crate::error::{Error, Quoted, Result};
use crate::format::record::{BAND, Content, Record};
use crate::server::{OwnedStr, Str};

fn clash(name: &Str) -> Error {
    Error::RecordClash(Quoted::new(name.bytes()))
}

impl ExpiringSet<'_> {
    /// Fails if `change` would take the name of something live. What has expired is no obstacle,
    /// whether or not the timer has been there, so its removal is added to `change`.
    pub(super) fn resolve_clashes(&mut self, change: &mut Change<'_>) -> Result<()> {
        if !self.has_records() {
            if change.new_records.is_empty() {
                return Ok(());
            }
            if self.key.has_any(BAND) {
                return Err(Error::MemberInRecordBand);
            }
        }
        let members = change.writes.iter().map(|write| write.member);
        let like_records: Vec<_> =
            members.filter(|name| Record::could_be_named(name.bytes())).collect();
        for name in &like_records {
            if self.key.score(name).is_some_and(|score| BAND.contains(&score)) {
                self.free_record_name(name, change)?;
            }
        }
        let written: HashSet<_> = like_records.iter().map(|name| name.bytes()).collect();
        for index in 0..change.new_records.len() {
            let name = &change.new_records[index].member;
            let stored = self.key.score(name).filter(|score| !BAND.contains(score));
            if written.contains(name.bytes())
                || stored.is_some_and(|score| self.layout.is_live(score, self.now))
            {
                return Err(clash(name));
            }
            if stored.is_some() {
                self.expire_first(&name.hold(), change);
            }
        }
        Ok(())
    }

    fn free_record_name(&mut self, name: &Str, change: &mut Change<'_>) -> Result<()> {
        let record = Record::parse(name.bytes()).ok_or_else(|| clash(name))?;
        let owner = OwnedStr::new(record.member);
        let is_stale =
            matches!(record.content, Content::Holder { time, .. } if !self.is_live(time));
        if self.contains(&owner) && !is_stale {
            return Err(clash(name));
        }
        self.expire_first(&owner, change);
        change.old_records.push(name.hold());
        Ok(())
    }

    /// If `member` has expired, it leaves before anything is written.
    fn expire_first(&mut self, member: &Str, change: &mut Change<'_>) {
        let planned = change.departures.len();
        if change.departures.iter().all(|departure| departure.member.bytes() != member.bytes()) {
            self.expire_if_needed(member, change);
            let added = change.departures.len() - planned;
            change.departures.rotate_right(added);
        }
    }
}
