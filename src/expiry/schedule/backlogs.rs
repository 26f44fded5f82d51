//! The keys whose last visit left expired members in them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use crate::format::time::Millis;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backlog {
    pub oldest_deadline: Millis,
    /// Since when its stream, feed or linked key could not be written.
    pub blocked_since: Option<Millis>,
}

#[derive(Default)]
pub struct Backlogs {
    by_key: BTreeMap<Box<[u8]>, Backlog>,
    /// How many have each oldest deadline, so that `INFO` need not read a million of them.
    deadlines: BTreeMap<Millis, usize>,
}

impl Backlogs {
    pub fn get(&self, key: &[u8]) -> Option<Backlog> {
        self.by_key.get(key).copied()
    }

    pub fn oldest_deadline(&self) -> Option<Millis> {
        self.deadlines.keys().next().copied()
    }

    pub fn set(&mut self, key: &[u8], backlog: Option<Backlog>) {
        let old = match backlog {
            Some(backlog) => {
                *self.deadlines.entry(backlog.oldest_deadline).or_default() += 1;
                self.by_key.insert(key.into(), backlog)
            }
            None => self.by_key.remove(key),
        };
        if let Some(Entry::Occupied(mut count)) =
            old.map(|old| self.deadlines.entry(old.oldest_deadline))
        {
            *count.get_mut() -= 1;
            if *count.get() == 0 {
                count.remove();
            }
        }
    }

    /// Frees up to `count` of those that are only waiting to be dropped.
    pub fn free_some(&mut self, count: usize) {
        for _ in 0..count {
            self.by_key.pop_first();
            self.deadlines.pop_first();
        }
    }

    #[cfg(test)]
    pub fn validate(&self, is_queued: impl Fn(&[u8]) -> bool) {
        let mut deadlines = BTreeMap::new();
        for (key, backlog) in &self.by_key {
            assert!(is_queued(key), "a backlog without its key");
            *deadlines.entry(backlog.oldest_deadline).or_default() += 1;
        }
        assert_eq!(deadlines, self.deadlines);
    }
}
