//! A value for each of some keys, in any database, under a small id that other tables can use in
//! place of the name. A lookup by name costs the same however many keys there are.

use std::collections::BTreeMap;

use super::name_table::{Id as NameId, NameTable};
use crate::db::Db;

pub type KeyId = u32;

struct Entry<V> {
    db: Db,
    name: NameId,
    value: V,
}

pub struct KeyTable<V> {
    ids: BTreeMap<Db, NameTable<KeyId>>,
    entries: BTreeMap<KeyId, Entry<V>>,
    last_id: KeyId,
}

impl<V> Default for KeyTable<V> {
    fn default() -> Self {
        Self { ids: BTreeMap::new(), entries: BTreeMap::new(), last_id: 0 }
    }
}

/// The next id after `last` that is not in use. One comes round again only after four billion others.
pub fn next_id<V>(last: &mut u32, in_use: &BTreeMap<u32, V>) -> u32 {
    loop {
        *last = last.wrapping_add(1);
        if !in_use.contains_key(last) {
            return *last;
        }
    }
}

impl<V> KeyTable<V> {
    pub fn find(&self, db: Db, name: &[u8]) -> Option<KeyId> {
        let ids = self.ids.get(&db)?;
        ids.find(name).map(|place| *ids.value(place))
    }

    pub fn is_in_any_database(&self, name: &[u8]) -> bool {
        self.ids.values().any(|ids| ids.find(name).is_some())
    }

    pub fn find_or_insert(&mut self, db: Db, name: &[u8], new: impl FnOnce() -> V) -> KeyId {
        self.find(db, name).unwrap_or_else(|| {
            let id = next_id(&mut self.last_id, &self.entries);
            let name = self.ids.entry(db).or_default().insert(name, id);
            self.entries.insert(id, Entry { db, name, value: new() });
            id
        })
    }

    pub fn name(&self, id: KeyId) -> Option<(Db, &[u8])> {
        let entry = self.entries.get(&id)?;
        Some((entry.db, self.ids.get(&entry.db)?.name(entry.name)))
    }

    pub fn get(&self, id: KeyId) -> Option<&V> {
        self.entries.get(&id).map(|entry| &entry.value)
    }

    pub fn get_mut(&mut self, id: KeyId) -> Option<&mut V> {
        self.entries.get_mut(&id).map(|entry| &mut entry.value)
    }

    pub fn remove(&mut self, id: KeyId) -> Option<V> {
        let Entry { db, name, value } = self.entries.remove(&id)?;
        let ids = self.ids.get_mut(&db)?;
        if let Some(moved) = ids.swap_remove(name).and_then(|moved| self.entries.get_mut(moved)) {
            moved.name = name;
        }
        if ids.len() == 0 {
            self.ids.remove(&db);
        }
        Some(value)
    }

    /// The lowest id from `start` on.
    pub fn first_from(&self, start: KeyId) -> Option<KeyId> {
        self.entries.range(start..).next().map(|(id, _)| *id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_keeps_its_name_while_others_go() {
        let mut table = KeyTable::default();
        let ids = [(0, b"a"), (0, b"b"), (0, b"c"), (1, b"a")]
            .map(|(db, name)| table.find_or_insert(db, name, || name[0]));
        assert_eq!(table.remove(ids[0]), Some(b'a'));
        assert_eq!(table.name(ids[2]), Some((0, &b"c"[..])));
        assert_eq!([table.find(0, b"a"), table.find(1, b"a")], [None, Some(ids[3])]);
    }

    #[test]
    fn ids_go_round_past_those_in_use() {
        assert_eq!(next_id(&mut { u32::MAX }, &BTreeMap::from([(0, ()), (1, ())])), 2);
    }
}
