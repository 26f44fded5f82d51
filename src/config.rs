//! The module's configs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use lazy_static::lazy_static;

use crate::db::Db;
use crate::rules::{Rule, Rules};
use crate::server::{FlagConfig, Global, Loader, Module, NumberConfig, TextConfig, log_warning};

static ACTIVE_EXPIRE: FlagConfig = FlagConfig::new(c"active-expire", true);
static INBOX_MEMORY: NumberConfig = NumberConfig::bytes(c"inbox-memory", 512 << 20, 0..=i64::MAX);
static SLICE_US: NumberConfig = NumberConfig::new(c"slice-us", 1000, 1..=1_000_000);
static RULES_TEXT: TextConfig = TextConfig::new(c"rules", accept_rules);

lazy_static! {
    static ref RULES: Global<Rules> = Global::default();
}
/// These can be read without the lock.
static RULE_COUNT: AtomicUsize = AtomicUsize::new(0);
static RULES_DIGEST: AtomicU64 = AtomicU64::new(0);
static RULES_VERSION: AtomicU64 = AtomicU64::new(0);
static RULES_CHANGED: AtomicBool = AtomicBool::new(false);
static MAXMEMORY: AtomicUsize = AtomicUsize::new(0);
/// A setter has no context to ask.
static IN_CLUSTER: AtomicBool = AtomicBool::new(false);

pub fn register<M: Module>(loader: &Loader<M>) -> bool {
    IN_CLUSTER.store(loader.in_cluster(), Relaxed);
    ACTIVE_EXPIRE.register(loader)
        && INBOX_MEMORY.register(loader)
        && SLICE_US.register(loader)
        && RULES_TEXT.register(loader)
}

fn accept_rules(text: &[u8]) -> Result<(), String> {
    let parsed = Rules::parse(text, in_cluster())?;
    parsed.warnings().iter().for_each(|warning| log_warning(warning));
    RULE_COUNT.store(parsed.len(), Relaxed);
    if RULES_DIGEST.swap(parsed.digest(), Relaxed) != parsed.digest() {
        RULES_VERSION.fetch_add(1, Relaxed);
    }
    RULES.with(|rules| *rules = parsed);
    RULES_CHANGED.store(true, Relaxed);
    Ok(())
}

/// As `CONFIG SET` does.
pub fn set_rules(text: &[u8]) -> Result<(), String> {
    RULES_TEXT.set(text)
}

pub fn rules_text() -> Vec<u8> {
    RULES_TEXT.get()
}

pub fn digest_of_rules(text: &[u8]) -> Result<u64, String> {
    Rules::parse(text, in_cluster()).map(|rules| rules.digest())
}

pub fn reset() {
    RULES.with(std::mem::take);
    RULES_TEXT.release();
}

pub fn in_cluster() -> bool {
    IN_CLUSTER.load(Relaxed)
}

pub fn active_expire() -> bool {
    ACTIVE_EXPIRE.get()
}

pub fn inbox_memory() -> usize {
    INBOX_MEMORY.get() as usize
}

/// The server's own, as of the last heartbeat. 0 if it has none.
pub fn maxmemory() -> usize {
    MAXMEMORY.load(Relaxed)
}

pub fn note_maxmemory(bytes: usize) {
    MAXMEMORY.store(bytes, Relaxed);
}

pub fn slice() -> Duration {
    Duration::from_micros(SLICE_US.get().unsigned_abs())
}

/// True once after each change of rules.
pub fn take_rules_changed() -> bool {
    RULES_CHANGED.swap(false, Relaxed)
}

/// Rises whenever the rules come to mean something else, even if they later change back.
pub fn rules_version() -> u64 {
    RULES_VERSION.load(Relaxed)
}

pub fn rules_digest() -> u64 {
    RULES_DIGEST.load(Relaxed)
}

pub fn rule_count() -> usize {
    RULE_COUNT.load(Relaxed)
}

pub fn rules_differ_by_db() -> bool {
    RULES.with(|rules| rules.differ_by_db())
}

/// The rule that decides for this key.
pub fn rule_for(db: Db, key: &[u8]) -> Option<Arc<Rule>> {
    (rule_count() > 0).then(|| RULES.with(|rules| rules.for_key(db, key).cloned()))?
}

pub fn rules_have_feed() -> bool {
    RULES.with(|rules| rules.have_feed())
}

pub fn keys_fed_to(db: Db, feed: &[u8]) -> Vec<Vec<u8>> {
    RULES.with(|rules| rules.keys_fed_to(db, feed))
}
