//! The scan that finds sets when no event has: after a load, a promotion or a change of rules.

use crate::model::Db;
use crate::server::{Context, Cursor, OwnedStr};

const BUCKETS_PER_STEP: usize = 32;
/// Past this many names, a pass over everything takes their place.
const MOST_NAMES: usize = 100_000;

#[derive(Default)]
pub struct Scan {
    place: Option<(Db, Cursor)>,
    /// A request during a pass earns another. Starting over could starve the last databases.
    requested: bool,
    /// Single names to try in every database.
    names: Vec<Box<[u8]>>,
}

impl Scan {
    pub fn request(&mut self) {
        self.requested = true;
    }

    pub fn look_for(&mut self, mut names: Vec<Box<[u8]>>) {
        self.names.append(&mut names);
        if self.names.len() > MOST_NAMES {
            self.names = Vec::new();
            self.request();
        }
    }

    pub fn is_running(&self) -> bool {
        self.requested || self.place.is_some() || !self.names.is_empty()
    }

    /// The next few keys that could be sets.
    pub fn step(&mut self, ctx: &mut Context) -> Vec<(Db, OwnedStr)> {
        if let Some(name) = self.names.pop().map(OwnedStr::new) {
            return (0..).take_while(|db| ctx.select(*db)).map(|db| (db, name.hold())).collect();
        }
        if self.place.is_none() && std::mem::take(&mut self.requested) {
            self.place = Some((0, Cursor::new()));
        }
        let Some((db, mut cursor)) = self.place.take().filter(|(db, _)| ctx.select(*db)) else {
            return Vec::new();
        };
        let mut names = Vec::new();
        let more = (0..BUCKETS_PER_STEP).all(|_| cursor.step(ctx, &mut names));
        self.place = Some(if more { (db, cursor) } else { (db + 1, Cursor::new()) });
        names.into_iter().map(|name| (db, name)).collect()
    }
}
