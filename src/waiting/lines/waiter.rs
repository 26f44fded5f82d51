//! One waiting call: what it asks for, who gets the outcome, and where it stands.

use std::sync::Arc;

use crate::budget::Clause;
use crate::clock::{Micros, Now};
use crate::db::Db;
use crate::format::time::{Deadline, Millis};
use crate::server::{Caller, Command};
use crate::tables::KeyId;

pub type InboxId = u32;

pub enum Request {
    Lease(Lease),
    Budget(Budget),
}

pub struct Lease {
    pub key: Box<[u8]>,
    pub member: Box<[u8]>,
    pub holder: Box<[u8]>,
    pub value: Option<Box<[u8]>>,
    /// `None` never expires.
    pub ttl: Option<Millis>,
    pub maxcard: Option<usize>,
}

pub struct Budget {
    pub keys: Box<[Box<[u8]>]>,
    /// One for each key.
    pub clauses: Box<[Clause]>,
    pub id: Option<Box<[u8]>>,
}

/// What makes two calls on a key resends of one: a member and its holder, or an ID.
#[derive(Clone, Copy, Hash)]
pub enum CallName<'a> {
    Holder { member: &'a [u8], holder: &'a [u8] },
    Id(&'a [u8]),
}

impl Request {
    pub fn keys(&self) -> &[Box<[u8]>] {
        match self {
            Self::Lease(lease) => std::slice::from_ref(&lease.key),
            Self::Budget(budget) => &budget.keys,
        }
    }

    pub fn name(&self) -> Option<CallName<'_>> {
        match self {
            Self::Lease(Lease { member, holder, .. }) => Some(CallName::Holder { member, holder }),
            Self::Budget(budget) => budget.id.as_deref().map(CallName::Id),
        }
    }

    /// How many members a grant writes.
    pub fn members_to_write(&self) -> usize {
        let Self::Budget(budget) = self else { return 1 };
        let members = |clause: &Clause| if clause.weighted { 1 } else { clause.amount as usize };
        budget.clauses.iter().map(members).sum()
    }

    /// Roughly the memory that it takes as a waiter, or afterwards as an unread outcome.
    pub fn bytes(&self) -> usize {
        const PER_WAITER: usize = 300;
        const PER_KEY: usize = 450;
        const PER_LIMIT: usize = 160;
        let keys: usize = self.keys().iter().map(|key| PER_KEY + 2 * key.len()).sum();
        let rest = match self {
            Self::Lease(Lease { member, holder, value, .. }) => {
                member.len() + holder.len() + value.as_deref().map_or(0, <[u8]>::len)
            }
            Self::Budget(Budget { clauses, id, .. }) => {
                let limits: usize = clauses.iter().map(|clause| clause.limits.len()).sum();
                PER_LIMIT * limits + id.as_deref().map_or(0, <[u8]>::len)
            }
        };
        PER_WAITER + keys + rest
    }
}

#[derive(Clone)]
pub struct Recipient {
    /// The connection whose permissions count: the blocked one, or the inbox's.
    pub caller: Arc<Caller>,
    pub command: &'static Command,
    /// `None` for a blocked client.
    pub inbox: Option<InboxId>,
}

/// What keeps a call out.
#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    /// The budget of its key at this index.
    Budget(u8),
    /// Its member is taken.
    Member,
    /// Its `MAXCARD` leaves no room.
    Room,
}

#[derive(Clone, Copy)]
pub struct Refusal {
    pub obstacle: Obstacle,
    /// When the obstacle will be gone, if nothing else happens.
    pub until: Deadline,
}

pub struct Waiter {
    pub request: Arc<Request>,
    pub recipient: Recipient,
    pub db: Db,
    pub arrived: Micros,
    pub timeout: Option<Micros>,
    pub(super) keys: Box<[KeyId]>,
    /// The line that it stands in. `None` while it is behind another in its queue.
    pub(super) obstacle: Option<Obstacle>,
    /// A bit for each of its keys in whose line it has stood.
    pub(super) refused_by: u32,
    /// These two are as of its last try.
    pub(super) due: Deadline,
    pub(super) seen_changes: u64,
    /// When to try it next.
    pub(super) alarm: Option<Millis>,
}

impl Waiter {
    pub fn new(
        request: Request,
        recipient: Recipient,
        db: Db,
        arrived: Micros,
        timeout: Option<Micros>,
    ) -> Self {
        Self {
            request: Arc::new(request),
            recipient,
            db,
            arrived,
            timeout,
            keys: Box::default(),
            obstacle: None,
            refused_by: 0,
            due: Deadline::Never,
            seen_changes: 0,
            alarm: None,
        }
    }

    /// The key of its line or, without one, its first.
    pub(super) fn key(&self) -> KeyId {
        match self.obstacle {
            Some(Obstacle::Budget(index)) => self.keys[usize::from(index)],
            _ => self.keys[0],
        }
    }

    /// The keys whose lines it has left.
    pub(super) fn keys_left(&self) -> impl Iterator<Item = KeyId> {
        let stood = self.keys.iter().enumerate().filter(|(n, _)| self.refused_by >> n & 1 == 1);
        stood.map(|(_, key)| *key).filter(|key| *key != self.key())
    }

    /// When it will be out of other calls' way, by a grant or its timeout.
    pub(super) fn gone_at(&self, now: Now) -> Deadline {
        let timeout = self.timeout.map(|time| Deadline::At(now.wall + now.millis_until(time)));
        self.due.min(timeout.unwrap_or(Deadline::Never)).max(Deadline::At(now.wall + 1))
    }
}
