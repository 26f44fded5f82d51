//! The scan that finds sets when no event has: after a load, a promotion or a change of rules.

use crate::model::Db;
use crate::server::{Context, Cursor, OwnedStr};

const BUCKETS_PER_STEP: usize = 32;

#[derive(Default)]
pub struct Scan {
    place: Option<(Db, Cursor)>,
    /// A request during a pass earns another. Starting over could starve the last databases.
    requested: bool,
}

impl Scan {
    pub fn request(&mut self) {
        self.requested = true;
    }

    pub fn is_running(&self) -> bool {
        self.requested || self.place.is_some()
    }

    /// The next few sorted sets. Leaves their database selected.
    pub fn step(&mut self, ctx: &mut Context) -> Vec<OwnedStr> {
        if self.place.is_none() && std::mem::take(&mut self.requested) {
            self.place = Some((0, Cursor::new()));
        }
        let mut names = Vec::new();
        if let Some((db, cursor)) = &mut self.place {
            if !ctx.select(*db) {
                self.place = None;
            } else if !(0..BUCKETS_PER_STEP).all(|_| cursor.step(ctx, &mut names)) {
                self.place = Some((*db + 1, Cursor::new()));
            }
        }
        names
    }
}
