//! Where the scan stands that finds sets when no event has: after `MODULE LOAD`, a promotion or a
//! change of rules, and at the names that Valkey's command filter has noted.

use std::collections::VecDeque;

use crate::db::Db;
use crate::server::{Context, Cursor, MAX_ARRIVAL_BYTES, OwnedStr, take_arrivals};

const BUCKETS_PER_STEP: usize = 32;
const NAMES_PER_STEP: usize = 256;
/// Names go first, but a flood of them must not stop a full scan.
const NAME_STEPS_IN_A_ROW: usize = 16;

/// A few keys that could be sets.
pub struct Step {
    pub keys: Vec<(Db, OwnedStr)>,
    /// Whether a value may have just come to any of them.
    pub may_be_arrivals: bool,
    /// Whether the sets that are known need a second look too, as under new rules.
    pub is_full: bool,
}

#[derive(Default)]
pub struct Scan {
    /// The databases that this pass has yet to finish, the current one last.
    databases: Vec<Db>,
    cursor: Option<Cursor>,
    /// If a scan is requested while one runs, scan again afterwards: the running one may have
    /// passed the key. Starting over instead could starve the last databases.
    requested: bool,
    /// Whether a scan is to start once this node is a primary that may write.
    pub deferred: bool,
    /// Whether a pass has taken the place of names that were too many to keep.
    replaces_names: bool,
    /// Single names to try in every database, oldest first.
    names: VecDeque<Box<[u8]>>,
    name_bytes: usize,
    /// The databases left for the first of those names.
    name_databases: Vec<Db>,
    name_steps: usize,
}

impl Scan {
    pub fn request(&mut self) {
        self.requested = true;
    }

    pub fn look_for_arrivals(&mut self) {
        let arrivals = take_arrivals();
        if arrivals.overflowed || self.name_bytes + arrivals.bytes > MAX_ARRIVAL_BYTES {
            (self.requested, self.replaces_names) = (true, true);
        } else {
            self.name_bytes += arrivals.bytes;
            self.names.extend(arrivals.names);
        }
    }

    pub fn is_running(&self) -> bool {
        self.is_full() || !self.names.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.requested || !self.databases.is_empty()
    }

    pub fn step(&mut self, ctx: &mut Context) -> Step {
        self.look_for_arrivals();
        let has_names = !self.names.is_empty();
        if has_names && (self.name_steps < NAME_STEPS_IN_A_ROW || !self.is_full()) {
            self.name_steps += 1;
            return Step { keys: self.step_by_name(ctx), may_be_arrivals: true, is_full: false };
        }
        self.name_steps = 0;
        let (keys, may_be_arrivals) = (self.step_by_cursor(ctx), has_names || self.replaces_names);
        self.replaces_names &= self.is_full();
        Step { keys, may_be_arrivals, is_full: true }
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
            && let Some(name) = self.names.front()
        {
            if self.name_databases.is_empty() {
                self.name_databases.clone_from(&all);
            }
            keys.extend(self.name_databases.pop().map(|db| (db, OwnedStr::new(name))));
            if self.name_databases.is_empty() {
                self.name_bytes -= size_of::<Box<[u8]>>() + name.len();
                self.names.pop_front();
                if all.is_empty() {
                    break;
                }
            }
        }
        if self.names.is_empty() {
            self.names.shrink_to_fit();
        }
        keys
    }
}
