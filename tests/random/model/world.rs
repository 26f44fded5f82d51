//! The model: maps from which members vanish the moment they are due.

use std::collections::{BTreeMap, BTreeSet};

/// A member's stored time in ms, or a score that is no time.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored {
    Time(i64),
    Persistent(f64),
}

/// It has at least one holder.
#[derive(Clone)]
pub struct Member {
    pub holders: BTreeMap<String, Stored>,
    pub value: Option<String>,
}

impl Member {
    pub fn stored(&self) -> Stored {
        let time = |stored: &Stored| match *stored {
            Stored::Time(time) => time,
            Stored::Persistent(_) => NEVER,
        };
        self.holders.values().copied().max_by_key(time).unwrap()
    }
}

#[derive(Clone, Default)]
pub struct Set {
    pub is_window: bool,
    pub window: i64,
    pub members: BTreeMap<String, Member>,
}

pub const NEVER: i64 = i64::MAX;

impl Set {
    pub fn deadline(&self, stored: Stored) -> i64 {
        match stored {
            Stored::Time(time) => time + self.window,
            Stored::Persistent(_) => NEVER,
        }
    }

    /// Gives a holder its time, and says whether the member is new.
    pub fn hold(&mut self, member: &str, holder: &str, stored: Stored) -> bool {
        let is_new = !self.members.contains_key(member);
        let new = Member { holders: BTreeMap::new(), value: None };
        self.members.entry(member.into()).or_insert(new).holders.insert(holder.into(), stored);
        is_new
    }

    pub fn value(&self, member: &str) -> Option<&str> {
        self.members.get(member)?.value.as_deref()
    }

    /// The members and their deadlines, in `MEMBERS` order.
    pub fn ordered(&self) -> Vec<(String, i64)> {
        let mut members: Vec<_> =
            self.members.iter().map(|(name, member)| (name, member.stored())).collect();
        let order = |stored: &Stored| match *stored {
            Stored::Time(time) => (time, 0.0),
            Stored::Persistent(score) => (NEVER, -score),
        };
        members.sort_by(|a, b| order(&a.1).partial_cmp(&order(&b.1)).unwrap());
        members
            .into_iter()
            .map(|(member, stored)| (member.clone(), self.deadline(stored)))
            .collect()
    }

    /// The members and deadlines that a window of at most `window` leaves.
    pub fn within(&self, window: i64, now: i64) -> Vec<(String, i64)> {
        let narrowed = Self { window: self.window.min(window), ..self.clone() };
        narrowed.ordered().into_iter().filter(|(_, deadline)| *deadline > now).collect()
    }
}

pub struct World {
    pub now: i64,
    pub sets: BTreeMap<String, Set>,
    pub plain: BTreeSet<String>,
    /// Each as `key member reason value`.
    pub announced: Vec<String>,
}

impl World {
    pub fn new(now: i64) -> Self {
        Self { now, sets: BTreeMap::new(), plain: BTreeSet::new(), announced: Vec::new() }
    }

    pub fn advance_to(&mut self, now: i64) {
        self.now = now;
        for (key, set) in self.sets.clone() {
            self.put(&key, set);
        }
    }

    /// Stores what is live of `set`.
    pub fn put(&mut self, key: &str, mut set: Set) {
        self.expire(key, &mut set);
        if set.members.is_empty() {
            self.sets.remove(key);
        } else {
            self.sets.insert(key.to_owned(), set);
        }
    }

    pub fn expire(&mut self, key: &str, set: &mut Set) {
        for (member, deadline) in set.ordered() {
            if deadline <= self.now {
                self.depart(key, set, &member, "expired");
            }
        }
        let cutoff = self.now - set.window;
        for member in set.members.values_mut() {
            member
                .holders
                .retain(|_, stored| !matches!(stored, Stored::Time(time) if *time <= cutoff));
        }
    }

    pub fn depart(&mut self, key: &str, set: &mut Set, member: &str, reason: &str) {
        let value = set.members.remove(member).unwrap().value;
        if key.starts_with("loud") {
            self.announced.push(format!("{key} {member} {reason} {value:?}"));
        }
    }
}
