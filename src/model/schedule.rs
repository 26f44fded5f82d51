//! When to look at each key, at the latest.
//!
//! The schedule is only a hint: whoever takes a key from it reads the key again. An entry may be
//! too early, or name a key that is gone. It may not be too late.

use std::collections::BTreeMap;

use super::Db;
use super::key_queue::KeyQueue;
pub use super::key_queue::SetInfo;
use super::time::Millis;

/// How many entries of a cleared database one step frees.
const RELEASE_STEP: usize = 256;

#[derive(Default)]
pub struct Schedule {
    queues: BTreeMap<Db, Queue>,
    /// Freeing a flushed database's entries at once would stall `FLUSHALL ASYNC`.
    cleared: Vec<Queue>,
}

#[derive(Default)]
struct Queue {
    keys: KeyQueue,
    backlogs: BTreeMap<Box<[u8]>, Backlog>,
}

/// What is known of a key whose last turn left expired members in it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backlog {
    pub oldest_deadline: Millis,
    pub stream_failing_since: Option<Millis>,
}

impl Schedule {
    pub fn len(&self) -> usize {
        self.queues.values().map(|queue| queue.keys.due_len()).sum()
    }

    /// Makes sure that `key` is looked at by `time`. Returns by how much the set has grown.
    pub fn look_by(&mut self, db: Db, key: &[u8], time: Millis, info: SetInfo) -> usize {
        self.queues.entry(db).or_default().keys.update(key, info, |planned| planned.min(time))
    }

    /// Sets the next look after a turn, which alone may move it later.
    pub fn look_again(
        &mut self,
        db: Db,
        key: &[u8],
        time: Millis,
        info: SetInfo,
        left: Option<Backlog>,
    ) {
        let queue = self.queues.entry(db).or_default();
        queue.keys.update(key, info, |_| time);
        match left {
            Some(backlog) => queue.backlogs.insert(key.into(), backlog),
            None => queue.backlogs.remove(key),
        };
    }

    pub fn forget(&mut self, db: Db, key: &[u8]) {
        let Some(queue) = self.queues.get_mut(&db) else { return };
        queue.keys.remove(key);
        queue.backlogs.remove(key);
        if queue.keys.len() == 0 {
            self.queues.remove(&db);
        }
    }

    pub fn info(&mut self, db: Db, key: &[u8]) -> Option<SetInfo> {
        self.queues.get_mut(&db)?.keys.info(key)
    }

    pub fn backlog(&self, db: Db, key: &[u8]) -> Option<Backlog> {
        self.queues.get(&db)?.backlogs.get(key).copied()
    }

    /// The key to look at first, and when.
    pub fn first(&self) -> Option<(Millis, Db, &[u8])> {
        let firsts = self.queues.iter().filter_map(|(db, queue)| {
            let (time, key) = queue.keys.first()?;
            Some((time, *db, key))
        });
        firsts.min_by_key(|(time, ..)| *time)
    }

    /// How overdue the oldest waiting key is.
    pub fn lag(&self, now: Millis) -> Millis {
        let backlogs = self.queues.values().flat_map(|queue| queue.backlogs.values());
        let first = self.first().map(|(time, ..)| time);
        now - backlogs.map(|backlog| backlog.oldest_deadline).chain(first).fold(now, Millis::min)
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
        self.release_some();
    }

    pub fn has_memory_to_release(&self) -> bool {
        !self.cleared.is_empty()
    }

    pub fn release_some(&mut self) {
        let Some(queue) = self.cleared.last_mut() else { return };
        queue.keys.dismantle(RELEASE_STEP);
        for _ in 0..RELEASE_STEP {
            queue.backlogs.pop_first();
        }
        if queue.keys.len() == 0 {
            self.cleared.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::seeded;

    fn sized(size: usize) -> SetInfo {
        SetInfo { size, header: None }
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
                        schedule.look_again(db, &[key], time, sized(1), None);
                        model.insert((db, key), time);
                    }
                    _ => {
                        schedule.look_by(db, &[key], time, sized(1));
                        model.entry((db, key)).and_modify(|old| *old = time.min(*old)).or_insert(time);
                    }
                }
                prop_assert_eq!(schedule.len(), model.len());
                prop_assert_eq!(schedule.first().map(|first| first.0), model.values().copied().min());
            }
            let drained = drain(&mut schedule).into_iter().map(|(time, db, key)| ((db, key[0]), time));
            prop_assert_eq!(drained.collect::<BTreeMap<_, _>>(), model);
        }
    }

    fn schedule_of(keys: Millis) -> Schedule {
        let mut schedule = Schedule::default();
        for time in (0..keys).map(|n| n * 7919 % keys) {
            schedule.look_by(0, time.to_string().as_bytes(), time, sized(1));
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
        let mut schedule = schedule_of(3 * RELEASE_STEP as Millis);
        schedule.clear(None);
        assert_eq!((schedule.len(), schedule.first()), (0, None));
        schedule.release_some();
        assert!(schedule.has_memory_to_release());
        schedule.release_some();
        assert!(!schedule.has_memory_to_release());
    }

    #[test]
    fn growth_is_counted_from_the_last_size_seen() {
        let mut schedule = Schedule::default();
        assert_eq!(schedule.look_by(0, b"k", 5, sized(3)), 3);
        assert_eq!(schedule.look_by(0, b"k", 9, sized(10)), 7);
        assert_eq!(schedule.look_by(0, b"k", 9, sized(4)), 0);
    }

    #[test]
    fn lag_counts_a_key_that_waits_for_its_next_turn() {
        let mut schedule = Schedule::default();
        let backlog = Backlog { oldest_deadline: 400, stream_failing_since: None };
        schedule.look_again(0, b"k", 1100, sized(1), Some(backlog));
        assert_eq!(schedule.lag(1000), 600);
        schedule.look_again(0, b"k", 1100, sized(1), None);
        assert_eq!((schedule.lag(1000), schedule.lag(1150)), (0, 50));
    }
}
