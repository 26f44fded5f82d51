//! What the model knows of one value, and what that allows the server to hold.

use std::collections::{BTreeMap, BTreeSet};

use harness::Reply;

const FORMAT_1: f64 = -1e15;
const WITH_VALUES: f64 = -1.501e15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// An expiring set.
    Set,
    /// A set that the module may not have found yet, on a server that tells it late.
    NewlyArrived,
    /// A set whose header a range removal has taken, in the running transaction.
    OwedHeader,
    /// It left its name while it was owed its header. It stays plain, and keeps its records.
    Headless,
    /// It lost its header while it was newly arrived, so it ends as a set or headless.
    SetOrHeadless,
    /// A sorted set that never had anything to do with expset.
    Plain,
    /// A store's result, or a copy of one. It ends plain, without the header and records that came.
    Stored,
    /// A store's result that may have records but no header to be known by. It ends plain, and may
    /// keep them.
    StoredUnmarked,
}

#[derive(Clone, Debug)]
pub struct SortedSet {
    pub state: State,
    pub members: BTreeMap<String, f64>,
    /// The members that have a value, once any has had one.
    pub valued: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug)]
pub enum Value {
    SortedSet(SortedSet),
    OtherType,
}

#[derive(PartialEq)]
pub enum Observed {
    Missing,
    OtherType,
    SortedSet(Entries),
}

#[derive(Default, PartialEq)]
pub struct Entries {
    header: Option<f64>,
    members: BTreeMap<String, f64>,
    valued: BTreeSet<String>,
}

impl From<&Reply> for Observed {
    /// Reads the reply to `ZRANGE key 0 -1 WITHSCORES`.
    fn from(reply: &Reply) -> Self {
        if reply.is_error() {
            return Self::OtherType;
        }
        let mut entries = Entries::default();
        for pair in reply.texts().chunks(2) {
            let (name, score) = (&pair[0], pair[1].parse().unwrap());
            if name == "__expset__" {
                entries.header = Some(score);
            } else if let Some((_, member_and_value)) = name.split_once(':') {
                entries.valued.insert(member_and_value.trim_end_matches("value").into());
            } else {
                entries.members.insert(name.clone(), score);
            }
        }
        if entries == Entries::default() { Self::Missing } else { Self::SortedSet(entries) }
    }
}

impl SortedSet {
    pub fn new(state: State) -> Self {
        Self { state, members: BTreeMap::new(), valued: None }
    }

    fn agrees_with(&self, entries: &Entries) -> bool {
        let header = if self.valued.is_some() { WITH_VALUES } else { FORMAT_1 };
        let valued = self.valued.clone().unwrap_or_default();
        let is_set = entries.header == Some(header) && entries.valued == valued;
        let is_headless = entries.header.is_none() && entries.valued.is_superset(&valued);
        entries.members == self.members
            && match self.state {
                State::Set | State::NewlyArrived | State::OwedHeader => is_set,
                State::Headless => is_headless,
                State::SetOrHeadless => is_set || is_headless,
                State::Plain | State::Stored => {
                    entries.header.is_none() && entries.valued.is_empty()
                }
                State::StoredUnmarked => entries.header.is_none(),
            }
    }
}

impl Value {
    pub fn agrees_once_repaired(&self, observed: &Observed) -> bool {
        match (self, observed) {
            (Self::SortedSet(set), Observed::SortedSet(entries)) => set.agrees_with(entries),
            (Self::OtherType, Observed::OtherType) => true,
            _ => false,
        }
    }

    pub fn agrees_once_expired(&self, observed: &Observed) -> bool {
        match (self, observed) {
            (Self::SortedSet(set), Observed::Missing) => {
                matches!(set.state, State::Set | State::NewlyArrived | State::SetOrHeadless)
            }
            (_, Observed::SortedSet(entries)) if entries.header.is_some() => false,
            _ => self.agrees_once_repaired(observed),
        }
    }
}
