//! Key names ordered by a time: a heap for each lane, and a table that finds a name's place.
//!
//! A key with a 12-byte name takes 72 bytes. An ordered map in place of the heap adds 33.

use crate::format::header::Header;
use crate::format::time::Millis;
use crate::tables::Chunked;
use crate::tables::{NameId as Id, NameTable};

/// A node's children lie side by side, so more of them means fewer cache misses on the way down.
const CHILDREN: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lane {
    /// Somebody can see when its members go, so the timer wakes for each deadline.
    Prompt,
    /// It is read only by commands that hide expired members, so its members can go a little late, many at once.
    Lazy,
}

impl Lane {
    pub const ALL: [Self; 2] = [Self::Prompt, Self::Lazy];
}

/// What was last seen of a set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SetInfo {
    /// Keyspace events do not say how many members were added, but this tells.
    pub size: usize,
    /// `None` for an adopted set.
    pub header: Option<Header>,
    pub lane: Lane,
}

#[derive(Default)]
pub struct KeyQueue {
    table: NameTable<Slot>,
    heaps: [Chunked<Node>; 2],
    /// How many keys have the time `Millis::MAX`.
    never_due: usize,
}

struct Slot {
    /// The node's index in its heap, and in the lowest bit the lane.
    place: u32,
    size: u32,
    header: Option<Header>,
}

impl Slot {
    fn lane(&self) -> Lane {
        Lane::ALL[self.place as usize & 1]
    }

    fn index(&self) -> usize {
        self.place as usize >> 1
    }
}

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Node {
    time: Millis,
    id: Id,
}

impl KeyQueue {
    pub fn len(&self) -> usize {
        self.table.len()
    }

    pub fn due_len(&self) -> usize {
        self.len() - self.never_due
    }

    pub fn info(&self, key: &[u8]) -> Option<SetInfo> {
        let slot = self.table.value(self.table.find(key)?);
        Some(SetInfo { size: slot.size as usize, header: slot.header, lane: slot.lane() })
    }

    /// By its place in the table, which is less than [`Self::len`].
    pub fn name_at(&self, place: usize) -> &[u8] {
        self.table.name(place as Id)
    }

    pub fn first(&self, lane: Lane) -> Option<(Millis, &[u8])> {
        let heap = &self.heaps[lane as usize];
        let Node { time, id } = (heap.len() > 0).then(|| heap[0])?;
        (time != Millis::MAX).then(|| (time, self.table.name(id)))
    }

    /// Gives `key` the time that `plan` makes of its old one, which is `Millis::MAX` for a new key.
    /// Returns by how much its size has grown.
    pub fn update(&mut self, key: &[u8], info: SetInfo, plan: impl Fn(Millis) -> Millis) -> usize {
        let (size, header) = (info.size.try_into().unwrap_or(u32::MAX), info.header);
        let Some(id) = self.table.find(key) else {
            let id = self.table.insert(key, Slot { place: 0, size, header });
            self.push(info.lane, Node { time: plan(Millis::MAX), id });
            return info.size;
        };
        let slot = self.table.value_mut(id);
        let growth = size.saturating_sub(slot.size) as usize;
        (slot.size, slot.header) = (size, header);
        let (lane, index) = (slot.lane(), slot.index());
        let old_time = self.heaps[lane as usize][index].time;
        let node = Node { time: plan(old_time), id };
        if lane != info.lane || (old_time == Millis::MAX) != (node.time == Millis::MAX) {
            self.take_out(id);
            self.push(info.lane, node);
        } else if node.time != old_time {
            self.sift(lane, index, node);
        }
        growth
    }

    pub fn remove(&mut self, key: &[u8]) {
        let Some(id) = self.table.find(key) else { return };
        self.take_out(id);
        if let Some(moved) = self.table.swap_remove(id) {
            self.heaps[moved.lane() as usize][moved.index()].id = id;
        }
    }

    /// Frees up to `count` keys of a queue that is only waiting to be dropped.
    pub fn free_some(&mut self, count: usize) {
        self.table.free_some(count);
        for _ in 0..count {
            self.heaps.iter_mut().find_map(Chunked::pop);
        }
    }

    fn push(&mut self, lane: Lane, node: Node) {
        self.never_due += usize::from(node.time == Millis::MAX);
        self.heaps[lane as usize].push(node);
        self.sift(lane, self.heaps[lane as usize].len() - 1, node);
    }

    /// Takes a key out of its heap, and leaves it in the table.
    fn take_out(&mut self, id: Id) {
        let (lane, index) = (self.table.value(id).lane(), self.table.value(id).index());
        let heap = &mut self.heaps[lane as usize];
        self.never_due -= usize::from(heap[index].time == Millis::MAX);
        if let Some(last) = heap.pop().filter(|last| last.id != id) {
            self.sift(lane, index, last);
        }
    }

    /// Moves the hole at `index` up or down until `node` belongs in it.
    fn sift(&mut self, lane: Lane, mut index: usize, node: Node) {
        loop {
            let heap = &self.heaps[lane as usize];
            let parent = index.checked_sub(1).map(|before| before / CHILDREN);
            let children = index * CHILDREN + 1..heap.len().min((index + 1) * CHILDREN + 1);
            let next = parent.filter(|parent| heap[*parent].time > node.time).or_else(|| {
                let earliest = children.min_by_key(|child| heap[*child].time);
                earliest.filter(|child| heap[*child].time < node.time)
            });
            let Some(next) = next else { return self.put(lane, index, node) };
            self.put(lane, index, heap[next]);
            index = next;
        }
    }

    fn put(&mut self, lane: Lane, index: usize, node: Node) {
        self.heaps[lane as usize][index] = node;
        self.table.value_mut(node.id).place = (index << 1 | lane as usize) as u32;
    }

    #[cfg(test)]
    pub fn validate(&self) {
        self.table.validate();
        assert_eq!(self.table.len(), self.heaps.iter().map(Chunked::len).sum::<usize>());
        let mut never_due = 0;
        for (lane, heap) in Lane::ALL.into_iter().zip(&self.heaps) {
            for index in 0..heap.len() {
                let Node { time, id } = heap[index];
                assert_eq!(
                    (self.table.value(id).lane(), self.table.value(id).index()),
                    (lane, index)
                );
                assert!(heap[index.saturating_sub(1) / CHILDREN].time <= time, "out of order");
                never_due += usize::from(time == Millis::MAX);
            }
        }
        assert_eq!(never_due, self.never_due);
    }
}
