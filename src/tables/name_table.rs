//! A map from key names to values that never stops to resize.
//!
//! `HashMap` rehashes everything at once, which holds the server for tens of milliseconds at a
//! million keys. This is linear hashing: there are as many buckets as entries, and each insert or
//! removal splits or merges one. Entries are packed, so a 4-byte id can stand for a name.

use std::hash::{BuildHasher, Hasher};

use foldhash::SharedSeed;
use foldhash::quality::SeedableRandomState;

use super::chunked::Chunked;

/// An entry's place. Removing an entry moves the last one into its place.
pub type Id = u32;

const END_OF_CHAIN: Id = Id::MAX;

struct Entry<V> {
    name: Box<[u8]>,
    value: V,
    /// Saves reading the name, a cache miss, to follow or move a chain.
    hash: u32,
    next: Id,
}

pub struct NameTable<V> {
    entries: Chunked<Entry<V>>,
    buckets: Chunked<Id>,
    /// Seeded at random, because users choose the names. No reply shows the table's order.
    hasher: SeedableRandomState,
}

impl<V> Default for NameTable<V> {
    fn default() -> Self {
        Self {
            entries: Chunked::default(),
            buckets: Chunked::default(),
            hasher: SeedableRandomState::with_seed(
                std::hash::RandomState::new().hash_one(0),
                SharedSeed::global_random(),
            ),
        }
    }
}

impl<V> NameTable<V> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn name(&self, id: Id) -> &[u8] {
        &self.entries[id as usize].name
    }

    pub fn value(&self, id: Id) -> &V {
        &self.entries[id as usize].value
    }

    pub fn value_mut(&mut self, id: Id) -> &mut V {
        &mut self.entries[id as usize].value
    }

    pub fn find(&self, name: &[u8]) -> Option<Id> {
        let hash = self.hash(name);
        let mut id = self.buckets[self.bucket_of(hash)?];
        while id != END_OF_CHAIN {
            let entry = &self.entries[id as usize];
            if entry.hash == hash && *entry.name == *name {
                return Some(id);
            }
            id = entry.next;
        }
        None
    }

    /// `name` must not be in the table.
    pub fn insert(&mut self, name: &[u8], value: V) -> Id {
        let id = self.len();
        self.buckets.push(END_OF_CHAIN);
        // The new bucket takes over part of the one that differs from it in the top bit.
        if let Some(top_bit) = id.checked_ilog2() {
            let shared = std::mem::replace(&mut self.buckets[id ^ (1 << top_bit)], END_OF_CHAIN);
            self.relink(shared);
        }
        self.entries.push(Entry {
            name: name.into(),
            value,
            hash: self.hash(name),
            next: END_OF_CHAIN,
        });
        self.relink(id as Id);
        id as Id
    }

    /// Returns the value that has moved to `id`, if one has.
    pub fn swap_remove(&mut self, id: Id) -> Option<&mut V> {
        let last = self.len() as Id - 1;
        self.redirect(id, self.entries[id as usize].next);
        if id != last {
            self.redirect(last, id);
        }
        if let Some(moved) = self.entries.pop().filter(|_| id != last) {
            self.entries[id as usize] = moved;
        }
        if let Some(orphans) = self.buckets.pop() {
            self.relink(orphans);
        }
        (id != last).then(|| self.value_mut(id))
    }

    /// Frees up to `count` entries of a table that is only waiting to be dropped.
    pub fn free_some(&mut self, count: usize) {
        for _ in 0..count.min(self.len()) {
            self.entries.pop();
            self.buckets.pop();
        }
    }

    fn hash(&self, name: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(name);
        hasher.finish() as u32
    }

    fn bucket_of(&self, hash: u32) -> Option<usize> {
        let last = self.buckets.len().checked_sub(1)?;
        let mask = self.buckets.len().next_power_of_two() - 1;
        let bucket = hash as usize & mask;
        Some(if bucket <= last { bucket } else { bucket & (mask >> 1) })
    }

    /// Puts each entry of a detached chain into the bucket where it now belongs.
    fn relink(&mut self, mut id: Id) {
        while id != END_OF_CHAIN
            && let Some(bucket) = self.bucket_of(self.entries[id as usize].hash)
        {
            let head = std::mem::replace(&mut self.buckets[bucket], id);
            id = std::mem::replace(&mut self.entries[id as usize].next, head);
        }
    }

    /// Makes the link that leads to `id` lead to `target`.
    fn redirect(&mut self, id: Id, target: Id) {
        let Some(bucket) = self.bucket_of(self.entries[id as usize].hash) else { return };
        let mut link = &mut self.buckets[bucket];
        while *link != id {
            let next = *link as usize;
            link = &mut self.entries[next].next;
        }
        *link = target;
    }

    #[cfg(test)]
    pub fn validate(&self) {
        assert_eq!(self.buckets.len(), self.len());
        assert!((0..self.len() as Id).all(|id| self.find(self.name(id)) == Some(id)));
    }
}
