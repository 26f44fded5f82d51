//! The `reset` entries that feeds are owed: a set went or was replaced, or an entry was lost.
//!
//! A keyspace event cannot write, so a reset is first tried when its command has ended. In a slot
//! migration that can fail, and it then waits for the heartbeat:
//!
//! ```text
//! request -> FRESH -> after the command -> written, or the feed does not exist
//!                                     `--> WAITING -> each heartbeat, until its time is up
//! ```
//!
//! The old owner of a slot may never be able to write its resets. So the new owner requests one for
//! each set that arrives, and writes it once the slot, and with it the feed, is its own.

use super::feed::{self, FeedEntry};
use crate::format::time::Millis;
use crate::pending::Pending;
use crate::server::{Context, Global, OwnedStr, Str};
use crate::tracker::may_write;
use crate::{Db, config};

const RETRIES_PER_HEARTBEAT: usize = 256;

/// Each holds the time at which to give up.
static FRESH: Pending<Millis> = Pending::new();
static WAITING: Pending<Millis> = Pending::new();
/// Retries go round, from after this key.
static LAST_RETRIED: Global<Option<(Db, Vec<u8>)>> = Global::new(None);

#[derive(Clone, Copy)]
pub enum Cause {
    /// If its reset is refused, the set has probably moved to another node for good.
    Gone,
    /// If its reset is refused, the slot may be on its way here.
    Changed,
}

/// Does nothing for a key without a `FEED` rule.
pub fn request(ctx: &Context, key: &[u8], cause: Cause) {
    let patience = match cause {
        Cause::Gone => 60_000,
        Cause::Changed => 24 * 3_600_000,
    };
    if config::rule_for(ctx.db(), key).is_some_and(|rule| rule.notify.feed.is_some()) {
        FRESH.insert(ctx.db(), key, ctx.now() + patience);
        ctx.call_back_after_command();
    }
}

/// For a command on `key`, before it adds to the feed or says where the feed is.
pub fn write_if_owed(ctx: &mut Context, key: &Str) {
    let owed = FRESH.remove(ctx.db(), key.bytes()).max(WAITING.remove(ctx.db(), key.bytes()));
    if let Some(give_up_at) = owed {
        try_write(ctx, key, give_up_at);
    }
}

pub fn write_fresh(ctx: &mut Context) {
    FRESH.drain(ctx, |ctx, key, give_up_at| {
        let earlier = WAITING.remove(ctx.db(), key.bytes()).unwrap_or(0);
        try_write(ctx, key, give_up_at.max(earlier));
    });
}

pub fn retry_some(ctx: &mut Context) {
    for _ in 0..RETRIES_PER_HEARTBEAT {
        let next = LAST_RETRIED.with(|last| {
            *last = WAITING.next_after(last.take());
            last.clone()
        });
        let Some((db, key)) = next.filter(|_| may_write(ctx)) else { return };
        ctx.select(db);
        write_if_owed(ctx, &OwnedStr::new(key));
    }
}

fn try_write(ctx: &mut Context, key: &Str, give_up_at: Millis) {
    let (db, now) = (ctx.db(), ctx.now());
    let Some(rule) = config::rule_for(db, key.bytes()) else { return };
    let outcome = feed::try_write(ctx, key, &rule, [FeedEntry::reset(now)].into_iter());
    if outcome.is_err_and(|failure| failure.retryable) && now < give_up_at {
        WAITING.insert(db, key.bytes(), give_up_at);
    }
}

/// One database, or all.
pub fn clear(db: Option<Db>) {
    FRESH.clear(db);
    WAITING.clear(db);
    LAST_RETRIED.with(Option::take);
}

pub fn swap_databases(first: Db, second: Db) {
    FRESH.swap_databases(first, second);
    WAITING.swap_databases(first, second);
}
