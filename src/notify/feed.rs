//! `FEED`: a stream with one entry for every change of membership or value.
//!
//! A reader's view is a snapshot and the entries after it, so no entry may go missing unnoticed:
//!
//! - While the stream does not exist, nobody is reading, and nothing is written.
//! - A new stream carries the time of its creation, so that it is not taken for the one before.
//! - An entry that cannot be written is followed by a `reset`: see [`super::reset`].

use super::feed_entry::{FeedEntry, append};
use super::reset;
use crate::rules::Rule;
use crate::server::{Context, Str};
use crate::stats::EVENTS_LOST;

/// Adds the entries, after any `reset` that the key is owed. What is lost earns it one.
pub fn write<'a>(
    ctx: &mut Context,
    key: &Str,
    rule: &Rule,
    count: usize,
    entries: impl Iterator<Item = FeedEntry<'a>>,
) {
    reset::write_if_owed(ctx, key);
    let Err(failure) = append(ctx, key, rule, entries) else { return };
    let what = format_args!("changes are missing from its feed: {}", failure.why);
    EVENTS_LOST.add_and_warn(count - failure.done, key.bytes(), what);
    if failure.retryable {
        reset::request(ctx, key.bytes(), reset::Cause::Changed);
    }
}
