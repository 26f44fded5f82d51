//! Finds the few rules that could match a key, so that the others need not be tried.
//!
//! Every sorted-set write on the server asks for its key's rule. A glob can only match a key that
//! contains each of its literal parts, so one pass over the key, looking for one part of every glob,
//! rules most of them out. For `*tag2:*:entries` that is `tag2:`, as other rules share `:entries`.

use std::collections::BTreeMap;

use aho_corasick::AhoCorasick;

use super::glob::Glob;

/// With fewer rules, trying each is as quick.
const MIN_RULES: usize = 4;

pub const MAX_RULES: usize = 256;

/// Rules, by their place from 0. It iterates in that order.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleSet([u64; MAX_RULES / 64]);

impl RuleSet {
    fn insert(&mut self, place: usize) {
        self.0[place / 64] |= 1 << (place % 64);
    }

    fn add_all(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

impl Iterator for RuleSet {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let (index, word) = self.0.iter_mut().enumerate().find(|(_, word)| **word != 0)?;
        let bit = word.trailing_zeros() as usize;
        *word &= *word - 1;
        Some(index * 64 + bit)
    }
}

#[derive(Debug, Default)]
pub struct Index {
    /// The rules that are tried for every key.
    always: RuleSet,
    searcher: Option<AhoCorasick>,
    /// For each of the searcher's patterns, the rules that it stands for.
    rules_by_part: Vec<RuleSet>,
}

impl Index {
    pub fn new(globs: &[&Glob]) -> Self {
        let parts: Vec<_> = globs.iter().map(|glob| glob.literal_parts()).collect();
        let mut uses = BTreeMap::<&[u8], usize>::new();
        parts.iter().flatten().for_each(|part| *uses.entry(part).or_default() += 1);
        let (mut always, mut chosen) = (RuleSet::default(), BTreeMap::<&[u8], RuleSet>::new());
        for (place, parts) in parts.iter().enumerate() {
            let rarest = parts.iter().min_by_key(|part| (uses[&part[..]], usize::MAX - part.len()));
            match rarest.filter(|_| globs.len() >= MIN_RULES) {
                Some(part) => chosen.entry(part).or_default().insert(place),
                None => always.insert(place),
            }
        }
        let searcher = (!chosen.is_empty()).then(|| {
            AhoCorasick::new(chosen.keys()).expect("64 KiB of rules is within its limits")
        });
        Self { always, searcher, rules_by_part: chosen.into_values().collect() }
    }

    /// Includes every rule that matches `key`.
    pub fn candidates(&self, key: &[u8]) -> RuleSet {
        let mut candidates = self.always;
        if let Some(searcher) = &self.searcher {
            for found in searcher.find_overlapping_iter(key) {
                candidates.add_all(self.rules_by_part[found.pattern().as_usize()]);
            }
        }
        candidates
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn index(globs: &[Glob]) -> Index {
        Index::new(&globs.iter().collect::<Vec<_>>())
    }

    #[test]
    fn a_part_that_rules_share_makes_no_candidates() {
        let globs: Vec<_> =
            (0..MAX_RULES).map(|n| Glob::new(format!("*tag{n}:*:entries").as_bytes())).collect();
        assert_eq!(index(&globs).candidates(b"a:tag200:b:entries").collect::<Vec<_>>(), [200]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn no_matching_rule_is_left_out(
            patterns in prop::collection::vec(r"([ab*?]|\[ab\]){0,5}", 0..12),
            key in "[abc]{0,6}",
        ) {
            let globs: Vec<_> = patterns.iter().map(|pattern| Glob::new(pattern.as_bytes())).collect();
            let matches = |place: &usize| globs[*place].matches(key.as_bytes());
            let found = index(&globs).candidates(key.as_bytes()).filter(matches);
            prop_assert!(found.eq((0..globs.len()).filter(matches)));
        }
    }
}
