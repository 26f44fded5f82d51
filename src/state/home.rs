//! The one instance of the module's state, with one way to clear it and one to swap databases.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use lazy_static::lazy_static;

use super::feeds::Feeds;
use super::primary_rules::PrimaryRules;
use super::scan::Scan;
use super::work::{Repair, Sweep};
use crate::clock::Micros;
use crate::config;
use crate::db::Db;
use crate::error::Result;
use crate::expiry::schedule::Schedule;
use crate::expiry::schedule::pacing::Pacer;
use crate::format::stream_id::StreamId;
use crate::format::time::Millis;
use crate::inbox::store::{Inboxes, Scope};
use crate::served_slots::ServedSlots;
use crate::server::{Context, Global, Reply, Ticket};
use crate::tables::KeyMap;
use crate::waiting::lines::Lines;

lazy_static! {
    static ref STATE: Global<State> = Global::default();
}
/// Commands ask these all the time, and the answer is nearly always no.
static HAS_REPAIRS: AtomicBool = AtomicBool::new(false);
static HAS_WAITERS: AtomicBool = AtomicBool::new(false);
static HAS_WATCHES: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct State {
    pub role: Role,
    pub schedule: Schedule,
    pub pacer: Pacer,
    pub scan: Scan,
    pub feeds: Feeds,
    pub primary_rules: PrimaryRules,

    pub waiters: Lines,
    /// For blocked clients whose waits have ended. Only the timer may unblock them.
    pub answers: BTreeMap<Ticket, Result<Reply>>,
    pub to_unblock: Vec<Ticket>,
    pub inboxes: Inboxes,
    /// Kept current only while there are waiters or watches.
    pub slots: ServedSlots,
    pub slots_read_at: Micros,
    /// The wall clock at the last heartbeat.
    pub last_heartbeat: Millis,

    /// Done at the end of the command that caused them, so only a write pause lets them wait.
    pub repairs: KeyMap<Repair>,
    /// Resets that feeds are owed, likewise. Each has the time at which to give up.
    pub fresh_resets: KeyMap<Millis>,
    /// Those that failed the first time. `notify/reset.rs` bounds them.
    pub waiting_resets: KeyMap<Millis>,
    /// These two have at most an entry for each set.
    pub sweeps: KeyMap<Sweep>,
    /// Limits with calls that are dated in the future.
    pub redates: KeyMap<()>,
    /// How long sweeps may still run before the next heartbeat.
    pub sweep_credit: Duration,

    /// Valkey reports an overwritten set before it says that a store did it.
    pub last_overwritten: Option<(Db, Vec<u8>)>,
    /// Where the running command may have moved a set or a store's result, with no event to say so.
    pub databases_with_arrivals: BTreeSet<Db>,

    /// These two only ever rise.
    pub last_token: i64,
    pub last_feed_created: StreamId,

    pub heartbeat_period: Millis,
    pub added_since_heartbeat: usize,
    /// Whether the time before the last heartbeat had a flood of new members.
    pub flooded: bool,
    pub expiry_timer_due: Option<Millis>,
    pub waiters_timer_due: Option<Millis>,
}

/// `body` must not touch the keyspace, which can raise events that need the state too.
pub fn with<T>(body: impl FnOnce(&mut State) -> T) -> T {
    STATE.with(|state| {
        let result = body(state);
        HAS_REPAIRS.store(!state.repairs.is_empty(), Relaxed);
        HAS_WAITERS.store(state.waiters.len() > 0, Relaxed);
        HAS_WATCHES.store(state.inboxes.watch_count() > 0, Relaxed);
        result
    })
}

/// For crash reports, which can interrupt anything.
pub fn try_with<T>(body: impl FnOnce(&State) -> T) -> Option<T> {
    STATE.try_lock().map(|state| body(&state))
}

pub fn has_repairs() -> bool {
    HAS_REPAIRS.load(Relaxed)
}

pub fn has_waiters() -> bool {
    HAS_WAITERS.load(Relaxed)
}

pub fn has_watches() -> bool {
    HAS_WATCHES.load(Relaxed)
}

#[inline]
pub fn is_watched(ctx: &Context, key: &[u8]) -> bool {
    has_watches() && STATE.with(|state| state.inboxes.find_key(ctx.db(), key).is_some())
}

impl State {
    pub fn evicts(&self) -> bool {
        self.role != Role::Idle && config::active_expire()
    }

    pub fn is_scanning(&self) -> bool {
        self.scan.is_running() || self.schedule.is_under_review()
    }

    /// For a key that holds no set any more.
    pub fn forget(&mut self, db: Db, key: &[u8]) {
        self.schedule.forget(db, key);
        self.sweeps.remove(db, key);
        self.redates.remove(db, key);
    }

    /// Whether this node is a primary, and `key` is not in it.
    pub fn lacks(&self, db: Db, key: &[u8]) -> bool {
        self.role != Role::Idle && self.schedule.info(db, key).is_none()
    }

    /// Forgets the keys of one database, or of all.
    pub fn clear(&mut self, db: Option<Db>) {
        self.schedule.clear(db);
        self.drop_work(db);
    }

    /// Forgets all but the schedule.
    pub fn drop_work(&mut self, db: Option<Db>) {
        self.repairs.clear(db);
        self.fresh_resets.clear(db);
        self.waiting_resets.clear(db);
        self.sweeps.clear(db);
        self.redates.clear(db);
        self.feeds.end_all(db);
        self.last_overwritten = None;
        self.all_keys_changed(db);
    }

    /// Has waiters tried again, and watchers sent new snapshots, in one database or in all.
    pub fn all_keys_changed(&mut self, db: Option<Db>) {
        self.waiters.all_changed();
        self.inboxes.keys_changed(Scope::Database(db));
    }

    /// Work follows the values. Waiters, watches and feeds' readers stay with their database's number.
    pub fn swap(&mut self, first: Db, second: Db) {
        self.schedule.swap(first, second);
        self.repairs.swap(first, second);
        self.fresh_resets.swap(first, second);
        self.waiting_resets.swap(first, second);
        self.sweeps.swap(first, second);
        self.redates.swap(first, second);
        self.feeds.end_all(Some(first));
        self.feeds.end_all(Some(second));
        if !self.databases_with_arrivals.is_empty() {
            self.databases_with_arrivals.extend([first, second]);
        }
        self.all_keys_changed(Some(first));
        self.all_keys_changed(Some(second));
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    /// Loaded, and waiting for the first heartbeat.
    #[default]
    Unknown,
    /// A primary that is not loading.
    Expiring,
    /// A replica, or a server that is loading. It only keeps the schedule, for when it is a primary.
    Idle,
}

impl Role {
    pub fn of(ctx: &Context) -> Self {
        if ctx.is_primary() && !ctx.is_loading() { Self::Expiring } else { Self::Idle }
    }
}

/// Whether the module may write by itself. Timers also fire on replicas and during a pause.
pub fn may_write(ctx: &Context) -> bool {
    Role::of(ctx) == Role::Expiring && !ctx.writes_paused()
}
