//! Readers of feeds. One has drifted if an entry does not follow from its view, or if its view stays
//! different from the set while nothing tells it to take a new snapshot.

use harness::{FeedReader, Progress, view_of};

use super::{Job, lasting};
use crate::keys::feed_of;
use crate::router::{Command, EntryPort, Router, ran};
use crate::tally::{DRIFTS, ENTRIES, SNAPSHOTS};
use crate::topology::Topology;

const ENTRIES_PER_READ: usize = 500;
const READERS_PER_STEP: usize = 4;
/// Rare, because a snapshot would also cure a drift before it is seen.
const STEPS_PER_RANDOM_SNAPSHOT: u32 = 100;

struct Reader {
    key: String,
    feed: FeedReader,
    /// Its own, since each reader must learn of a lost connection.
    router: Router,
    entry_port: u16,
}

impl Reader {
    fn step(&mut self) -> Progress {
        let progress = self.feed.step(ENTRIES_PER_READ, |words| {
            let command: Command =
                words.iter().map(|word| String::from_utf8_lossy(word).into()).collect();
            let reply = self.router.run(command.clone())?;
            if !reply.matches("-no such key") {
                ran(&command, &reply);
            }
            // Sentinel would have closed the connection to a former primary.
            let before = std::mem::replace(&mut self.entry_port, self.router.entry.get());
            (before == self.entry_port).then_some(reply)
        });
        match &progress {
            Progress::Snapshot => SNAPSHOTS.add(1),
            Progress::Read(entries) => ENTRIES.add(*entries),
            Progress::Drifted(what) => DRIFTS.found(what),
            Progress::Stale(_) | Progress::TryAgain => {}
        }
        progress
    }

    fn audit(&mut self, topology: &dyn Topology) {
        let [primary, _] = topology.copies_of(&self.key);
        let drift = lasting(|| {
            let progress = self.step();
            let set = view_of(&primary.ok(&format!("EXPSET.MEMBERS {} WITHVALUES", self.key)));
            let view = self.feed.view();
            (view != Some(&set))
                .then(|| format!("{} is {set:?}, not {view:?}, after {progress:?}", self.key))
        });
        if let Some(what) = drift {
            DRIFTS.found(what);
            self.feed.forget();
        }
    }
}

pub struct Readers(Vec<Reader>);

impl Readers {
    /// One for each of `keys` that has a feed.
    pub fn new(keys: impl Iterator<Item = String>, entry: &EntryPort) -> Self {
        let reader = |key: String| {
            let feed = FeedReader::new(&key, &feed_of(&key)?);
            Some(Reader { key, feed, router: Router::new(entry), entry_port: entry.get() })
        };
        Self(keys.filter_map(reader).collect())
    }
}

impl Job for Readers {
    fn step(&mut self, _: &mut Router) {
        for _ in 0..READERS_PER_STEP {
            let reader = fastrand::choice(&mut self.0).unwrap();
            if fastrand::u32(..STEPS_PER_RANDOM_SNAPSHOT) == 0 {
                reader.feed.forget();
            }
            reader.step();
        }
    }

    fn audit(&mut self, topology: &dyn Topology) {
        self.0.iter_mut().for_each(|reader| reader.audit(topology));
    }
}
