//! Opening and ending inboxes, their blocked readers and their waits.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use super::memory::{Account, Memory};
use super::pacing::Pacing;
use super::queue::{Message, Position, Queue};
use super::watches::Watches;
use crate::clock::{Micros, Now, SECOND};
use crate::db::Db;
use crate::error::{Error, Result};
use crate::format::time::Millis;
use crate::server::{Caller, ClientId, Reply, Ticket};
use crate::tables::{KeyId, next_id};
use crate::waiting::lines::InboxId;

/// How long an inbox lasts without a `RECEIVE`.
const LIFETIME: Micros = 60 * SECOND;
/// What an empty inbox counts towards the limits.
const INBOX_BYTES: usize = 1024;
/// How many messages, watches and waits of an ended inbox one step frees.
const FREE_STEP: usize = 256;

/// What clients know an inbox by.
pub type Name = u128;

pub struct Inbox {
    name: Name,
    pub owner: Arc<Caller>,
    pub db: Db,
    lapses_at: Micros,
    /// Its connection, while that is blocked and has not been woken, and when the wait ends.
    reader: Option<(Ticket, Micros)>,
    pub(super) queue: Queue,
    pub(super) account: Account,
    pub(super) watched: BTreeSet<KeyId>,
    waits: BTreeSet<Ticket>,
}

impl Inbox {
    /// A reader's wait is shorter than the lifetime that it has just renewed.
    fn alarm(&self) -> Micros {
        self.reader.map_or(self.lapses_at, |(_, until)| until)
    }
}

#[derive(Default)]
pub struct Inboxes {
    pub(super) open: BTreeMap<InboxId, Inbox>,
    by_name: BTreeMap<Name, InboxId>,
    by_connection: BTreeMap<ClientId, InboxId>,
    /// The blocked clients, until they have had their reply.
    readers: BTreeMap<Ticket, InboxId>,
    to_unblock: Vec<Ticket>,
    alarms: BTreeSet<(Micros, InboxId)>,
    /// Freeing a large inbox at once would stall the server. Nothing is added to these or granted for them.
    ended: VecDeque<(InboxId, Inbox)>,
    last_id: InboxId,
    pub(super) watches: Watches,
    pub(super) pacing: Pacing,
    pub(super) memory: Memory,
}

impl Inboxes {
    pub fn len(&self) -> usize {
        self.open.len()
    }

    pub fn bytes(&self) -> usize {
        self.memory.total()
    }

    pub fn get(&self, id: InboxId) -> Option<&Inbox> {
        self.open.get(&id)
    }

    pub fn find(&self, name: Name) -> Option<InboxId> {
        self.by_name.get(&name).copied()
    }

    pub fn of_connection(&self, client: ClientId) -> Option<InboxId> {
        self.by_connection.get(&client).copied()
    }

    /// The connection must have none.
    pub fn open(&mut self, name: Name, owner: Caller, db: Db, now: Micros) -> Result<()> {
        let mut account = Account::default();
        self.memory.take(&owner.user, &mut account, INBOX_BYTES)?;
        let id = next_id(&mut self.last_id, &self.open);
        self.by_name.insert(name, id);
        self.by_connection.insert(owner.client, id);
        let inbox = Inbox {
            name,
            owner: owner.into(),
            db,
            lapses_at: now + LIFETIME,
            reader: None,
            queue: Queue::default(),
            account,
            watched: BTreeSet::new(),
            waits: BTreeSet::new(),
        };
        self.alarms.insert((inbox.alarm(), id));
        self.open.insert(id, inbox);
        Ok(())
    }

    /// [`Self::free_some`] then takes away its watches and waits.
    pub fn end(&mut self, id: InboxId) {
        self.wake_reader(id);
        let Some(inbox) = self.open.remove(&id) else { return };
        self.by_name.remove(&inbox.name);
        self.by_connection.remove(&inbox.owner.client);
        self.alarms.remove(&(inbox.alarm(), id));
        self.ended.push_front((id, inbox));
    }

    pub fn end_all(&mut self) {
        while let Some((&id, _)) = self.open.first_key_value() {
            self.end(id);
        }
    }

    /// Frees a part of the inbox that ended last. Returns the waiters that are to go with it, or
    /// `None` if there is no such inbox.
    pub fn free_some(&mut self) -> Option<Vec<Ticket>> {
        let (id, inbox) = self.ended.front_mut()?;
        let waits = Vec::from_iter(std::iter::from_fn(|| inbox.waits.pop_first()).take(FREE_STEP));
        for key in std::iter::from_fn(|| inbox.watched.pop_first()).take(FREE_STEP) {
            self.watches.remove(key, *id);
        }
        std::iter::from_fn(|| inbox.queue.pop()).take(FREE_STEP).for_each(drop);
        if inbox.waits.is_empty() && inbox.watched.is_empty() && inbox.queue.is_empty() {
            let (_, inbox) = self.ended.pop_front()?;
            self.memory.give_back_all(&inbox.owner.user, inbox.account);
        }
        Some(waits)
    }

    /// Keeps room for the wait's outcome too. Returns the inbox's owner.
    pub fn add_wait(&mut self, id: InboxId, ticket: Ticket, bytes: usize) -> Result<Arc<Caller>> {
        let inbox = self.open.get_mut(&id).ok_or(Error::NoInbox)?;
        self.memory.take(&inbox.owner.user, &mut inbox.account, bytes)?;
        inbox.waits.insert(ticket);
        Ok(inbox.owner.clone())
    }

    pub fn end_wait(&mut self, id: InboxId, ticket: Ticket, outcome: Reply, bytes: usize) {
        let Some(inbox) = self.open.get_mut(&id) else { return };
        inbox.waits.remove(&ticket);
        inbox.queue.push(Message::Outcome(outcome.into(), bytes), &mut Position::default());
        self.wake_reader(id);
    }

    /// The oldest message. The watch of a snapshot gets changes again from `Self::snapshot_taken` on.
    pub fn pop(&mut self, id: InboxId) -> Option<Message> {
        let Inbox { queue, account, owner, .. } = self.open.get_mut(&id)?;
        let message = queue.pop_one()?;
        match &message {
            Message::Snapshot(..) => {}
            Message::Changes(unread) => {
                self.memory.give_back_change(&owner.user, account, unread.bytes);
            }
            Message::Outcome(_, bytes) => self.memory.give_back(&owner.user, account, *bytes),
        }
        Some(message)
    }

    /// For each `RECEIVE`. With a `reader`, it has blocked until that time.
    pub fn renew(&mut self, id: InboxId, now: Micros, reader: Option<(Ticket, Micros)>) {
        self.readers.extend(reader.map(|(ticket, _)| (ticket, id)));
        self.move_alarm(id, |inbox| (inbox.lapses_at, inbox.reader) = (now + LIFETIME, reader));
    }

    pub(super) fn wake_reader(&mut self, id: InboxId) {
        if let Some((ticket, _)) = self.open.get(&id).and_then(|inbox| inbox.reader) {
            self.to_unblock.push(ticket);
            self.move_alarm(id, |inbox| inbox.reader = None);
        }
    }

    /// For a client that is blocked no more. `None` if it was no reader.
    pub fn remove_reader(&mut self, ticket: Ticket) -> Option<InboxId> {
        let id = self.readers.remove(&ticket)?;
        self.move_alarm(id, |inbox| _ = inbox.reader.take_if(|(own, _)| *own == ticket));
        Some(id)
    }

    fn move_alarm(&mut self, id: InboxId, change: impl FnOnce(&mut Inbox)) {
        let Some(inbox) = self.open.get_mut(&id) else { return };
        let old = inbox.alarm();
        change(inbox);
        if inbox.alarm() != old {
            self.alarms.remove(&(old, id));
            self.alarms.insert((inbox.alarm(), id));
        }
    }

    /// Ends one reader's wait or one inbox whose time is up. False if there is none.
    pub fn ring_alarm(&mut self, now: Micros) -> bool {
        let Some(&(_, id)) = self.alarms.first().filter(|(time, _)| *time <= now) else {
            return false;
        };
        match self.open[&id].reader {
            Some(_) => self.wake_reader(id),
            None => self.end(id),
        }
        true
    }

    pub fn take_readers_to_unblock(&mut self) -> Vec<Ticket> {
        std::mem::take(&mut self.to_unblock)
    }

    /// For all but snapshots.
    pub fn delay_to_next_work(&self, now: Now) -> Option<Millis> {
        if !(self.to_unblock.is_empty() && self.ended.is_empty()) || self.watches.has_passes() {
            return Some(0);
        }
        let alarm = self.alarms.first().map(|(time, _)| now.millis_until(*time));
        let key_ttl = self.watches.key_ttls.first().map(|(time, _)| (time - now.wall + 1).max(0));
        alarm.into_iter().chain(key_ttl).min()
    }

    pub fn delay_to_next_snapshot(&self, now: Now) -> Option<Millis> {
        self.pacing.next_turn().map(|time| now.millis_until(time))
    }
}
