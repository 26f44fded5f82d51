//! Work that keyspace events have noted for some keys, to be done when writing is possible.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::Db;
use crate::server::{Context, Global, OwnedStr, Str};
use crate::tracker::may_write;

type ByKey<V> = BTreeMap<(Db, Vec<u8>), V>;

pub struct Pending<V> {
    by_key: Global<ByKey<V>>,
    /// Every command asks, and nearly always there is none.
    any: AtomicBool,
}

impl<V: Copy> Pending<V> {
    pub const fn new() -> Self {
        Self { by_key: Global::new(BTreeMap::new()), any: AtomicBool::new(false) }
    }

    pub fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    fn with<T>(&self, change: impl FnOnce(&mut ByKey<V>) -> T) -> T {
        self.by_key.with(|by_key| {
            let result = change(by_key);
            self.any.store(!by_key.is_empty(), Relaxed);
            result
        })
    }

    fn if_any<T>(&self, change: impl FnOnce(&mut ByKey<V>) -> Option<T>) -> Option<T> {
        self.any().then(|| self.with(change)).flatten()
    }

    pub fn insert(&self, db: Db, key: &[u8], work: V) {
        self.with(|by_key| by_key.insert((db, key.to_vec()), work));
    }

    pub fn get(&self, db: Db, key: &[u8]) -> Option<V> {
        self.if_any(|by_key| by_key.get(&(db, key.to_vec())).copied())
    }

    pub fn remove(&self, db: Db, key: &[u8]) -> Option<V> {
        self.if_any(|by_key| by_key.remove(&(db, key.to_vec())))
    }

    pub fn pop(&self) -> Option<((Db, Vec<u8>), V)> {
        self.if_any(BTreeMap::pop_first)
    }

    /// Hands each key's work to `run`, in its database, for as long as the module may write.
    pub fn drain(&self, ctx: &mut Context, run: impl Fn(&mut Context, &Str, V)) {
        while self.any()
            && may_write(ctx)
            && let Some(((db, key), work)) = self.pop()
        {
            ctx.select(db);
            run(ctx, &OwnedStr::new(key), work);
        }
    }

    /// The key that follows `last`, or the first if that is `None`.
    pub fn next_after(&self, last: Option<(Db, Vec<u8>)>) -> Option<(Db, Vec<u8>)> {
        let start = last.map_or(Unbounded, Excluded);
        self.if_any(|by_key| Some(by_key.range((start, Unbounded)).next()?.0.clone()))
    }

    /// One database, or all.
    pub fn clear(&self, db: Option<Db>) {
        self.with(|by_key| {
            by_key.retain(|(other, _), _| db.is_some_and(|db| db != *other));
            // An emptied map keeps its root, which would outlive an unload.
            if by_key.is_empty() {
                *by_key = BTreeMap::new();
            }
        });
    }

    pub fn swap_databases(&self, first: Db, second: Db) {
        let swapped = |db| {
            if db == first {
                second
            } else if db == second {
                first
            } else {
                db
            }
        };
        self.with(|by_key| {
            let all = std::mem::take(by_key).into_iter();
            by_key.extend(all.map(|((db, key), work)| ((swapped(db), key), work)));
        });
    }
}
