//! The `reset` entries that feeds are owed: a set went or was replaced, or an entry was lost.
//!
//! A keyspace event cannot write, so a reset is first tried when its command has ended. In a slot
//! migration that can fail, and it then waits for the heartbeat:
//!
//! ```text
//! request -> fresh -> after the command -> written, or the feed does not exist
//!                                     `--> waiting -> each heartbeat, until its time is up
//! ```
//!
//! The old owner of a slot may never be able to write its resets. So the new owner requests one for
//! each set that arrives, and writes it once the slot, and with it the feed, is its own.

use super::feed_entry::{FeedEntry, append};
use super::target::MOVING;
use crate::config;
use crate::expiry::tracking;
use crate::format::time::Millis;
use crate::server::{Context, OwnedStr, Str};
use crate::set::SetView;
use crate::state::{self, may_write};
use crate::stats::EVENTS_LOST;

const RETRIES_PER_HEARTBEAT: usize = 256;
/// A migration ends, and each of its sets is owed a reset.
const MAX_BYTES_FOR_A_MIGRATION: usize = 64 * 1024 * 1024;
/// A feed that the server refuses, as when its name holds a string, may stay so for ever.
const MAX_BYTES_FOR_A_REFUSAL: usize = 1024 * 1024;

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
        state::with(|state| state.fresh_resets.insert(ctx.db(), key, ctx.now() + patience));
        ctx.call_back_after_command();
    }
}

/// A set that the schedule lacks may have just arrived, which Valkey reports late. Its readers
/// must hear of that before they hear of its members.
pub fn request_if_unknown(set: &mut SetView<'_, '_>) {
    let (db, key) = (set.key().context().db(), set.name().bytes());
    if state::with(|state| state.lacks(db, key)) && set.key().len() > 0 {
        tracking::track_as_found(set);
        let ctx = set.key().context();
        state::with(|state| state.key_changed(ctx, db, key));
        request(ctx, key, Cause::Changed);
    }
}

/// For a command on `key`, before it adds to the feed or says where the feed is.
pub fn write_if_owed(ctx: &mut Context, key: &Str) {
    let (db, name) = (ctx.db(), key.bytes());
    let owed = state::with(|state| {
        state.fresh_resets.remove(db, name).max(state.waiting_resets.remove(db, name))
    });
    if let Some(give_up_at) = owed {
        try_write(ctx, key, give_up_at);
    }
}

pub fn write_fresh(ctx: &mut Context) {
    while may_write(ctx)
        && let Some((db, key, give_up_at)) = state::with(|state| state.fresh_resets.take_next())
    {
        let earlier = state::with(|state| state.waiting_resets.remove(db, &key));
        ctx.select(db);
        try_write(ctx, &OwnedStr::new(key), give_up_at.max(earlier.unwrap_or(0)));
    }
}

pub fn retry_some(ctx: &mut Context) {
    if !may_write(ctx) {
        return;
    }
    // All are taken first, or one that fails again would be tried again in the same beat.
    let turns: Vec<_> = state::with(|state| {
        std::iter::from_fn(|| state.waiting_resets.take_next())
            .take(RETRIES_PER_HEARTBEAT)
            .collect()
    });
    for (db, key, give_up_at) in turns {
        ctx.select(db);
        try_write(ctx, &OwnedStr::new(key), give_up_at);
    }
}

fn try_write(ctx: &mut Context, key: &Str, give_up_at: Millis) {
    let (db, now) = (ctx.db(), ctx.now());
    let Some(rule) = config::rule_for(db, key.bytes()) else { return };
    let Err(failure) = append(ctx, key, &rule, [FeedEntry::reset(now)].into_iter()) else { return };
    let max_bytes =
        if failure.why == MOVING { MAX_BYTES_FOR_A_MIGRATION } else { MAX_BYTES_FOR_A_REFUSAL };
    let wants_to_wait = failure.retryable && now < give_up_at;
    let waits = state::with(|state| {
        // Until the reset is there, only the check can tell a reader.
        rule.feed_name(key.bytes()).inspect(|feed| state.feeds.end(db, feed));
        let waits = wants_to_wait && state.waiting_resets.bytes() < max_bytes;
        if waits {
            state.waiting_resets.insert(db, key.bytes(), give_up_at);
        }
        waits
    });
    if wants_to_wait && !waits {
        let what =
            format_args!("too many resets are waiting, and its own is dropped: {}", failure.why);
        EVENTS_LOST.add_and_warn(1, key.bytes(), what);
    }
}
