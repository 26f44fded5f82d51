//! The waiters and their indexes: coming, standing in a line, and leaving.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};

use super::agenda::Agenda;
use super::index::Index;
use super::waiter::{CallName, InboxId, Obstacle, Refusal, Request, Waiter};
use crate::clock::Micros;
use crate::db::Db;
use crate::format::time::{Deadline, Millis};
use crate::server::Ticket;
use crate::tables::{KeyId, KeyTable};

/// Stands for a name in an index. It is 64 bits under a secret key, so no two names share one.
type Hash = u64;

/// One of a key's lines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Line {
    Budget,
    Member(Hash),
    /// For room under this `MAXCARD`.
    Room(usize),
}

/// A key that waiters name.
pub(super) struct Key {
    pub waiters: usize,
    /// Among all who have waited here since there was nobody.
    pub smallest_maxcard: usize,
    /// What [`Lines::changes`] was after its last change.
    pub changed: u64,
}

#[derive(Default)]
pub struct Lines {
    pub(super) all: BTreeMap<Ticket, Box<Waiter>>,
    pub(super) keys: KeyTable<Key>,
    /// All who name each key.
    pub(super) by_key: Index<KeyId>,
    pub(super) lines: Index<(KeyId, Line)>,
    /// Those who head a line, under every key that they name.
    pub(super) heads: Index<KeyId>,
    pub(super) claims: Index<KeyId>,
    /// Calls on budgets, by the set of their keys.
    queues: Index<Hash>,
    /// By key and [`CallName`], and then by inbox.
    resends: Index<(Hash, Option<InboxId>)>,
    pub(super) timeouts: BTreeSet<(Micros, Ticket)>,
    pub(super) agenda: Agenda,
    /// Counts the changes to keys that waiters name.
    pub(super) changes: u64,
    /// After a change to all keys: the next one to hear of it, and `changes` as it was then.
    pub(super) all_changed: Option<(KeyId, u64)>,
    pub(super) last_polled: (KeyId, Ticket),
    hasher: RandomState,
}

impl Lines {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn get(&self, ticket: Ticket) -> Option<&Waiter> {
        self.all.get(&ticket).map(|waiter| &**waiter)
    }

    /// `None` unless a waiter names the key.
    pub fn find_key(&self, db: Db, name: &[u8]) -> Option<KeyId> {
        self.keys.find(db, name)
    }

    /// All who name the key, in order of arrival.
    pub fn waiters_on(&self, key: KeyId) -> impl Iterator<Item = &Waiter> {
        self.by_key.list_from(key, 0).filter_map(|ticket| self.get(ticket))
    }

    /// A waiter that has this name on the key.
    pub fn named(&self, key: KeyId, name: CallName<'_>) -> Option<Ticket> {
        let hash = self.hasher.hash_one((key, name));
        self.resends.lists((hash, None), (hash, Some(InboxId::MAX))).next().map(|(_, one)| one)
    }

    /// Whether that inbox waits for a call with this name and first key.
    pub fn is_waiting(&self, key: KeyId, name: CallName<'_>, inbox: InboxId) -> bool {
        let list = (self.hasher.hash_one((key, name)), Some(inbox));
        self.resends.list_from(list, 0).any(|ticket| self.all[&ticket].keys[0] == key)
    }

    /// [`Self::refused`] then gives it a line.
    pub fn insert(&mut self, ticket: Ticket, mut waiter: Waiter) {
        let new = || Key { waiters: 0, smallest_maxcard: usize::MAX, changed: 0 };
        let names = waiter.request.keys().iter();
        waiter.keys = names.map(|name| self.keys.find_or_insert(waiter.db, name, new)).collect();
        for id in &waiter.keys {
            self.by_key.insert(*id, ticket);
            if let Some(list) = self.resends_of(&waiter, *id) {
                self.resends.insert(list, ticket);
            }
            if let Some(key) = self.keys.get_mut(*id) {
                key.waiters += 1;
                key.smallest_maxcard = key.smallest_maxcard.min(maxcard(&waiter));
            }
        }
        if let Some(queue) = self.queue_of(&waiter) {
            self.queues.insert(queue, ticket);
        }
        self.timeouts.extend(waiter.timeout.map(|time| (time, ticket)));
        self.all.insert(ticket, Box::new(waiter));
    }

    /// Puts a waiter in the line for what keeps it out. If it heads that, it is tried again at `alarm`.
    pub fn refused(&mut self, ticket: Ticket, Refusal { obstacle, until }: Refusal, alarm: Millis) {
        self.set_alarm(ticket, None);
        let Some(waiter) = self.get(ticket) else { return };
        if self.queue_of(waiter).is_some_and(|queue| self.queues.first(queue) != Some(ticket)) {
            return;
        }
        let (moves, is_due_anew) = (waiter.obstacle != Some(obstacle), waiter.due != until);
        if moves {
            self.leave_line(ticket);
            self.enter_line(ticket, obstacle);
        }
        let Some(waiter) = self.all.get_mut(&ticket) else { return };
        (waiter.due, waiter.seen_changes) = (until, self.changes);
        if let Obstacle::Budget(index) = obstacle {
            waiter.refused_by |= 1 << index;
        }
        let (key, keys_left) = (waiter.key(), Vec::from_iter(waiter.keys_left()));
        match obstacle {
            _ if !self.is_head(ticket) => {}
            Obstacle::Room => self.agenda.count_room_by(key, alarm),
            _ => self.set_alarm(ticket, Some(alarm)),
        }
        for key in keys_left.into_iter().filter(|_| is_due_anew) {
            self.wake_head_behind_claim(key, ticket);
        }
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<Waiter> {
        self.set_alarm(ticket, None);
        self.leave_line(ticket);
        let waiter = *self.all.remove(&ticket)?;
        if let Some(time) = waiter.timeout {
            self.timeouts.remove(&(time, ticket));
        }
        if let Some(queue) = self.queue_of(&waiter) {
            self.queues.remove(queue, ticket);
            self.move_up_in_queue(queue, waiter.key());
        }
        for id in waiter.keys.iter().copied() {
            self.by_key.remove(id, ticket);
            if let Some(list) = self.resends_of(&waiter, id) {
                self.resends.remove(list, ticket);
            }
            // If this one was granted, its resends are repeats now. Each wakes the next as it leaves.
            waiter.request.name().into_iter().for_each(|name| self.wake_named(id, name));
            let Some(key) = self.keys.get_mut(id) else { continue };
            key.waiters -= 1;
            if key.waiters == 0 {
                self.keys.remove(id);
                self.agenda.forget(id);
            }
        }
        Some(waiter)
    }

    /// Until its first try, the next in a queue keeps the line of the one that has left, or a
    /// newcomer could slip in between the two.
    fn move_up_in_queue(&mut self, queue: Hash, key: KeyId) {
        let Some(ticket) = self.queues.first(queue) else { return };
        let waiter = &self.all[&ticket];
        let index = waiter.keys.iter().position(|own| *own == key);
        if let Some(index) = index.filter(|_| waiter.obstacle.is_none()) {
            self.set_alarm(ticket, None);
            self.enter_line(ticket, Obstacle::Budget(index as u8));
            self.postpone(ticket, 0);
        }
    }

    fn enter_line(&mut self, ticket: Ticket, obstacle: Obstacle) {
        if let Some(waiter) = self.all.get_mut(&ticket) {
            waiter.obstacle = Some(obstacle);
        }
        let Some(line) = self.line_of(ticket) else { return };
        let old_head = self.lines.first(line);
        self.lines.insert(line, ticket);
        if old_head.is_none_or(|old_head| old_head > ticket) {
            old_head.into_iter().for_each(|old_head| self.stop_heading(old_head));
            self.start_heading(ticket);
        }
    }

    fn leave_line(&mut self, ticket: Ticket) {
        let Some(line) = self.line_of(ticket) else { return };
        self.lines.remove(line, ticket);
        let head = self.lines.first(line);
        if head.is_none_or(|head| head > ticket) {
            self.stop_heading(ticket);
            if let Some(head) = head {
                self.start_heading(head);
                self.wake(head);
            }
        }
    }

    fn start_heading(&mut self, ticket: Ticket) {
        let waiter = &self.all[&ticket];
        waiter.keys.iter().for_each(|key| self.heads.insert(*key, ticket));
        waiter.keys_left().for_each(|key| self.claims.insert(key, ticket));
    }

    fn stop_heading(&mut self, ticket: Ticket) {
        for index in 0..self.all[&ticket].keys.len() {
            let key = self.all[&ticket].keys[index];
            self.heads.remove(key, ticket);
            if self.claims.remove(key, ticket) {
                self.wake_head_behind_claim(key, ticket);
            }
        }
    }

    /// The claim may be all that keeps the head of the key's own line out.
    fn wake_head_behind_claim(&mut self, key: KeyId, claimant: Ticket) {
        if let Some(head) = self.lines.first((key, Line::Budget)).filter(|head| *head > claimant) {
            self.wake(head);
        }
    }

    /// For a call that has been recorded, which makes the waiters of its name repeats.
    pub fn wake_named(&mut self, key: KeyId, name: CallName<'_>) {
        self.named(key, name).into_iter().for_each(|ticket| self.wake(ticket));
    }

    /// For a waiter that may have been able to pass since `now`, and is to be tried at once.
    pub fn postpone(&mut self, ticket: Ticket, now: Millis) {
        if let Some(waiter) = self.all.get_mut(&ticket) {
            waiter.due = Deadline::At(now);
        }
        self.wake(ticket);
    }

    pub(super) fn wake(&mut self, ticket: Ticket) {
        self.set_alarm(ticket, Some(Agenda::AT_ONCE));
    }

    pub(super) fn set_alarm(&mut self, ticket: Ticket, alarm: Option<Millis>) {
        if let Some(waiter) = self.all.get_mut(&ticket) {
            let old = std::mem::replace(&mut waiter.alarm, alarm);
            self.agenda.move_alarm(waiter.key(), ticket, old, alarm);
        }
    }

    fn is_head(&self, ticket: Ticket) -> bool {
        self.line_of(ticket).and_then(|line| self.lines.first(line)) == Some(ticket)
    }

    pub(super) fn member_line(&self, member: &[u8]) -> Line {
        Line::Member(self.hasher.hash_one(member))
    }

    fn line_of(&self, ticket: Ticket) -> Option<(KeyId, Line)> {
        let waiter = self.get(ticket)?;
        let line = match (waiter.obstacle?, &*waiter.request) {
            (Obstacle::Member, Request::Lease(lease)) => self.member_line(&lease.member),
            (Obstacle::Room, _) => Line::Room(maxcard(waiter)),
            _ => Line::Budget,
        };
        Some((waiter.key(), line))
    }

    /// The keys may be in any order.
    fn queue_of(&self, waiter: &Waiter) -> Option<Hash> {
        let hash = || waiter.keys.iter().fold(0, |all, key| all ^ self.hasher.hash_one(key));
        matches!(*waiter.request, Request::Budget(_)).then(hash)
    }

    fn resends_of(&self, waiter: &Waiter, key: KeyId) -> Option<(Hash, Option<InboxId>)> {
        Some((self.hasher.hash_one((key, waiter.request.name()?)), waiter.recipient.inbox))
    }
}

fn maxcard(waiter: &Waiter) -> usize {
    match &*waiter.request {
        Request::Lease(lease) => lease.maxcard.unwrap_or(usize::MAX),
        Request::Budget(_) => usize::MAX,
    }
}
