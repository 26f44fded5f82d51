//! The scan that finds sets when no event has: after a load, a promotion or a change of rules.

use lazy_static::lazy_static;

use crate::server::{Context, Cursor, Global, OwnedStr, take_arrivals};
use crate::{Db, config};

const BUCKETS_PER_STEP: usize = 32;
const NAMES_PER_STEP: usize = 256;
/// Past this many names, a pass over everything takes their place.
const MAX_NAMES: usize = 100_000;

lazy_static! {
    pub static ref SCAN: Global<Scan> = Global::default();
}

pub fn request() {
    SCAN.with(|scan| scan.requested = true);
}

pub fn is_running() -> bool {
    SCAN.with(|scan| scan.is_running())
}

pub fn is_full_scan_running() -> bool {
    SCAN.with(|scan| scan.is_full())
}

/// A few keys that could be sets.
pub enum Step {
    Scanned(Vec<(Db, OwnedStr)>),
    /// A value may have just come to each of these.
    Named(Vec<(Db, OwnedStr)>),
}

#[derive(Default)]
pub struct Scan {
    /// The databases that this pass has yet to finish, the current one last.
    databases: Vec<Db>,
    cursor: Option<Cursor>,
    /// If a scan is requested while one runs, scan again afterwards: the running one may have
    /// passed the key. Starting over instead could starve the last databases.
    requested: bool,
    /// Single names to try in every database.
    names: Vec<Box<[u8]>>,
    /// The databases left for the last of those names.
    name_databases: Vec<Db>,
}

impl Scan {
    pub fn look_for_arrivals(&mut self) {
        let mut names = take_arrivals();
        if names.is_empty() {
            return;
        }
        self.names.append(&mut names);
        self.name_databases.clear();
        // A scan would not tell a feed's readers which sets are new.
        if self.names.len() > MAX_NAMES && !config::rules_have_feed() {
            self.names = Vec::new();
            self.requested = true;
        }
    }

    pub fn is_running(&self) -> bool {
        self.is_full() || !self.names.is_empty()
    }

    fn is_full(&self) -> bool {
        self.requested || !self.databases.is_empty()
    }

    pub fn step(&mut self, ctx: &mut Context) -> Step {
        // These come first. Once the cursor has found a set, its arrival is taken for known.
        self.look_for_arrivals();
        match self.names.is_empty() {
            true => Step::Scanned(self.step_by_cursor(ctx)),
            false => Step::Named(self.step_by_name(ctx)),
        }
    }

    fn step_by_cursor(&mut self, ctx: &mut Context) -> Vec<(Db, OwnedStr)> {
        if self.databases.is_empty() && std::mem::take(&mut self.requested) {
            self.databases = ctx.databases_in_use();
            self.databases.reverse();
        }
        let Some(&db) = self.databases.last() else { return Vec::new() };
        let (cursor, mut names) = (self.cursor.get_or_insert_with(Cursor::new), Vec::new());
        if !(ctx.select(db) && (0..BUCKETS_PER_STEP).all(|_| cursor.step(ctx, &mut names))) {
            self.databases.pop();
            self.cursor = None;
        }
        names.into_iter().map(|name| (db, name)).collect()
    }

    /// A few names in all databases or, if those are many, one name in a few.
    fn step_by_name(&mut self, ctx: &mut Context) -> Vec<(Db, OwnedStr)> {
        let mut keys = Vec::new();
        let all = if self.name_databases.is_empty() { ctx.databases_in_use() } else { Vec::new() };
        while keys.len() < NAMES_PER_STEP
            && let Some(name) = self.names.last()
        {
            if self.name_databases.is_empty() {
                self.name_databases.clone_from(&all);
            }
            keys.extend(self.name_databases.pop().map(|db| (db, OwnedStr::new(name))));
            if self.name_databases.is_empty() {
                self.names.pop();
                if all.is_empty() {
                    break;
                }
            }
        }
        keys
    }
}
