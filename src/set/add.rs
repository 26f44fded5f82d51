//! Adding and renewing members.

use std::collections::HashMap;

use super::ExpiringSet;
use super::change::{Change, Reason, Write};
use super::decide::{self, Action, Conditions, Room};
use super::holders::{Holders, UNNAMED};
use crate::error::Result;
use crate::format::header::Features;
use crate::format::layout::Kind;
use crate::format::time::{Deadline, Millis};
use crate::server::{Entry, OwnedStr, Str};

#[derive(Clone, Copy)]
pub struct AddRequest<'a> {
    pub member: &'a Str,
    /// The time to store: the deadline, or when the member was seen.
    pub time: Deadline,
    pub conditions: Conditions,
    /// `None` keeps the value.
    pub value: Option<&'a Str>,
    pub holder: &'a [u8],
}

impl<'a> AddRequest<'a> {
    pub fn new(member: &'a Str, time: Deadline) -> Self {
        Self { member, time, conditions: Conditions::default(), value: None, holder: UNNAMED }
    }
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
        let write = [Write::new(request.member, self.layout.score(request.time))];
        // Looking a member up reads the whole of a small set, and storing it does so anyway.
        if self.all_live
            && !self.has_records()
            && request.value.is_none()
            && request.holder == UNNAMED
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

    /// [`Self::add`] to a window set, after giving it this window.
    pub fn touch(&mut self, request: &AddRequest<'_>, window: Millis) -> Result<AddOutcome> {
        if window != self.layout.window {
            // An error must leave the window as it was, so the add is tried out first.
            let trial = AddRequest { time: Deadline::At(self.now), ..*request };
            self.read_within(window, |set| {
                let mut change = Change::default();
                set.plan_add(&trial, &mut change)?;
                set.resolve_clashes(&mut change)
            })?;
            self.set_window(window)?;
        }
        self.add(request)
    }

    /// Adds members whose times all leave them live. Returns how many were not live before.
    pub fn add_all<'m>(&mut self, members: &[(&'m Str, Deadline)]) -> Result<usize> {
        let mut change = Change::default();
        if self.all_live && !self.has_records() {
            let write =
                |(member, time): &(&'m Str, Deadline)| Write::new(member, self.layout.score(*time));
            change.writes = members.iter().map(write).collect();
        } else {
            // Each plan reads the set as it was, so a member is planned once, with its last time.
            let mut times: HashMap<_, _> =
                members.iter().map(|(member, time)| (member.bytes(), *time)).collect();
            for (member, _) in members {
                if let Some(time) = times.remove(member.bytes()) {
                    self.plan_add(&AddRequest::new(member, time), &mut change)?;
                }
            }
        }
        Ok(self.apply_now(change)?.joined)
    }

    /// Gives a live member another value. False if it is not live.
    pub fn update<'a>(&mut self, member: &'a Str, value: &'a Str) -> Result<bool> {
        let Some(score) = self.live_score(member) else { return Ok(false) };
        let mut change = Change::default();
        if self.plan_value(member, value, false, &mut change) {
            change.writes.to_mut().push(Write { member, score, new_value: Some(value) });
        }
        self.apply_now(change).map(|_| true)
    }

    /// Adds what `request` does to `change`, and changes nothing itself.
    fn plan_add<'a>(
        &mut self,
        request: &AddRequest<'a>,
        change: &mut Change<'a>,
    ) -> Result<AddOutcome> {
        let &AddRequest { member, time, conditions, value, holder } = request;
        let old_score = self.expire_if_needed(member, change);
        // Without named holders the member stands for its one holder, and no record is read.
        let by_holder = holder != UNNAMED || self.features().contains(Features::HOLDERS);
        let records = old_score.map_or_else(Vec::new, |_| self.holder_records(member));
        let mut holders = (old_score.filter(|_| by_holder))
            .map_or_else(Holders::default, |score| self.holders(score, &records));
        let old_time = old_score.map(|score| self.layout.time(score));
        let own_time = if by_holder { holders.time_of(holder) } else { old_time };
        let situation = decide::Situation {
            kind: self.layout.kind,
            now: self.now,
            member_is_live: old_score.is_some(),
            current: own_time.map(|time| self.layout.deadline_for(time)),
        };
        let action = decide::add(situation, self.layout.deadline_for(time), conditions);
        let (outcome, new_time) = match (action, old_score) {
            (Action::Refuse, _) => return Ok(AddOutcome::Refused),
            (Action::Expire, _) => {
                holders.remove(holder);
                let last = Write::new(member, self.layout.score(time));
                self.plan_holder_gone(last, Reason::Expired, &records, holders, change);
                return Ok(AddOutcome::Refused);
            }
            (Action::Keep, _) => (AddOutcome::Renewed, own_time.unwrap_or(time)),
            (Action::Store, Some(_)) => (AddOutcome::Renewed, time),
            (Action::Store, None) => match conditions.room(|| self.live_count())? {
                Room::Full => return Ok(AddOutcome::Refused),
                Room::Free => (AddOutcome::Joined { displaced: None }, time),
                Room::AfterTrim => {
                    (AddOutcome::Joined { displaced: self.plan_trim(change)? }, time)
                }
            },
        };
        if old_score.is_none() {
            // A native removal may have left records under this name.
            change.old_records.extend(self.all_records(member).into_iter().map(|old| old.member));
        }
        let mut latest = new_time;
        if by_holder {
            holders.set(holder, new_time)?;
            latest = holders.latest().unwrap_or(latest);
            self.plan_holders(member, &records, holders, change);
        }
        let new_value =
            value.filter(|value| self.plan_value(member, value, old_score.is_none(), change));
        // A sighting that moves nothing leaves a native score, with its fraction, as it is.
        let kept =
            old_score.filter(|_| old_time == Some(latest) && self.layout.kind == Kind::Window);
        let score = kept.unwrap_or(self.layout.score(latest));
        change.writes.to_mut().push(Write { member, score, new_value });
        Ok(outcome)
    }

    /// Plans for the `holders` that remain. If there are none, the member leaves, with the score
    /// in `last`.
    pub(super) fn plan_holder_gone<'a>(
        &mut self,
        last: Write<'a>,
        reason: Reason,
        records: &[Entry],
        holders: Holders<'_>,
        change: &mut Change<'a>,
    ) {
        let member = last.member;
        let Some(latest) = holders.latest() else {
            let entry = Entry { member: member.hold(), score: last.score };
            return change.departures.push(self.departure(entry, reason));
        };
        change.writes.to_mut().push(Write::new(member, self.layout.score(latest)));
        self.plan_holders(member, records, holders, change);
    }

    /// Returns the member that is to be displaced.
    fn plan_trim(&mut self, change: &mut Change<'_>) -> Result<Option<OwnedStr>> {
        let Some(first) = self.first_live(1)?.pop() else { return Ok(None) };
        let member = first.member.hold();
        change.departures.push(self.departure(first, Reason::Trimmed));
        Ok(Some(member))
    }
}
