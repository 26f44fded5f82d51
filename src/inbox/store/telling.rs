//! What each watch is told: a snapshot first, then changes, and a new snapshot when those will not do.

use std::sync::Arc;

use super::inboxes::Inboxes;
use super::pacing::CHEAP;
use super::queue::{Change, Message, Position, Unread};
use super::watches::{Progress, Scope, Watch, WatchedKey};
use crate::clock::Micros;
use crate::db::Db;
use crate::error::{Error, Result};
use crate::format::time::Millis;
use crate::served_slots::ServedSlots;
use crate::stats::SNAPSHOTS_FORCED;
use crate::tables::KeyId;
use crate::waiting::lines::InboxId;

/// What a watch counts towards the limits, beside its key's name.
const WATCH_BYTES: usize = 200;

impl Inboxes {
    pub fn watch_count(&self) -> usize {
        self.watches.all.len()
    }

    /// `None` unless the key is watched.
    pub fn find_key(&self, db: Db, name: &[u8]) -> Option<KeyId> {
        self.watches.keys.find(db, name)
    }

    pub fn is_watched_anywhere(&self, name: &[u8]) -> bool {
        self.watches.keys.is_in_any_database(name)
    }

    pub fn key_name(&self, key: KeyId) -> Option<&[u8]> {
        Some(self.watches.keys.name(key)?.1)
    }

    /// Starts a watch, or gives it a new snapshot.
    pub fn watch(&mut self, id: InboxId, name: &[u8]) -> Result<()> {
        let inbox = self.open.get_mut(&id).ok_or(Error::NoInbox)?;
        let known = self.watches.keys.find(inbox.db, name);
        if !known.is_some_and(|key| inbox.watched.contains(&key)) {
            self.memory.take(&inbox.owner.user, &mut inbox.account, WATCH_BYTES + name.len())?;
        }
        let key = self.watches.keys.find_or_insert(inbox.db, name, WatchedKey::default);
        inbox.watched.insert(key);
        let watch = Watch { progress: Progress::Paced, chain: 0 };
        if self.watches.all.entry((key, id)).or_insert(watch).progress != Progress::Queued {
            self.queue_snapshot(key, id, None);
        }
        Ok(())
    }

    /// False if there was no such watch.
    pub fn unwatch(&mut self, id: InboxId, key: KeyId) -> bool {
        let name_len = self.key_name(key).map_or(0, <[u8]>::len);
        let Some(inbox) = self.open.get_mut(&id) else { return false };
        let Some(chain) = self.watches.remove(key, id) else { return false };
        inbox.watched.remove(&key);
        self.memory.give_back(&inbox.owner.user, &mut inbox.account, WATCH_BYTES + name_len);
        self.drop_unread(id, chain);
        true
    }

    fn drop_unread(&mut self, id: InboxId, chain: Position) {
        let Some(inbox) = self.open.get_mut(&id) else { return };
        for message in inbox.queue.remove_chain(chain) {
            if let Message::Changes(unread) = message {
                self.memory.give_back_change(&inbox.owner.user, &mut inbox.account, unread.bytes);
            }
        }
    }

    fn queue_snapshot(&mut self, key: KeyId, id: InboxId, paid: Option<Micros>) {
        if let Some(inbox) = self.open.get_mut(&id)
            && let Some(watch) = self.watches.set_progress(key, id, Progress::Queued)
        {
            inbox.queue.push(Message::Snapshot(key, paid), &mut watch.chain);
            self.wake_reader(id);
        }
    }

    /// For a watch that is being sent the members that are live at `now`.
    pub fn snapshot_taken(
        &mut self,
        key: KeyId,
        id: InboxId,
        now: Millis,
        expires_at: Option<Millis>,
    ) {
        self.watches.set_progress(key, id, Progress::Current(now));
        if let Some(watched) = self.watches.keys.get_mut(key) {
            let old = std::mem::replace(&mut watched.expires_at, expires_at.unwrap_or(0));
            self.watches.key_ttls.remove(&(old, key));
            self.watches.key_ttls.extend(expires_at.map(|time| (time, key)));
        }
    }

    pub fn set_snapshot_cost(&mut self, key: KeyId, cost: Micros) {
        if let Some(watched) = self.watches.keys.get_mut(key) {
            watched.cost = cost.try_into().unwrap_or(u32::MAX);
        }
    }

    /// The watch gets no more changes until it has had a new snapshot.
    pub fn make_stale(&mut self, key: KeyId, id: InboxId) {
        self.watches.set_progress(key, id, Progress::Paced);
        self.pacing.push(key, id, self.watches.cost(key));
    }

    /// For a change that cannot be told member by member.
    pub fn key_changed(&mut self, key: KeyId) {
        if self.watches.keys.get(key).is_some_and(|watched| watched.current > 0) {
            self.current_watches(key).into_iter().for_each(|(id, _)| self.make_stale(key, id));
        }
    }

    /// Each with the time of its snapshot.
    fn current_watches(&self, key: KeyId) -> Vec<(InboxId, Millis)> {
        let current = |(id, progress)| match progress {
            Progress::Current(since) => Some((id, since)),
            Progress::Paced | Progress::Queued => None,
        };
        self.watches.inboxes_on(key).filter_map(current).collect()
    }

    /// For the changes that one write has made at `now`.
    pub fn members_changed(&mut self, key: KeyId, changes: Arc<[Change]>, now: Millis) {
        let has_yet_to_reach = |(scope, next): (&Scope, &KeyId)| {
            let is_in = |db| self.watches.keys.name(key).is_some_and(|(own, _)| own == db);
            *next <= key && matches!(scope, Scope::Database(db) if db.is_none_or(is_in))
        };
        if self.watches.passes.iter().any(has_yet_to_reach) {
            return self.key_changed(key);
        }
        let bytes = changes.iter().map(Change::bytes).sum();
        for (id, since) in self.current_watches(key) {
            let unread =
                Unread { key, changes: changes.clone(), range: 0..changes.len(), since, bytes };
            // The clock has stepped back, and may have revived members that the snapshot left out.
            if now < since {
                self.make_stale(key, id);
            } else if unread.news().next().is_some() {
                self.queue_changes(id, unread);
            }
        }
    }

    fn queue_changes(&mut self, id: InboxId, unread: Unread) {
        let key = unread.key;
        let (Some(inbox), Some(watch)) =
            (self.open.get_mut(&id), self.watches.all.get_mut(&(key, id)))
        else {
            return;
        };
        if self.memory.take_for_change(&inbox.owner.user, &mut inbox.account, unread.bytes) {
            inbox.queue.push(Message::Changes(unread), &mut watch.chain);
            return self.wake_reader(id);
        }
        let chain = watch.chain;
        SNAPSHOTS_FORCED.add(1);
        self.drop_unread(id, chain);
        self.make_stale(key, id);
    }

    /// For a change to any number of keys, such as a flush.
    pub fn keys_changed(&mut self, scope: Scope) {
        if self.watch_count() > 0 {
            self.watches.passes.insert(scope, 0);
        }
    }

    /// Takes a pass one key further. False if there is none.
    pub fn step_pass(&mut self, slots: &ServedSlots) -> bool {
        let Some((scope, next)) = self.watches.passes.pop_first() else { return false };
        let Some(key) = self.watches.keys.first_from(next) else { return true };
        self.watches.passes.extend(key.checked_add(1).map(|next| (scope, next)));
        if self.watches.keys.name(key).is_some_and(|(db, name)| match scope {
            Scope::Database(only) => only.is_none_or(|only| only == db),
            Scope::UnsettledSlots => !slots.is_settled(name),
        }) {
            self.key_changed(key);
        }
        true
    }

    /// Makes stale the watches of one key whose own TTL has run out. False if there is none.
    pub fn step_key_ttls(&mut self, now: Millis) -> bool {
        let Some(&(time, key)) = self.watches.key_ttls.first().filter(|(time, _)| *time < now)
        else {
            return false;
        };
        self.watches.key_ttls.remove(&(time, key));
        self.key_changed(key);
        true
    }

    /// Queues one snapshot whose turn has come. False if there is none.
    pub fn step_snapshots(&mut self, now: Micros) -> bool {
        let Some((key, id, paid)) = self.pacing.pop(now, |key, id| {
            let watch = self.watches.all.get(&(key, id)).filter(|_| self.open.contains_key(&id))?;
            (watch.progress == Progress::Paced).then(|| self.watches.cost(key))
        }) else {
            return false;
        };
        if paid.is_some() {
            self.queue_snapshot(key, id, paid);
        }
        true
    }

    /// Whether another watcher's snapshot has since shown that the set has grown far dearer. All
    /// the others would otherwise get theirs in one turn of the server's loop.
    pub fn has_underpaid(&self, key: KeyId, paid: Micros) -> bool {
        self.watches.cost(key) > 2 * paid + CHEAP
    }
}
