//! Who watches which key, and how far each watch has got.

use std::collections::{BTreeMap, BTreeSet};

use super::queue::Position;
use crate::clock::Micros;
use crate::db::Db;
use crate::format::time::Millis;
use crate::tables::{KeyId, KeyTable};
use crate::waiting::lines::InboxId;

#[derive(Default)]
pub struct Watches {
    pub keys: KeyTable<WatchedKey>,
    pub all: BTreeMap<(KeyId, InboxId), Watch>,
    /// When the keys' own TTLs run out. The server may be slow to say so.
    pub key_ttls: BTreeSet<(Millis, KeyId)>,
    /// The next key for each pass. Making all watches stale at once would stall the server.
    pub passes: BTreeMap<Scope, KeyId>,
}

/// The keys whose watches a pass makes stale.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// One database, or all.
    Database(Option<Db>),
    /// Those whose slots this node may no longer serve.
    UnsettledSlots,
}

#[derive(Default)]
pub struct WatchedKey {
    /// How many of its watches are [`Progress::Current`].
    pub current: u32,
    /// How long its last snapshot took.
    pub cost: u32,
    /// Its entry in [`Watches::key_ttls`], or 0.
    pub expires_at: Millis,
}

pub struct Watch {
    pub progress: Progress,
    pub chain: Position,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// Owed a snapshot, which waits for its turn.
    Paced,
    /// Its snapshot is in the inbox.
    Queued,
    /// It has had a snapshot of the members that were live at this time, and gets every change.
    Current(Millis),
}

impl Watches {
    pub fn has_passes(&self) -> bool {
        !self.passes.is_empty()
    }

    /// Returns the watch's chain of messages.
    pub fn remove(&mut self, key: KeyId, inbox: InboxId) -> Option<Position> {
        self.set_progress(key, inbox, Progress::Paced);
        let watch = self.all.remove(&(key, inbox))?;
        if self.inboxes_on(key).next().is_none()
            && let Some(WatchedKey { expires_at, .. }) = self.keys.remove(key)
        {
            self.key_ttls.remove(&(expires_at, key));
        }
        Some(watch.chain)
    }

    pub fn inboxes_on(&self, key: KeyId) -> impl Iterator<Item = (InboxId, Progress)> {
        let watches = self.all.range((key, 0)..=(key, InboxId::MAX));
        watches.map(|((_, inbox), watch)| (*inbox, watch.progress))
    }

    pub fn set_progress(
        &mut self,
        key: KeyId,
        inbox: InboxId,
        progress: Progress,
    ) -> Option<&mut Watch> {
        let (watch, watched) = (self.all.get_mut(&(key, inbox))?, self.keys.get_mut(key)?);
        let count = |progress| u32::from(matches!(progress, Progress::Current(_)));
        watched.current = watched.current + count(progress) - count(watch.progress);
        watch.progress = progress;
        Some(watch)
    }

    pub fn cost(&self, key: KeyId) -> Micros {
        self.keys.get(key).map_or(0, |key| key.cost.into())
    }
}
