//! The last check of a change. Members and records share one sorted set, so a name must never be both.

use std::collections::HashSet;

use super::change::Change;
use crate::error::{Error, Quoted, Result};
use crate::format::record::{BAND, Content, Record};
use crate::server::{OwnedStr, Str};
use crate::set::SetView;

/// A change that is known to be valid. Only this can be applied.
pub struct Plan<'p, 'a>(&'p mut Change<'a>);

impl<'p, 'a> Plan<'p, 'a> {
    /// Fails if `change` would take the name of something live. What has expired is no obstacle,
    /// whether or not the timer has been there, so its removal is added to `change`.
    pub fn check(set: &mut SetView<'_, '_>, change: &'p mut Change<'a>) -> Result<Self> {
        if !change.new_records.is_empty() {
            Self::check_band(set)?;
        }
        // In a weighted set no client chooses a name, and a call's never starts like a record's.
        if (set.has_records() || !change.new_records.is_empty()) && !set.is_weighted() {
            resolve_clashes(set, change)?;
        }
        Ok(Self(change))
    }

    /// Fails if the set could not be given its first record.
    pub fn check_band(set: &mut SetView<'_, '_>) -> Result<()> {
        match !set.has_records() && set.key().has_any(BAND) {
            true => Err(Error::MemberInRecordBand),
            false => Ok(()),
        }
    }

    pub fn into_change(self) -> &'p mut Change<'a> {
        self.0
    }
}

fn clash(name: &Str) -> Error {
    Error::RecordClash(Quoted::new(name.bytes()))
}

fn resolve_clashes(set: &mut SetView<'_, '_>, change: &mut Change<'_>) -> Result<()> {
    let members = change.writes.iter().map(|write| write.member);
    let like_records: Vec<_> =
        members.filter(|name| Record::could_be_named(name.bytes())).collect();
    for name in &like_records {
        if set.key().score(name).is_some_and(|score| BAND.contains(&score)) {
            free_record_name(set, name, change)?;
        }
    }
    let written: HashSet<_> = like_records.iter().map(|name| name.bytes()).collect();
    for index in 0..change.new_records.len() {
        let name = &change.new_records[index].member;
        let stored = set.key().score(name).filter(|score| !BAND.contains(score));
        if written.contains(name.bytes()) || stored.is_some_and(|score| set.is_live(score)) {
            return Err(clash(name));
        }
        if stored.is_some() {
            expire_first(set, &name.hold(), change);
        }
    }
    Ok(())
}

fn free_record_name(set: &mut SetView<'_, '_>, name: &Str, change: &mut Change<'_>) -> Result<()> {
    let record = Record::parse(name.bytes()).ok_or_else(|| clash(name))?;
    let owner = OwnedStr::new(record.member);
    let is_stale =
        matches!(record.content, Content::Holder { time, .. } if !set.is_live_time(time));
    if set.contains(&owner) && !is_stale {
        return Err(clash(name));
    }
    expire_first(set, &owner, change);
    change.old_records.push(name.hold());
    Ok(())
}

/// If `member` has expired, it leaves before anything is written.
fn expire_first(set: &mut SetView<'_, '_>, member: &Str, change: &mut Change<'_>) {
    let planned = change.departures.len();
    if change.departures.iter().all(|departure| departure.member.bytes() != member.bytes()) {
        change.expire_if_needed(set, member);
        let added = change.departures.len() - planned;
        change.departures.rotate_right(added);
    }
}
