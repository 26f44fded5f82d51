//! Telling a set's watchers of its changes. They hear just what a feed does.

use super::feed_entry::FeedEntry;
use crate::format::time::Millis;
use crate::inbox::store::Change;
use crate::server::{Context, Str};
use crate::state;

pub fn tell<'a>(
    ctx: &Context,
    key: &Str,
    now: Millis,
    entries: impl Iterator<Item = FeedEntry<'a>>,
) {
    let change = |FeedEntry { event, at, lapsed, member, value }| {
        let (member, value) = (member?.bytes().into(), value.map(|value| value.bytes().into()));
        Some(Change { event, member, value, at, lapsed })
    };
    let changes = entries.filter_map(change).collect();
    state::with(|state| {
        if let Some(key) = state.inboxes.find_key(ctx.db(), key.bytes()) {
            state.inboxes.members_changed(key, changes, now);
            state.set_waiters_timer(ctx);
        }
    });
}
