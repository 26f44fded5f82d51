//! Random positions for `RANDMEMBER`, names for `ALLOW` and inboxes, and epochs for feeds.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

/// A keyed hash of a counter. The standard library keys each one afresh.
#[derive(Default)]
pub struct Random {
    key: RandomState,
    counter: u64,
}

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.counter += 1;
        self.key.hash_one(self.counter)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    /// Up to `count` different numbers below `bound`: the start of a shuffle that stores only
    /// the places it has disturbed.
    pub fn distinct(&mut self, count: usize, bound: usize) -> Vec<usize> {
        let mut moved: HashMap<usize, usize> = HashMap::new();
        let draw = |place: usize| {
            let other = place + self.below(bound - place);
            let displaced = moved.get(&place).copied().unwrap_or(place);
            moved.insert(other, displaced).unwrap_or(other)
        };
        (0..count.min(bound)).map(draw).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drawing_more_than_there_is_gives_each_number_once() {
        let mut drawn = Random::default().distinct(usize::MAX, 500);
        drawn.sort_unstable();
        assert_eq!(drawn, (0..500).collect::<Vec<_>>());
    }
}
