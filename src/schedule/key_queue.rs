//! Key names ordered by a time: a heap, and a table that finds a name's place in it.
//!
//! A key with a 12-byte name takes 72 bytes. An ordered map in place of the heap adds 33.

use super::chunked::Chunked;
use super::name_table::{Id, NameTable};
use crate::format::header::Header;
use crate::format::time::Millis;

/// A node's children lie side by side, so more of them means fewer cache misses on the way down.
const CHILDREN: usize = 4;

#[derive(Default)]
pub struct KeyQueue {
    table: NameTable<Slot>,
    heap: Chunked<Node>,
    /// How many keys have the time `Millis::MAX`.
    never_due: usize,
}

struct Slot {
    place: u32,
    /// The set's size when last seen. Keyspace events do not say how many members were added.
    size: u32,
    header: Option<Header>,
}

/// What was last seen of a set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SetInfo {
    pub size: usize,
    /// `None` for an adopted set.
    pub header: Option<Header>,
}

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Node {
    time: Millis,
    id: Id,
}

impl KeyQueue {
    pub fn len(&self) -> usize {
        self.heap.len()
    }

    pub fn due_len(&self) -> usize {
        self.len() - self.never_due
    }

    pub fn info(&self, key: &[u8]) -> Option<SetInfo> {
        let slot = self.table.value(self.table.find(key)?);
        Some(SetInfo { size: slot.size as usize, header: slot.header })
    }

    pub fn first(&self) -> Option<(Millis, &[u8])> {
        (self.due_len() > 0).then(|| (self.heap[0].time, self.table.name(self.heap[0].id)))
    }

    /// Gives `key` the time that `plan` makes of its old one, which is `Millis::MAX` for a new key.
    /// Returns by how much its size has grown.
    pub fn update(&mut self, key: &[u8], info: SetInfo, plan: impl Fn(Millis) -> Millis) -> usize {
        let SetInfo { size, header } = info;
        let id = self.table.find(key).unwrap_or_else(|| {
            let id =
                self.table.insert(key, Slot { place: self.heap.len() as u32, size: 0, header });
            self.never_due += 1;
            self.heap.push(Node { time: Millis::MAX, id });
            id
        });
        let slot = self.table.value_mut(id);
        slot.header = header;
        let old_size = std::mem::replace(&mut slot.size, size.try_into().unwrap_or(u32::MAX));
        let place = slot.place as usize;
        let old_time = self.heap[place].time;
        if plan(old_time) != old_time {
            self.never_due += usize::from(plan(old_time) == Millis::MAX);
            self.never_due -= usize::from(old_time == Millis::MAX);
            self.sift(place, Node { time: plan(old_time), id });
        }
        size.saturating_sub(old_size as usize)
    }

    pub fn remove(&mut self, key: &[u8]) {
        let Some(id) = self.table.find(key) else { return };
        let place = self.table.value(id).place as usize;
        self.never_due -= usize::from(self.heap[place].time == Millis::MAX);
        if let Some(last) = self.heap.pop().filter(|last| last.id != id) {
            self.sift(place, last);
        }
        if let Some(moved) = self.table.swap_remove(id) {
            self.heap[moved.place as usize].id = id;
        }
    }

    /// Frees up to `count` keys of a queue that is only waiting to be dropped.
    pub fn free_some(&mut self, count: usize) {
        self.table.free_some(count);
        while self.heap.len() > self.table.len() {
            self.heap.pop();
        }
    }

    /// Moves the hole at `place` up or down until `node` belongs in it.
    fn sift(&mut self, mut place: usize, node: Node) {
        let time_at = |heap: &Chunked<Node>, place: usize| heap[place].time;
        loop {
            let parent = place.checked_sub(1).map(|before| before / CHILDREN);
            let children = place * CHILDREN + 1..self.len().min((place + 1) * CHILDREN + 1);
            let next =
                parent.filter(|parent| time_at(&self.heap, *parent) > node.time).or_else(|| {
                    let earliest = children.min_by_key(|child| time_at(&self.heap, *child));
                    earliest.filter(|child| time_at(&self.heap, *child) < node.time)
                });
            let Some(next) = next else { return self.put(place, node) };
            self.put(place, self.heap[next]);
            place = next;
        }
    }

    fn put(&mut self, place: usize, node: Node) {
        self.heap[place] = node;
        self.table.value_mut(node.id).place = place as u32;
    }

    #[cfg(test)]
    pub fn validate(&self) {
        self.table.validate();
        assert_eq!(self.table.len(), self.heap.len());
        let never_due = (0..self.len()).filter(|place| self.heap[*place].time == Millis::MAX);
        assert_eq!(never_due.count(), self.never_due);
        for place in 0..self.len() {
            let Node { time, id } = self.heap[place];
            assert_eq!(self.table.value(id).place as usize, place);
            assert!(self.heap[place.saturating_sub(1) / CHILDREN].time <= time, "out of order");
        }
    }
}
