//! The epoch of each feed that has a reader. No server calls.
//!
//! An epoch lasts for as long as every change has gone into this very stream. It is kept only in
//! memory, so whatever the module might not have seen, such as a restart, ends it too.

use crate::config;
use crate::db::Db;
use crate::format::stream_id::StreamId;
use crate::random::Random;
use crate::tables::KeyMap;

#[derive(Default)]
pub struct Feeds {
    /// Each is for a stream that exists.
    epochs: KeyMap<Epoch>,
}

pub struct Epoch {
    pub number: i64,
    rules_version: u64,
    /// The last id, for a feed that is costly to ask and has had no entry since.
    pub idle_at: Option<StreamId>,
}

impl Feeds {
    pub fn current(&mut self, db: Db, feed: &[u8]) -> Option<&mut Epoch> {
        self.epochs.get_mut(db, feed).filter(|epoch| epoch.rules_version == config::rules_version())
    }

    pub fn current_or_new(&mut self, db: Db, feed: &[u8]) -> i64 {
        if let Some(epoch) = self.current(db, feed) {
            return epoch.number;
        }
        // It has to survive being a double in the reader's language.
        let number = (Random::default().bits() >> (u64::BITS - f64::MANTISSA_DIGITS)) as i64;
        let epoch = Epoch { number, rules_version: config::rules_version(), idle_at: None };
        self.epochs.insert(db, feed, epoch);
        number
    }

    pub fn written(&mut self, db: Db, feed: &[u8]) {
        if let Some(epoch) = self.epochs.get_mut(db, feed) {
            epoch.idle_at = None;
        }
    }

    pub fn end(&mut self, db: Db, feed: &[u8]) {
        self.epochs.remove(db, feed);
    }

    /// In one database, or in all.
    pub fn end_all(&mut self, db: Option<Db>) {
        self.epochs.clear(db);
    }
}
