//! The clients that are waiting, and their lines. No server calls.
//!
//! A waiter stands in the line for what is keeping it out. Whatever lets one waiter of a line pass
//! is first offered to its head, so only heads are ever tried, and a long line costs no more than a
//! short one. A waiter is in at most one of these, and in none while it is behind another:
//!
//! ```text
//! asleep --its time, or a change--> ready --tried--> answered --unblocked--> gone
//!    ^-------------refused-----------' '--the server may not write--> postponed --> ready
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use super::key_map::KeyMap;
use crate::db::Db;
use crate::error::Result;
use crate::format::time::{Deadline, Millis};
use crate::server::{Args, Command, Context, OwnedStr, Reply, Str, Ticket};

/// How often a grant is tried again while the server may not write.
const POSTPONEMENT: Millis = 10;
/// A crowd is tried less often, so that it takes a small share of the main thread.
const POSTPONED_PER_EXTRA_MILLI: usize = 10;

/// What the waiters in one line of a key are waiting for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Want {
    Budget,
    /// Room under this `MAXCARD`.
    Room(usize),
    Member(Vec<u8>),
}

#[derive(Clone, PartialEq)]
pub struct Place {
    pub key: Box<[u8]>,
    pub want: Want,
}

/// Waiters that share one are resends of one call.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Twin {
    db: Db,
    key: Vec<u8>,
    /// `None` for a limit.
    member: Option<Vec<u8>>,
    /// The holder or the ID.
    name: Vec<u8>,
}

impl Twin {
    pub fn new(db: Db, key: &Str, member: Option<&Str>, name: &[u8]) -> Self {
        let member = member.map(|member| member.bytes().to_vec());
        Self { db, key: key.bytes().to_vec(), member, name: name.to_vec() }
    }
}

/// How a command stands, without running it.
pub enum Outlook {
    Free,
    /// Only an earlier waiter keeps it out, who could pass but has not been served.
    Behind,
    /// The line to wait in, and the earliest time to pass.
    Refused(Place, Deadline),
}

/// How to run a waiting command again, from its arguments.
pub struct Retry {
    pub command: &'static Command,
    /// Only reads.
    pub look: fn(&mut Context, Args<'_>, Ticket) -> Result<Outlook>,
    /// For right after `look` has let it pass.
    pub grant: fn(&mut Context, Args<'_>, Ticket) -> Result<Reply>,
    /// Only reads. The reply for a wait that has ended without a grant.
    pub refuse: fn(&mut Context, Args<'_>, Ticket) -> Result<Reply>,
}

pub struct Waiter {
    pub db: Db,
    pub retry: &'static Retry,
    pub args: Vec<OwnedStr>,
    pub answer: Option<Result<Reply>>,
    timeout: Millis,
    twins: Vec<Twin>,
    places: Vec<Place>,
    /// As of its last try.
    passes_at: Deadline,
}

impl Waiter {
    pub fn new(
        db: Db,
        retry: &'static Retry,
        args: Vec<OwnedStr>,
        timeout: Deadline,
        twins: Vec<Twin>,
    ) -> Self {
        let (timeout, passes_at) = (timeout.or_max(), Deadline::Never);
        Self { db, retry, args, answer: None, timeout, twins, places: Vec::new(), passes_at }
    }
}

type Line = BTreeSet<Ticket>;

#[derive(Default)]
pub struct Waiters {
    all: BTreeMap<Ticket, Waiter>,
    /// No line is empty.
    lines: KeyMap<BTreeMap<Want, Line>>,
    twins: BTreeMap<Twin, Line>,
    timeouts: BTreeSet<(Millis, Ticket)>,
    asleep: BTreeMap<Ticket, Millis>,
    alarms: BTreeSet<(Millis, Ticket)>,
    ready: BTreeSet<Ticket>,
    postponed: BTreeSet<Ticket>,
    /// When the first of those was put off.
    postponed_at: Millis,
    answered: Vec<Ticket>,
    /// Keys in which anything may have changed. Many events for one key wake its lines only once.
    changed_keys: KeyMap<()>,
    last_polled: Ticket,
}

impl Waiters {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, ticket: Ticket) -> Option<&Waiter> {
        self.all.get(&ticket)
    }

    /// [`Self::refused`] then gives it a place.
    pub fn insert(&mut self, ticket: Ticket, waiter: Waiter) {
        self.timeouts.insert((waiter.timeout, ticket));
        for twin in &waiter.twins {
            self.twins.entry(twin.clone()).or_default().insert(ticket);
        }
        self.all.insert(ticket, waiter);
    }

    /// Puts a waiter in the line at `place`. If it is the head, it is tried again at `wake_at`.
    pub fn refused(&mut self, ticket: Ticket, place: Place, passes_at: Deadline, wake_at: Millis) {
        let Some(waiter) = self.all.get_mut(&ticket) else { return };
        let (db, is_new) = (waiter.db, !waiter.places.contains(&place));
        waiter.passes_at = passes_at;
        if is_new {
            // A call over several limits keeps all its places, or it would starve.
            let left = waiter.places.pop_if(|_| place.want != Want::Budget);
            waiter.places.push(place.clone());
            left.into_iter().for_each(|left| self.leave_line(db, &left, ticket));
        }
        if self.lines.get(db, &place.key).is_none() {
            self.lines.insert(db, &place.key, BTreeMap::new());
        }
        let Some(lines) = self.lines.get_mut(db, &place.key) else { return };
        let line = lines.entry(place.want).or_default();
        line.insert(ticket);
        let is_head = line.first() == Some(&ticket);
        self.unschedule(ticket);
        if is_head {
            self.asleep.insert(ticket, wake_at);
            self.alarms.insert((wake_at, ticket));
        }
    }

    /// For a waiter that could pass, were the server free to write.
    pub fn postpone(&mut self, ticket: Ticket, now: Millis) {
        let Some(waiter) = self.all.get_mut(&ticket) else { return };
        waiter.passes_at = Deadline::At(now);
        self.unschedule(ticket);
        if self.postponed.is_empty() {
            self.postponed_at = now;
        }
        self.postponed.insert(ticket);
    }

    /// When the postponed waiters get another try. It is now if the clock has stepped back.
    fn retry_time(&self, now: Millis) -> Option<Millis> {
        let delay = POSTPONEMENT + (self.postponed.len() / POSTPONED_PER_EXTRA_MILLI) as Millis;
        let time = if now < self.postponed_at { now } else { self.postponed_at + delay };
        (!self.postponed.is_empty()).then_some(time)
    }

    /// For the timer. They came early, so they would starve the others if any were still ready.
    pub fn retry_postponed(&mut self, now: Millis) {
        if self.ready.is_empty() && self.retry_time(now).is_some_and(|time| time <= now) {
            self.ready.append(&mut self.postponed);
        }
    }

    /// For a command on `keys`.
    pub fn retry_postponed_on(&mut self, db: Db, keys: &[&[u8]]) {
        let on_keys = |ticket: &Ticket| self.wants_on(*ticket, db, keys).next().is_some();
        let tickets: Vec<_> = self.postponed.iter().copied().filter(on_keys).collect();
        tickets.into_iter().for_each(|ticket| self.wake(ticket));
    }

    /// Ends the wait. The client gets `answer` or, without one, the refusal.
    pub fn answer(&mut self, ticket: Ticket, answer: Option<Result<Reply>>) {
        if let Some(waiter) = self.remove(ticket) {
            self.all.insert(ticket, Waiter { answer, ..waiter });
            self.answered.push(ticket);
        }
    }

    /// Takes it out of every line.
    pub fn remove(&mut self, ticket: Ticket) -> Option<Waiter> {
        let mut waiter = self.all.remove(&ticket)?;
        self.unschedule(ticket);
        self.timeouts.remove(&(waiter.timeout, ticket));
        for place in std::mem::take(&mut waiter.places) {
            self.leave_line(waiter.db, &place, ticket);
        }
        for twin in std::mem::take(&mut waiter.twins) {
            if self.twins.get_mut(&twin).is_some_and(|all| all.remove(&ticket) && all.is_empty()) {
                self.twins.remove(&twin);
            }
        }
        Some(waiter)
    }

    fn leave_line(&mut self, db: Db, place: &Place, ticket: Ticket) {
        let Some(lines) = self.lines.get_mut(db, &place.key) else { return };
        let Some(line) = lines.get_mut(&place.want) else { return };
        line.remove(&ticket);
        match line.first().copied() {
            Some(head) if head > ticket => self.wake(head),
            Some(_) => {}
            None if lines.len() > 1 => _ = lines.remove(&place.want),
            None => _ = self.lines.remove(db, &place.key),
        }
    }

    fn unschedule(&mut self, ticket: Ticket) {
        if let Some(time) = self.asleep.remove(&ticket) {
            self.alarms.remove(&(time, ticket));
        }
        self.ready.remove(&ticket);
        self.postponed.remove(&ticket);
    }

    fn wake(&mut self, ticket: Ticket) {
        self.unschedule(ticket);
        self.ready.insert(ticket);
    }

    fn wake_by(&mut self, ticket: Ticket, time: Millis) {
        if let Some(planned) = self.asleep.get_mut(&ticket).filter(|planned| **planned > time) {
            self.alarms.remove(&(std::mem::replace(planned, time), ticket));
            self.alarms.insert((time, ticket));
        }
    }

    pub fn has_lines(&self, db: Db, key: &[u8]) -> bool {
        self.lines.get(db, key).is_some()
    }

    /// For a change that is known member by member. Each has its new deadline, or `None` if it left.
    pub fn members_changed<'m>(
        &mut self,
        db: Db,
        key: &[u8],
        members: impl Iterator<Item = (&'m [u8], Option<Deadline>)>,
    ) {
        let Some(lines) = self.lines.get(db, key) else { return };
        let (mut earliest, mut heads) = (Some(Deadline::Never), Vec::new());
        for (member, deadline) in members {
            earliest = earliest.min(deadline);
            let line = lines.get(&Want::Member(member.to_vec()));
            heads.extend(line.and_then(Line::first).map(|head| (*head, deadline)));
        }
        for (want, line) in lines.range(..Want::Member(Vec::new())) {
            // Any write moves a budget's time to pass, which those behind it are told.
            let time = earliest.filter(|_| *want != Want::Budget);
            heads.extend(line.first().map(|head| (*head, time)));
        }
        for (head, time) in heads {
            match time {
                Some(time) => self.wake_by(head, time.or_max()),
                None => self.wake(head),
            }
        }
    }

    /// For any other change.
    pub fn key_changed(&mut self, db: Db, key: &[u8]) {
        if self.has_lines(db, key) {
            self.changed_keys.insert(db, key, ());
        }
    }

    pub fn twins_of(&self, twin: &Twin) -> Vec<Ticket> {
        self.twins.get(twin).into_iter().flatten().copied().collect()
    }

    pub fn wake_twins(&mut self, twin: &Twin) {
        self.twins_of(twin).into_iter().for_each(|ticket| self.wake(ticket));
    }

    pub fn wake_all(&mut self) {
        self.ready.extend(std::mem::take(&mut self.asleep).into_keys());
        self.alarms.clear();
    }

    /// Wakes the next few heads in turn, in case something has changed that raises no event.
    pub fn poll(&mut self, count: usize) {
        // On a server that is behind, the same early heads would keep coming before those still ready.
        if !self.ready.is_empty() {
            return;
        }
        let later = self.asleep.range((Excluded(self.last_polled), Unbounded));
        let heads: Vec<_> = later.map(|(ticket, _)| *ticket).take(count).collect();
        self.last_polled = heads.last().copied().filter(|_| heads.len() == count).unwrap_or(0);
        heads.into_iter().for_each(|ticket| self.wake(ticket));
    }

    /// Makes ready all that could have become able to pass by `now`.
    pub fn wake_due(&mut self, now: Millis) {
        while let Some(&(_, ticket)) = self.alarms.first().filter(|(time, _)| *time <= now) {
            self.wake(ticket);
        }
        while let Some((db, key, ())) = self.changed_keys.take_next() {
            let lines = self.lines.get(db, &key).into_iter().flat_map(BTreeMap::values);
            let heads: Vec<_> = lines.filter_map(Line::first).copied().collect();
            heads.into_iter().for_each(|head| self.wake(head));
        }
    }

    /// The earliest arrival among those that are ready.
    pub fn first_ready(&self) -> Option<Ticket> {
        self.ready.first().copied()
    }

    /// The same, among those with a place on one of `keys`.
    pub fn first_ready_on(&self, db: Db, keys: &[&[u8]]) -> Option<Ticket> {
        self.ready.iter().copied().find(|ticket| self.wants_on(*ticket, db, keys).next().is_some())
    }

    /// Whether an earlier rival on `key` may be able to pass, and has not been served.
    pub fn is_unserved_ahead(
        &self,
        db: Db,
        key: &[u8],
        ticket: Ticket,
        is_rival: impl Fn(&Want) -> bool,
    ) -> bool {
        let mut earlier = self.ready.range(..ticket).chain(self.postponed.range(..ticket));
        self.has_lines(db, key)
            && earlier.any(|other| self.wants_on(*other, db, &[key]).any(&is_rival))
    }

    /// What a waiter is in line for, on any of `keys`.
    fn wants_on(&self, ticket: Ticket, db: Db, keys: &[&[u8]]) -> impl Iterator<Item = &Want> {
        let waiter = self.all.get(&ticket).filter(|waiter| waiter.db == db);
        let places = waiter.into_iter().flat_map(|waiter| &waiter.places);
        places.filter(move |place| keys.contains(&&*place.key)).map(|place| &place.want)
    }

    /// When the first waiter for this key's budget could pass, if it came before `ticket`.
    pub fn budget_ahead(&self, db: Db, key: &[u8], ticket: Ticket) -> Option<Deadline> {
        let head = self.lines.get(db, key)?.get(&Want::Budget)?.first()?;
        Some(self.all.get(head).filter(|_| *head < ticket)?.passes_at)
    }

    pub fn first_timed_out(&self, now: Millis) -> Option<Ticket> {
        self.timeouts.first().filter(|(time, _)| *time <= now).map(|(_, ticket)| *ticket)
    }

    pub fn take_answered(&mut self) -> Vec<Ticket> {
        std::mem::take(&mut self.answered)
    }

    /// When the timer next has work.
    pub fn next_work(&self, now: Millis) -> Option<Millis> {
        if !(self.ready.is_empty() && self.answered.is_empty() && self.changed_keys.is_empty()) {
            return Some(now);
        }
        let firsts = [&self.alarms, &self.timeouts].map(|times| Some(times.first()?.0));
        firsts.into_iter().chain([self.retry_time(now)]).flatten().min()
    }
}
