//! Learns globs from any number of key names, in bounded memory.
//!
//! Names go into a tree of their parts. An id that does not look like one, such as a user's name,
//! shows as many siblings with few keys each, and those are folded into one `*`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem;

use super::glob::{Glob, Token};
use super::shape::{self, Part};

/// More siblings than this, with fewer keys each than this, are ids.
const FEW: u64 = 20;
/// More siblings than this are folded at once, and are ids however many keys they have.
const MANY: u64 = 500;
/// Once the tree has this many branches, a new name ends in a `*` where it leaves the tree.
const MOST_BRANCHES: usize = 50_000;
const MOST_GLOBS: usize = 1000;

#[derive(Default)]
pub struct Learner {
    root: Branch,
    branches: usize,
}

#[derive(Default)]
struct Branch {
    /// Those that end here or below.
    keys: u64,
    ending_here: u64,
    /// New children go straight under the `*`.
    is_folded: bool,
    children: BTreeMap<Part, Branch>,
}

impl Learner {
    pub fn add(&mut self, key: &[u8]) {
        let mut branch = &mut self.root;
        for mut part in shape::parts(key) {
            branch.keys += 1;
            if branch.children.len() as u64 > MANY {
                let before = branch.size();
                branch.fold(FEW);
                if branch.children.len() as u64 > MANY / 2 {
                    branch.fold(u64::MAX);
                }
                self.branches = self.branches + branch.size() - before;
            }
            let is_new = !branch.children.contains_key(&part);
            let is_cut_short = is_new && self.branches >= MOST_BRANCHES;
            if is_cut_short || (is_new && branch.is_folded) {
                part = Part::wildcard(part.separator);
            }
            branch = branch.children.entry(part).or_insert_with(|| {
                self.branches += 1;
                Branch::default()
            });
            if is_cut_short {
                break;
            }
        }
        branch.keys += 1;
        branch.ending_here += 1;
    }

    /// The narrowest first.
    pub fn globs(mut self) -> Vec<Glob> {
        // The first part says what a key is for, so many different ones are no sign of an id.
        self.root.children.values_mut().for_each(Branch::fold_ids);
        let mut keys_by_glob = BTreeMap::new();
        self.root.collect(&mut Vec::new(), &mut keys_by_glob);
        let mut globs: Vec<_> = keys_by_glob.into_iter().collect();
        globs.sort_by_key(|(_, keys)| Reverse(*keys));
        let mut globs: Vec<_> = globs.into_iter().take(MOST_GLOBS).map(|(glob, _)| glob).collect();
        globs.sort_by_cached_key(|glob| Reverse(glob.narrowness()));
        globs
    }
}

impl Branch {
    fn size(&self) -> usize {
        self.children.values().map(|child| 1 + child.size()).sum()
    }

    /// Moves the children that have fewer keys than that under the `*`.
    fn fold(&mut self, fewer_than: u64) {
        self.is_folded = true;
        self.fold_where(|_, child| child.keys < fewer_than);
    }

    fn fold_where(&mut self, is_id: impl Fn(&Part, &Self) -> bool) {
        for (part, child) in mem::take(&mut self.children) {
            let part = if is_id(&part, &child) { Part::wildcard(part.separator) } else { part };
            self.children.entry(part).or_default().absorb(child);
        }
    }

    fn absorb(&mut self, other: Self) {
        self.keys += other.keys;
        self.ending_here += other.ending_here;
        self.is_folded |= other.is_folded;
        for (part, child) in other.children {
            self.children.entry(part).or_default().absorb(child);
        }
    }

    fn fold_ids(&mut self) {
        let small = self.children.values().filter(|child| child.keys < FEW).count() as u64;
        if small > FEW {
            self.fold(FEW);
        }
        // Among random ids, a few happen to start or end like a word.
        if self.children.iter().any(|(part, child)| part.is_wildcard() && child.keys >= FEW) {
            self.fold_where(|part, child| child.keys == 1 && part.tokens.contains(&Token::Star));
        }
        self.children.values_mut().for_each(Self::fold_ids);
    }

    fn collect<'a>(&'a self, path: &mut Vec<&'a Part>, found: &mut BTreeMap<Glob, u64>) {
        if self.ending_here > 0 {
            *found.entry(glob_of(path)).or_default() += self.ending_here;
        }
        for (part, child) in &self.children {
            path.push(part);
            child.collect(path, found);
            path.pop();
        }
    }
}

/// A `*` matches separators too, so one is enough for several ids in a row.
fn glob_of(path: &[&Part]) -> Glob {
    let mut tokens = Vec::new();
    for part in path {
        if !(part.is_wildcard() && tokens.last() == Some(&Token::Star)) {
            tokens.extend(part.separator.map(Token::Byte));
            tokens.extend(&part.tokens);
        }
    }
    // A rule cannot spell the empty key.
    if tokens.is_empty() { Glob::everything() } else { Glob::new(tokens) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learn<K: AsRef<[u8]>>(keys: impl IntoIterator<Item = K>) -> Vec<String> {
        let mut learner = Learner::default();
        keys.into_iter().for_each(|key| learner.add(key.as_ref()));
        learner.globs().iter().map(Glob::to_string).collect()
    }

    fn name(random: &mut fastrand::Rng) -> String {
        (0..7).map(|_| random.lowercase()).collect()
    }

    #[test]
    fn one_key_is_enough_to_tell_a_plain_id() {
        for (key, glob) in [
            ("tokens:17", "tokens:*"),
            ("api:v2:user:17:sessions", "api:v2:user:*:sessions"),
            ("s:550e8400-e29b-41d4-a716-446655440000", "s:*"),
            ("hits:2030-01-01:10.0.0.1", "hits:*"),
            ("room:{17}:seen", "room:{*}:seen"),
            ("online_users_17", "online_users_*"),
            ("user17/seen", "user*/seen"),
            ("mail:ann@example.com", "mail:*"),
            ("online", "online"),
        ] {
            assert_eq!(learn([key]), [glob]);
        }
    }

    #[test]
    fn many_names_are_ids_and_a_few_are_not() {
        let mut random = fastrand::Rng::with_seed(1);
        for users in [30, 5000] {
            let keys = (0..users).map(|_| format!("user:{}:seen", name(&mut random)));
            assert_eq!(learn(keys), ["user:*:seen"]);
        }
        assert_eq!(learn(["app:online", "app:top"]), ["app:online", "app:top"]);
    }

    #[test]
    fn a_name_with_many_keys_stands_out_among_ids() {
        let mut random = fastrand::Rng::with_seed(2);
        let keys =
            (0..2000).flat_map(|n| [format!("a:{}", name(&mut random)), format!("a:top:{n}")]);
        assert_eq!(learn(keys), ["a:top:*", "a:*"]);
    }

    #[test]
    fn random_names_take_bounded_memory() {
        let (mut random, mut learner) = (fastrand::Rng::with_seed(3), Learner::default());
        let mut key = || {
            let parts = (0..10).map(|_| random.char('g'..='p').to_string());
            format!("k:{}", parts.collect::<Vec<_>>().join(":"))
        };
        (0..30_000).for_each(|_| learner.add(key().as_bytes()));
        assert_eq!(learner.root.size(), learner.branches);
        assert!(learner.branches < 2 * MOST_BRANCHES);
        assert!(learner.globs().len() <= MOST_GLOBS);
    }

    #[test]
    fn any_key_matches_its_own_glob_however_it_is_spelled() {
        let mut random = fastrand::Rng::with_seed(4);
        let alphabet = b"ab1:/*?[]\\; \"\n\0\xff\xc3\xa9{}_-@.";
        for _ in 0..5000 {
            let length = random.usize(0..12);
            let key: Vec<_> =
                (0..length).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let spelled = &learn([&key])[0];
            assert!(Glob::parse(spelled).unwrap().matches(&key), "{spelled}: {key:?}");
        }
    }
}
