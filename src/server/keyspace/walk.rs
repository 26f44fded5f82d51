//! Going through a range of a sorted set with the server's iterator.

use std::marker::PhantomData;

use redis_module::raw;

use crate::format::layout::Scores;
use crate::server::{Key, OK, OwnedStr};

#[derive(Clone)]
pub struct Entry {
    pub member: OwnedStr,
    pub score: f64,
}

/// The server's iterator points into the set, so it borrows the key: nothing can write meanwhile.
pub struct Walk<'k> {
    /// `None` once past the end.
    key: Option<*mut raw::RedisModuleKey>,
    backwards: bool,
    /// Whether the member that it is on has been used. Most walks want only one, and never step.
    used: bool,
    borrow: PhantomData<&'k mut ()>,
}

impl Key<'_> {
    /// The members with these scores, lowest first.
    pub fn walk(&mut self, scores: Scores) -> Walk<'_> {
        Walk::start(self, scores, false)
    }

    pub fn walk_back(&mut self, scores: Scores) -> Walk<'_> {
        Walk::start(self, scores, true)
    }
}

impl<'k> Walk<'k> {
    fn start(key: &'k mut Key<'_>, scores: Scores, backwards: bool) -> Self {
        // SAFETY: the handle is open, and the server checks the type.
        let key = key.open().filter(|key| unsafe {
            let seek = if backwards {
                api!(RedisModule_ZsetLastInScoreRange)
            } else {
                api!(RedisModule_ZsetFirstInScoreRange)
            };
            seek(*key, *scores.start(), *scores.end(), 0, 0) == OK
                && api!(RedisModule_ZsetRangeEndReached)(*key) == 0
        });
        Self { key, backwards, used: false, borrow: PhantomData }
    }

    /// The handle, on the next member that has not been used.
    fn upcoming(&mut self) -> Option<*mut raw::RedisModuleKey> {
        if std::mem::take(&mut self.used) {
            // SAFETY: the handle is open and on a member, and the set has not changed.
            self.key = self.key.filter(|key| unsafe {
                let step = if self.backwards {
                    api!(RedisModule_ZsetRangePrev)
                } else {
                    api!(RedisModule_ZsetRangeNext)
                };
                step(*key) != 0
            });
        }
        self.key
    }

    pub fn is_done(&mut self) -> bool {
        self.upcoming().is_none()
    }

    /// Steps over up to `count` members without copying them. Returns how many there were.
    pub fn advance(&mut self, count: usize) -> usize {
        let mut passed = 0;
        while passed < count && !self.is_done() {
            self.used = true;
            passed += 1;
        }
        passed
    }
}

impl Iterator for Walk<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        let (key, mut score) = (self.upcoming()?, 0.0);
        // SAFETY: the handle is open and on a member, so the result is a copy that is ours to free.
        let member = unsafe {
            OwnedStr::from_raw(api!(RedisModule_ZsetRangeCurrentElement)(key, &mut score))
        };
        self.used = true;
        Some(Entry { member, score })
    }
}
