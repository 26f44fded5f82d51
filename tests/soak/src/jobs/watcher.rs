//! Keeps copies of sets from its inboxes' messages. A copy differs if a message does not fit it, or if
//! it stays different from the set.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use harness::{Reply, View, view_of};

use super::{Job, answer, lasting};
use crate::router::{EntryPort, INBOX, Inbox, Router, command};
use crate::tally::{MESSAGES, WRONG_COPIES};
use crate::topology::Topology;

const WATCHES_PER_STEP: usize = 4;
/// Rare, because the snapshot that follows would also cure a copy before it is compared.
const STEPS_PER_UNWATCH: u32 = 100;

struct Watch {
    inbox: Inbox,
    /// `None` until the first snapshot.
    copy: Option<View>,
}

impl Watch {
    /// Returns whether the message fits the copy.
    fn apply(&mut self, kind: &str, rest: &[Reply]) -> bool {
        if kind == "snapshot" {
            self.copy = Some(view_of(&rest[0]));
            return true;
        }
        let Some(copy) = &mut self.copy else { return false };
        let (member, value) = (rest[0].text(), rest[1].optional_text());
        match kind {
            "joined" => copy.insert(member, value).is_none(),
            "updated" => copy.insert(member, value.clone()).is_some_and(|old| old != value),
            "removed" | "expired" | "trimmed" => copy.remove(&member) == Some(value),
            _ => false,
        }
    }
}

pub struct Watcher {
    keys: Vec<String>,
    watches: BTreeMap<String, Watch>,
    /// Its own, since the audit reads the inboxes too.
    router: Router,
    /// Between two reads. A long one lets the inbox fill up.
    rest: Duration,
    last_read: Instant,
}

impl Watcher {
    pub fn new(keys: Vec<String>, rest: Duration, entry: &EntryPort) -> Self {
        let router = Router::new(entry);
        Self { keys, watches: BTreeMap::new(), router, rest, last_read: Instant::now() }
    }

    fn watch_missing_keys(&mut self) {
        let missing = self.keys.iter().filter(|key| !self.watches.contains_key(*key));
        for key in fastrand::choose_multiple(missing, WATCHES_PER_STEP) {
            if answer(&mut self.router, &command(&format!("EXPSET.WATCH {key} {INBOX}"))).is_some()
            {
                let watch = Watch { inbox: self.router.last_inbox(), copy: None };
                self.watches.insert(key.clone(), watch);
            }
        }
    }

    fn unwatch_one_key(&mut self) {
        let Some((key, Watch { inbox, .. })) = fastrand::choice(&self.watches) else { return };
        let unwatch = command(&format!("EXPSET.UNWATCH {key} {}", inbox.name));
        if self.router.run_beside(inbox, &unwatch).is_some_and(|reply| reply.matches("1")) {
            self.watches.remove(&unwatch[1]);
        }
    }

    fn read_inboxes(&mut self) {
        for inbox in BTreeSet::from_iter(self.watches.values().map(|watch| watch.inbox.clone())) {
            match self.router.receive(&inbox, 0.005) {
                Some(messages) => messages.iter().for_each(|message| self.follow(&inbox, message)),
                None => self.watches.retain(|_, watch| watch.inbox != inbox),
            }
        }
        self.last_read = Instant::now();
    }

    fn follow(&mut self, inbox: &Inbox, message: &Reply) {
        MESSAGES.add(1);
        let [kind, key, rest @ ..] = &message.items()[..] else { panic!("{message}") };
        let (kind, key) = (kind.text(), key.text());
        let Some(watch) = self.watches.get_mut(&key).filter(|watch| watch.inbox == *inbox) else {
            return WRONG_COPIES
                .found(format!("{message}, which port {} does not watch", inbox.port));
        };
        if kind == "ended" {
            assert!(rest[0].text().starts_with("TRYAGAIN"), "{message}");
            self.watches.remove(&key);
        } else if !watch.apply(&kind, rest) {
            WRONG_COPIES.found(format!("{message} did not fit, and left {:?}", watch.copy));
        }
    }

    fn difference(&self, key: &str, topology: &dyn Topology) -> Option<String> {
        let [primary, _] = topology.copies_of(key);
        let set = view_of(&primary.ok(&format!("EXPSET.MEMBERS {key} WITHVALUES")));
        match self.watches.get(key) {
            Some(Watch { inbox, copy }) => (inbox.port != primary.port()
                || copy.as_ref() != Some(&set))
            .then(|| {
                format!("{key} is {set:?} on port {}, not {copy:?} in {inbox:?}", primary.port())
            }),
            None => Some(format!("{key} cannot be watched")),
        }
    }
}

impl Job for Watcher {
    fn step(&mut self, _: &mut Router) {
        self.watch_missing_keys();
        if self.last_read.elapsed() >= self.rest {
            self.read_inboxes();
            if fastrand::u32(..STEPS_PER_UNWATCH) == 0 {
                self.unwatch_one_key();
            }
        }
    }

    fn audit(&mut self, topology: &dyn Topology) {
        for key in self.keys.clone() {
            let difference = lasting(|| {
                self.difference(&key, topology)?;
                self.watch_missing_keys();
                self.read_inboxes();
                self.difference(&key, topology)
            });
            if let Some(what) = difference {
                WRONG_COPIES.found(what);
            }
        }
        self.router.disconnect();
    }
}
