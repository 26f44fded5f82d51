//! The schedule: for each database and key, the time by which the timer must visit it.
//! No server calls; [`crate::state`] owns the one instance.
//!
//! ```text
//! Schedule: db -> Queue
//!                  |- KeyQueue
//!                  |    |- NameTable   name -> id, size, header, place in a heap
//!                  |    `- 2 heaps     (time, id), earliest first: one for each `Lane`
//!                  `- backlogs         name -> what the last visit left undone
//! ```
//!
//! The schedule is only a hint, and the timer reads a key again before it acts. An entry may be too
//! early, or name a key that is gone. It may not be too late. So a write only ever moves an entry
//! earlier, and a renewal leaves it alone: the visit finds nothing due, and moves it later.
//!
//! `Schedule::validate` checks the invariants:
//!
//! - No queue is empty, and each backlog belongs to a key in its queue.
//! - The table and the heaps point at each other, and no heap node is earlier than its parent.
//! - Each name is in the bucket that its hash selects.
//!
//! It is written by hand because it must never pause to grow. With the `priority-queue` crate a key
//! took 125 bytes, against 72 here, and a million keys made it pause for 276 ms.

mod backlogs;
mod key_queue;
pub mod pacing;

use std::collections::BTreeMap;

use crate::db::Db;
use crate::format::time::Millis;
pub use backlogs::Backlog;
use backlogs::Backlogs;
use key_queue::KeyQueue;
pub use key_queue::{Lane, SetInfo};

/// How many entries of a cleared database one step frees.
const FREE_STEP: usize = 256;

#[derive(Default)]
pub struct Schedule {
    queues: BTreeMap<Db, Queue>,
    /// Freeing a flushed database's entries at once would stall `FLUSHALL ASYNC`.
    cleared: Vec<Queue>,
    pub retries: pacing::Retries,
}

#[derive(Default)]
struct Queue {
    keys: KeyQueue,
    backlogs: Backlogs,
    /// A review goes down the table. A removal only ever moves an entry down, so none is missed.
    unreviewed: usize,
}

impl Schedule {
    /// How many keys will fall due.
    pub fn due_len(&self) -> usize {
        self.queues.values().map(|queue| queue.keys.due_len()).sum()
    }

    /// `Millis::MAX` tracks a key that never falls due. Returns by how much the set has grown.
    pub fn schedule_no_later_than(
        &mut self,
        db: Db,
        key: &[u8],
        time: Millis,
        info: SetInfo,
    ) -> usize {
        self.queues.entry(db).or_default().keys.update(key, info, |planned| planned.min(time))
    }

    /// Sets the next visit. Only a visit, which has just read the key, may move it later.
    pub fn reschedule(
        &mut self,
        db: Db,
        key: &[u8],
        time: Millis,
        info: SetInfo,
        left: Option<Backlog>,
    ) {
        let queue = self.queues.entry(db).or_default();
        queue.keys.update(key, info, |_| time);
        queue.backlogs.set(key, left);
    }

    pub fn forget(&mut self, db: Db, key: &[u8]) {
        let Some(queue) = self.queues.get_mut(&db) else { return };
        queue.keys.remove(key);
        queue.backlogs.set(key, None);
        if queue.keys.len() == 0 {
            self.queues.remove(&db);
        }
    }

    pub fn info(&self, db: Db, key: &[u8]) -> Option<SetInfo> {
        self.queues.get(&db)?.keys.info(key)
    }

    pub fn backlog(&self, db: Db, key: &[u8]) -> Option<Backlog> {
        self.queues.get(&db)?.backlogs.get(key)
    }

    /// The key to visit first, and when.
    pub fn first(&self) -> Option<(Millis, Db, &[u8])> {
        Lane::ALL.into_iter().filter_map(|lane| self.first_in(lane)).min_by_key(|(time, ..)| *time)
    }

    pub fn first_in(&self, lane: Lane) -> Option<(Millis, Db, &[u8])> {
        let firsts = self.queues.iter().filter_map(|(db, queue)| {
            let (time, key) = queue.keys.first(lane)?;
            Some((time, *db, key))
        });
        firsts.min_by_key(|(time, ..)| *time)
    }

    /// How overdue the oldest waiting key is.
    pub fn lag(&self, now: Millis) -> Millis {
        let backlogs = self.queues.values().filter_map(|queue| queue.backlogs.oldest_deadline());
        now - backlogs.chain(self.first().map(|(time, ..)| time)).fold(now, Millis::min)
    }

    pub fn swap(&mut self, first: Db, second: Db) {
        let moved = [(second, self.queues.remove(&first)), (first, self.queues.remove(&second))];
        self.queues.extend(moved.into_iter().filter_map(|(db, queue)| Some((db, queue?))));
    }

    /// Empties one database's schedule, or all of them.
    pub fn clear(&mut self, db: Option<Db>) {
        match db {
            Some(db) => self.cleared.extend(self.queues.remove(&db)),
            None => self.cleared.extend(std::mem::take(&mut self.queues).into_values()),
        }
        self.free_some();
    }

    /// For when keys may have gone with no event. [`Self::next_to_review`] then names every key.
    pub fn start_review(&mut self) {
        self.queues.values_mut().for_each(|queue| queue.unreviewed = queue.keys.len());
    }

    pub fn is_under_review(&self) -> bool {
        self.queues.values().any(|queue| queue.unreviewed > 0)
    }

    pub fn next_to_review(&mut self) -> Option<(Db, &[u8])> {
        let (db, queue) = self.queues.iter_mut().find(|(_, queue)| queue.unreviewed > 0)?;
        queue.unreviewed = queue.unreviewed.min(queue.keys.len()) - 1;
        Some((*db, queue.keys.name_at(queue.unreviewed)))
    }

    pub fn has_memory_to_free(&self) -> bool {
        !self.cleared.is_empty()
    }

    /// False if there was nothing to free.
    pub fn free_some(&mut self) -> bool {
        let Some(queue) = self.cleared.last_mut() else { return false };
        queue.keys.free_some(FREE_STEP);
        queue.backlogs.free_some(FREE_STEP);
        if queue.keys.len() == 0 {
            self.cleared.pop();
        }
        true
    }

    /// Panics if an invariant does not hold.
    #[cfg(test)]
    fn validate(&self) {
        for queue in self.queues.values() {
            assert!(queue.keys.len() > 0, "an empty queue");
            queue.backlogs.validate(|key| queue.keys.info(key).is_some());
            queue.keys.validate();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn sized(size: usize) -> SetInfo {
        SetInfo { size, header: None, lane: Lane::ALL[size % 2] }
    }

    fn drain(schedule: &mut Schedule) -> Vec<(Millis, Db, Vec<u8>)> {
        std::iter::from_fn(|| {
            let (time, db, key) =
                schedule.first().map(|(time, db, key)| (time, db, key.to_vec()))?;
            schedule.forget(db, &key);
            Some((time, db, key))
        })
        .collect()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn agrees_with_a_plain_map(steps in prop::collection::vec((0..100, 0..3, 0..40u8, 0..50i64), 0..200)) {
            let mut schedule = Schedule::default();
            let mut model = BTreeMap::new();
            for (action, db, key, time) in steps {
                let time = if time == 49 { Millis::MAX } else { time };
                match action {
                    0 => {
                        schedule.clear(Some(db));
                        model.retain(|(other, _), _| *other != db);
                    }
                    1..4 => {
                        schedule.swap(db, 1);
                        let swap = |other| if other == db { 1 } else if other == 1 { db } else { other };
                        model = model.into_iter().map(|((db, key), time)| ((swap(db), key), time)).collect();
                    }
                    4..30 => {
                        schedule.forget(db, &[key]);
                        model.remove(&(db, key));
                    }
                    30..50 => {
                        let backlog = Backlog { oldest_deadline: time, blocked_since: None };
                        schedule.reschedule(db, &[key], time, sized(action as usize), (action < 40).then_some(backlog));
                        model.insert((db, key), time);
                    }
                    _ => {
                        schedule.schedule_no_later_than(db, &[key], time, sized(action as usize));
                        model.entry((db, key)).and_modify(|old| *old = time.min(*old)).or_insert(time);
                    }
                }
                schedule.validate();
                let due = model.values().copied().filter(|time| *time != Millis::MAX);
                prop_assert_eq!(schedule.due_len(), due.clone().count());
                prop_assert_eq!(schedule.first().map(|first| first.0), due.min());
            }
            model.retain(|_, time| *time != Millis::MAX);
            let drained = drain(&mut schedule).into_iter().map(|(time, db, key)| ((db, key[0]), time));
            prop_assert_eq!(drained.collect::<BTreeMap<_, _>>(), model);
        }
    }

    fn schedule_of(keys: Millis) -> Schedule {
        let mut schedule = Schedule::default();
        for time in (0..keys).map(|n| n * 7919 % keys) {
            schedule.schedule_no_later_than(0, time.to_string().as_bytes(), time, sized(1));
        }
        schedule
    }

    #[test]
    fn many_chunks_come_out_in_order() {
        let expected: Vec<_> =
            (0..5000).map(|time| (time, 0, time.to_string().into_bytes())).collect();
        assert_eq!(drain(&mut schedule_of(5000)), expected);
    }

    #[test]
    fn a_cleared_schedule_is_empty_at_once_and_freed_in_steps() {
        let mut schedule = schedule_of(3 * FREE_STEP as Millis);
        schedule.clear(None);
        assert_eq!((schedule.due_len(), schedule.first()), (0, None));
        schedule.free_some();
        assert!(schedule.has_memory_to_free());
        schedule.free_some();
        assert!(!schedule.has_memory_to_free());
    }

    #[test]
    fn growth_is_counted_from_the_last_size_seen() {
        let mut schedule = Schedule::default();
        assert_eq!(schedule.schedule_no_later_than(0, b"k", 5, sized(3)), 3);
        assert_eq!(schedule.schedule_no_later_than(0, b"k", 9, sized(10)), 7);
        assert_eq!(schedule.schedule_no_later_than(0, b"k", 9, sized(4)), 0);
    }

    #[test]
    fn lag_counts_a_key_that_waits_for_its_next_turn() {
        let mut schedule = Schedule::default();
        let backlog = Backlog { oldest_deadline: 400, blocked_since: None };
        schedule.reschedule(0, b"k", 1100, sized(1), Some(backlog));
        assert_eq!(schedule.lag(1000), 600);
        schedule.reschedule(0, b"k", 1100, sized(1), None);
        assert_eq!((schedule.lag(1000), schedule.lag(1150)), (0, 50));
    }
}
