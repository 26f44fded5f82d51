//! Many short lists of waiters, each in order of arrival, in one tree. A tree of its own for each
//! list would take several hundred bytes.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use crate::server::Ticket;

pub struct Index<L>(BTreeSet<(L, Ticket)>);

impl<L> Default for Index<L> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<L: Ord + Copy> Index<L> {
    pub fn insert(&mut self, list: L, ticket: Ticket) {
        self.0.insert((list, ticket));
    }

    pub fn remove(&mut self, list: L, ticket: Ticket) -> bool {
        self.0.remove(&(list, ticket))
    }

    pub fn first(&self, list: L) -> Option<Ticket> {
        self.list_from(list, 0).next()
    }

    pub fn list_from(&self, list: L, start: Ticket) -> impl Iterator<Item = Ticket> {
        self.0.range((list, start)..=(list, Ticket::MAX)).map(|(_, ticket)| *ticket)
    }

    /// All the lists from `first` to `last`, one after another.
    pub fn lists(&self, first: L, last: L) -> impl DoubleEndedIterator<Item = (L, Ticket)> {
        self.0.range((first, 0)..=(last, Ticket::MAX)).copied()
    }

    /// The entries of any list that come after this one.
    pub fn after(&self, list: L, ticket: Ticket) -> impl Iterator<Item = (L, Ticket)> {
        self.0.range((Excluded((list, ticket)), Unbounded)).copied()
    }
}
