//! A value for each of some keys, in any database. No server calls.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use crate::db::Db;

type Name = Box<[u8]>;

/// What the allocator and the tree add to an entry, roughly.
const OVERHEAD: usize = 64;

pub struct KeyMap<V> {
    /// None of them is empty.
    databases: BTreeMap<Db, Database<V>>,
    last_turn: Option<(Db, Name)>,
}

struct Database<V> {
    entries: BTreeMap<Name, V>,
    bytes: usize,
}

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self { databases: BTreeMap::new(), last_turn: None }
    }
}

impl<V> KeyMap<V> {
    pub fn is_empty(&self) -> bool {
        self.databases.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.databases.values().map(|database| database.bytes).sum()
    }

    pub fn insert(&mut self, db: Db, key: &[u8], value: V) {
        let empty = || Database { entries: BTreeMap::new(), bytes: 0 };
        let database = self.databases.entry(db).or_insert_with(empty);
        if database.entries.insert(key.into(), value).is_none() {
            database.bytes += key.len() + OVERHEAD;
        }
    }

    pub fn get(&self, db: Db, key: &[u8]) -> Option<&V> {
        self.databases.get(&db)?.entries.get(key)
    }

    pub fn get_mut(&mut self, db: Db, key: &[u8]) -> Option<&mut V> {
        self.databases.get_mut(&db)?.entries.get_mut(key)
    }

    pub fn remove(&mut self, db: Db, key: &[u8]) -> Option<V> {
        let database = self.databases.get_mut(&db)?;
        let value = database.entries.remove(key)?;
        database.bytes -= key.len() + OVERHEAD;
        if database.entries.is_empty() {
            self.databases.remove(&db);
        }
        Some(value)
    }

    /// Removes the entry whose turn it is. One that is put back waits for all the others.
    pub fn take_next(&mut self) -> Option<(Db, Name, V)> {
        let after_last = self.last_turn.take().and_then(|(db, last)| {
            let later = (Excluded(&*last), Unbounded);
            let next =
                self.databases.get(&db).and_then(|one| one.entries.range::<[u8], _>(later).next());
            next.map(|(key, _)| (db, key.clone())).or_else(|| self.first_from(db + 1))
        });
        let (db, key) = after_last.or_else(|| self.first_from(0))?;
        let value = self.remove(db, &key)?;
        self.last_turn = (!self.is_empty()).then(|| (db, key.clone()));
        Some((db, key, value))
    }

    fn first_from(&self, db: Db) -> Option<(Db, Name)> {
        let (db, database) = self.databases.range(db..).next()?;
        Some((*db, database.entries.keys().next()?.clone()))
    }

    /// One database, or all.
    pub fn clear(&mut self, db: Option<Db>) {
        self.databases.retain(|other, _| db.is_some_and(|db| db != *other));
    }

    pub fn swap(&mut self, first: Db, second: Db) {
        let moved =
            [(second, self.databases.remove(&first)), (first, self.databases.remove(&second))];
        self.databases.extend(moved.into_iter().filter_map(|(db, one)| Some((db, one?))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_that_are_put_back_take_turns() {
        let mut map = KeyMap::default();
        for (n, (db, key)) in [(0, b"a"), (0, b"b"), (3, b"a")].into_iter().enumerate() {
            map.insert(db, key, n);
        }
        let turn = |_| {
            let (db, key, n) = map.take_next().unwrap();
            map.insert(db, &key, n);
            n
        };
        assert_eq!(Vec::from_iter((0..7).map(turn)), [0, 1, 2, 0, 1, 2, 0]);
        map.swap(0, 1);
        map.clear(Some(3));
        assert_eq!((map.get(1, b"b"), map.bytes()), (Some(&1), 2 * (1 + OVERHEAD)));
    }
}
