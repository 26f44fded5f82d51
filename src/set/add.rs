//! Adding and renewing members.

use std::collections::HashSet;

use super::ExpiringSet;
use super::change::{Change, Departure, Reason, Write};
use super::decide::{self, Action, Conditions, Room};
use crate::error::Result;
use crate::format::layout::Kind;
use crate::format::time::Deadline;
use crate::server::{OwnedStr, Str};

pub struct AddRequest<'a> {
    pub member: &'a Str,
    /// The time to store: the deadline, or when the member was seen.
    pub time: Deadline,
    pub conditions: Conditions,
}

pub enum AddOutcome {
    /// The member was not live and now is. `TRIM` may have displaced another for it.
    Joined { displaced: Option<OwnedStr> },
    /// The member was live, the conditions held, and it still is.
    Renewed,
    /// A condition failed, or the time has passed.
    Refused,
}

impl ExpiringSet<'_> {
    pub fn add(&mut self, request: &AddRequest<'_>) -> Result<AddOutcome> {
        let write = [Write { member: request.member, score: self.layout.score(request.time) }];
        // Looking a member up reads the whole of a small set, and storing it does so anyway.
        if self.all_live
            && request.conditions == Conditions::default()
            && self.layout.kind == Kind::Deadline
            && self.layout.is_live(write[0].score, self.now)
        {
            let applied =
                self.apply_now(Change { writes: (&write).into(), ..Change::default() })?;
            return Ok(match applied.joined {
                0 => AddOutcome::Renewed,
                _ => AddOutcome::Joined { displaced: None },
            });
        }
        let mut change = Change::default();
        let outcome = self.plan_add(request, &mut change)?;
        self.apply_now(change)?;
        Ok(outcome)
    }

    /// Adds members whose times all leave them live. Returns how many were not live before.
    pub fn add_all<'m>(&mut self, members: &[(&'m Str, Deadline)]) -> Result<usize> {
        let mut change = Change::default();
        if !self.all_live {
            let mut seen = HashSet::new();
            for (member, _) in members.iter().filter(|(member, _)| seen.insert(member.bytes())) {
                self.expire_if_needed(member, &mut change);
            }
        }
        let write = |(member, time): &(&'m Str, Deadline)| Write {
            member,
            score: self.layout.score(*time),
        };
        change.writes = members.iter().map(write).collect();
        Ok(self.apply_now(change)?.joined)
    }

    /// Adds what `request` does to `change`, and changes nothing itself.
    fn plan_add<'a>(
        &mut self,
        request: &AddRequest<'a>,
        change: &mut Change<'a>,
    ) -> Result<AddOutcome> {
        let &AddRequest { member, time, conditions } = request;
        let current = self.expire_if_needed(member, change);
        let score = self.layout.score(time);
        let situation = decide::Situation {
            kind: self.layout.kind,
            now: self.now,
            current: current.map(|score| self.layout.deadline(score)),
        };
        let deadline = self.layout.deadline(score);
        let outcome = match decide::add(situation, deadline, conditions) {
            Action::Refuse => return Ok(AddOutcome::Refused),
            Action::Keep => return Ok(AddOutcome::Renewed),
            Action::Expire => {
                let departure =
                    Departure { member: member.hold(), deadline, reason: Reason::Expired };
                change.departures.push(departure);
                return Ok(AddOutcome::Refused);
            }
            Action::Store if current.is_some() => AddOutcome::Renewed,
            Action::Store => match conditions.room(|| self.live_count())? {
                Room::Full => return Ok(AddOutcome::Refused),
                Room::Free => AddOutcome::Joined { displaced: None },
                Room::AfterTrim => AddOutcome::Joined { displaced: self.plan_trim(change)? },
            },
        };
        change.writes.to_mut().push(Write { member, score });
        Ok(outcome)
    }

    /// Returns the member that is to be displaced.
    fn plan_trim(&mut self, change: &mut Change<'_>) -> Result<Option<OwnedStr>> {
        let Some(first) = self.first_live(1)?.pop() else { return Ok(None) };
        let member = first.member.hold();
        change.departures.push(self.departure(first, Reason::Trimmed));
        Ok(Some(member))
    }
}
