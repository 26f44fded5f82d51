//! Adding, changing and removing members at a client's wish.

use std::collections::{HashMap, HashSet};

use super::writer::{Found, SetWriter};
use crate::error::Result;
use crate::format::layout::Kind;
use crate::format::time::{Deadline, Millis};
use crate::plan::{self, AddOutcome, AddRequest, Change, Departure, Plan, Reason, Write};
use crate::server::{Entry, Str};
use crate::set::UNNAMED;
use crate::waiting::lines::CallName;

/// A departure holds its member's value, so many of them are made a few at a time.
const MAX_DEPARTURE_BYTES: usize = 1024 * 1024;

impl SetWriter<'_> {
    pub fn add(&mut self, request: &AddRequest<'_>) -> Result<AddOutcome> {
        self.start_afresh_if_dead()?;
        let layout = self.shape.layout;
        let write = [Write::new(request.member, layout.score(request.time))];
        if self.can_write_blindly()
            && request.is_plain()
            && layout.kind == Kind::Deadline
            && layout.is_live(write[0].score, self.now)
        {
            return Ok(
                match self
                    .make(&mut Change { writes: (&write).into(), ..Change::default() })?
                    .joined
                {
                    0 => AddOutcome::Renewed,
                    _ => AddOutcome::Joined { displaced: None },
                },
            );
        }
        let mut change = Change::default();
        let outcome = plan::add::add(&mut self.view(), request, &mut change)?;
        self.make(&mut change)?;
        if request.holder != UNNAMED {
            self.wake_resends(CallName::Holder {
                member: request.member.bytes(),
                holder: request.holder,
            });
        }
        Ok(outcome)
    }

    /// Whether a member can be stored without looking it up, which reads the whole of a small set.
    fn can_write_blindly(&self) -> bool {
        matches!(self.found, Found::Nothing | Found::AllLive)
            && !self.shape.features().has_records()
    }

    /// Waiters with this holder or ID are repeats now.
    pub fn wake_resends(&self, name: CallName<'_>) {
        self.tell_waiters(|waiters, key| waiters.wake_named(key, name));
    }

    /// [`Self::add`] to a window set, after giving it this window.
    pub fn touch(&mut self, request: &AddRequest<'_>, window: Millis) -> Result<AddOutcome> {
        self.start_afresh_if_dead()?;
        if window != self.shape.layout.window {
            // An error must leave the window as it was, so the add is tried out first.
            let trial = AddRequest { time: Deadline::At(self.now), ..*request };
            let (mut set, mut change) = (self.view(), Change::default());
            plan::add::add(&mut set.within(window), &trial, &mut change)?;
            Plan::check(&mut set.within(window), &mut change)?;
            self.set_window(window)?;
        }
        self.add(request)
    }

    /// Adds members whose times all leave them live. Returns how many were not live before.
    pub fn add_all<'m>(&mut self, members: &[(&'m Str, Deadline)]) -> Result<usize> {
        self.start_afresh_if_dead()?;
        let (layout, mut change) = (self.shape.layout, Change::default());
        if self.can_write_blindly() {
            let write =
                |(member, time): &(&'m Str, Deadline)| Write::new(member, layout.score(*time));
            change.writes = members.iter().map(write).collect();
            return Ok(self.make(&mut change)?.joined);
        }
        // Each plan reads the set as it was, so a member is planned once, with its last time.
        let mut times: HashMap<_, _> =
            members.iter().map(|(member, time)| (member.bytes(), *time)).collect();
        let mut bytes = 0;
        for (member, _) in members {
            let Some(time) = times.remove(member.bytes()) else { continue };
            let planned = change.departures.len();
            plan::add::add(&mut self.view(), &AddRequest::new(member, time), &mut change)?;
            bytes += change.departures[planned..].iter().map(Departure::size).sum::<usize>();
            // They have expired, so nobody can tell that they left early, even after an error.
            if bytes > MAX_DEPARTURE_BYTES {
                bytes = 0;
                let old_records = std::mem::take(&mut change.old_records);
                let departures = std::mem::take(&mut change.departures);
                self.make(&mut Change { departures, old_records, ..Change::default() })?;
            }
        }
        Ok(self.make(&mut change)?.joined)
    }

    /// Gives a live member another value. False if it is not live.
    pub fn update(&mut self, member: &Str, value: &Str) -> Result<bool> {
        let change = plan::add::update(&mut self.view(), member, value);
        change.map_or(Ok(false), |mut change| self.make(&mut change).map(|_| true))
    }

    /// Returns how many of the members were live.
    pub fn remove(&mut self, members: &[&Str]) -> Result<usize> {
        let (mut seen, mut live) = (HashSet::new(), 0);
        let distinct =
            members.iter().filter(|member| members.len() == 1 || seen.insert(member.bytes()));
        self.depart_all(distinct, |set, member| {
            let departure = plan::remove::member(&mut set.view(), member)?;
            live += usize::from(departure.reason == Reason::Removed);
            Some(departure)
        })?;
        Ok(live)
    }

    /// Removes these live members, and shows each to `popped` first.
    pub fn pop(&mut self, members: Vec<Entry>, mut popped: impl FnMut(&Departure)) -> Result<()> {
        self.depart_all(members.into_iter(), |set, entry| {
            Some(Departure::of(&mut set.view(), entry, Reason::Removed)).inspect(&mut popped)
        })
    }

    /// Returns how many live holders remain, or `None` if this one was not live.
    pub fn release(&mut self, member: &Str, holder: &[u8]) -> Result<Option<usize>> {
        let planned = plan::remove::holder(&mut self.view(), member, holder);
        planned.map(|(mut change, remaining)| self.make(&mut change).map(|_| remaining)).transpose()
    }

    fn depart_all<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        mut plan: impl FnMut(&mut Self, T) -> Option<Departure>,
    ) -> Result<()> {
        let (mut departures, mut bytes) = (Vec::new(), 0);
        for item in items {
            if bytes > MAX_DEPARTURE_BYTES {
                bytes = 0;
                self.depart(std::mem::take(&mut departures))?;
            }
            departures.extend(plan(self, item).inspect(|departure| bytes += departure.size()));
        }
        self.depart(departures)
    }

    fn depart(&mut self, departures: Vec<Departure>) -> Result<()> {
        self.make(&mut Change { departures, ..Change::default() }).map(drop)
    }
}
