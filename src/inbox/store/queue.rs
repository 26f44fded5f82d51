//! One inbox's unread messages, oldest first.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::clock::Micros;
use crate::format::time::Millis;
use crate::server::Reply;
use crate::tables::KeyId;

pub enum Message {
    /// Its members are read when it is received. If nobody asked for it, it has paid this for its turn.
    Snapshot(KeyId, Option<Micros>),
    Changes(Unread),
    /// How a wait ended, and the bytes that were kept for it.
    Outcome(Box<Reply>, usize),
}

/// What one watch has yet to read of one write. All who watch the key share the changes, so a write
/// costs each watcher the same however many members it has.
#[derive(Clone)]
pub struct Unread {
    pub key: KeyId,
    pub(super) changes: Arc<[Change]>,
    pub(super) range: Range<usize>,
    /// The time of the watch's snapshot.
    pub(super) since: Millis,
    /// What it counts towards the limits.
    pub(super) bytes: usize,
}

impl Unread {
    /// Without the expiries of members that the snapshot left out.
    pub fn news(&self) -> impl Iterator<Item = &Change> {
        let changes = self.changes[self.range.clone()].iter();
        changes.filter(|change| !(change.lapsed && change.at <= self.since))
    }
}

pub struct Change {
    pub event: &'static str,
    pub member: Box<[u8]>,
    pub value: Option<Box<[u8]>>,
    pub at: Millis,
    /// Whether the member expired by the passing of time, and so has not been live since `at`.
    pub lapsed: bool,
}

impl Change {
    /// Roughly the memory that it takes, with its place in a queue.
    pub fn bytes(&self) -> usize {
        160 + self.member.len() + self.value.as_deref().map_or(0, <[u8]>::len)
    }
}

/// A message's place in its queue. It is never 0.
pub type Position = u64;

/// Each watch's messages are chained, newest first, so that dropping them costs nothing for the others.
#[derive(Default)]
pub struct Queue {
    messages: BTreeMap<Position, (Message, Position)>,
    last: Position,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// `chain` is the position of the watch's newest message, or 0.
    pub fn push(&mut self, message: Message, chain: &mut Position) {
        self.last += 1;
        self.messages.insert(self.last, (message, std::mem::replace(chain, self.last)));
    }

    /// The changes of one write come out one by one.
    pub fn pop_one(&mut self) -> Option<Message> {
        if let (Message::Changes(unread), _) = self.messages.first_entry()?.get_mut()
            && unread.range.len() > 1
        {
            let first = unread.range.next()?;
            return Some(Message::Changes(Unread {
                range: first..first + 1,
                bytes: 0,
                ..unread.clone()
            }));
        }
        self.pop()
    }

    pub fn pop(&mut self) -> Option<Message> {
        self.messages.pop_first().map(|(_, (message, _))| message)
    }

    /// Takes out the unread messages of a chain.
    pub fn remove_chain(&mut self, mut chain: Position) -> impl Iterator<Item = Message> {
        std::iter::from_fn(move || {
            let (message, earlier) = self.messages.remove(&chain)?;
            chain = earlier;
            Some(message)
        })
    }
}
