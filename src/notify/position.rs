//! A reader's place in a feed: where a snapshot puts it, and whether all entries after it are there.

use super::reset;
use crate::config;
use crate::error::{Error, Quoted, Result};
use crate::format::stream_id::StreamId;
use crate::server::{Context, Key, KeyType, Mode, Native, OwnedStr, Str, Value};
use crate::set::SetView;
use crate::state::{self, Role};

/// `XINFO` copies a stream's first and last entry. Past this size, an idle feed is not asked again.
const COSTLY_INFO_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Position {
    pub epoch: i64,
    /// The reader has seen the entries up to this one.
    pub id: StreamId,
}

/// Where a snapshot of `key` stands in `feed`, which must be the one that its rule names.
pub fn for_snapshot(ctx: &mut Context, key: &Str, feed: &Str) -> Result<Position> {
    let ruled =
        config::rule_for(ctx.db(), key.bytes()).and_then(|rule| rule.feed_name(key.bytes()));
    let ruled = ruled.filter(|name| name != key.bytes());
    if ruled.as_deref() != Some(feed.bytes()) {
        return Err(Error::WrongFeed(ruled.as_deref().map(Quoted::new)));
    }
    // A key of the wrong type must not leave a feed behind. And only a set that is tracked gets a
    // `reset` when it goes.
    let now = ctx.now();
    if let Some(mut set) = SetView::open(&mut Key::new(ctx, key, Mode::Read), now)? {
        reset::request_if_unknown(&mut set);
    }
    reset::write_if_owed(ctx, key);
    at_end(ctx, feed)
}

/// After the feed's last entry. A missing feed is created.
fn at_end(ctx: &mut Context, feed: &Str) -> Result<Position> {
    let key_type = Key::new(ctx, feed, Mode::Read).key_type();
    let id = match key_type {
        KeyType::Missing => create(ctx, feed)?,
        KeyType::Stream => StreamInfo::of(ctx, feed)?.last,
        _ => return Err(Error::WrongType),
    };
    Ok(state::with(|state| {
        let epoch = state.feeds.current_or_new(ctx.db(), feed.bytes());
        // A writable replica does not follow what becomes of the stream.
        if state.role == Role::Idle {
            state.feeds.end(ctx.db(), feed.bytes());
        }
        Position { epoch, id }
    }))
}

/// Whether the feed has every change since `position`.
pub fn is_intact(ctx: &mut Context, feed: &Str, position: Position) -> Result<bool> {
    if Key::new(ctx, feed, Mode::Read).key_type() != KeyType::Stream {
        return Ok(false);
    }
    let (db, name) = (ctx.db(), feed.bytes());
    let known =
        state::with(|state| state.feeds.current(db, name).map(|now| (now.number, now.idle_at)));
    match known {
        Some((epoch, idle_at)) if epoch == position.epoch && idle_at == Some(position.id) => {
            Ok(true)
        }
        Some((epoch, _)) if epoch == position.epoch => {
            let info = StreamInfo::of(ctx, feed)?;
            if info.is_costly {
                state::with(|state| {
                    state.feeds.current(db, name).map(|now| now.idle_at.replace(info.last))
                });
            }
            Ok(info.has_all_after(position.id))
        }
        _ => Ok(false),
    }
}

/// An empty stream, whose `max-deleted-entry-id` tells it from any earlier one of that name.
fn create(ctx: &mut Context, feed: &Str) -> Result<StreamId> {
    if !ctx.has_command(Native::XSETID) {
        return Err(Error::Refused("rename-command has taken XSETID away".into()));
    }
    let millis = ctx.now().unsigned_abs();
    let created = state::with(|state| {
        state.feeds.end(ctx.db(), feed.bytes());
        // Two feeds within one millisecond must still differ.
        let last = &mut state.last_feed_created;
        *last = StreamId {
            millis,
            sequence: if last.millis == millis { last.sequence + 1 } else { 0 },
        };
        *last
    });
    let [id, trim, zero, added, deleted] =
        [&created.to_string(), "MAXLEN", "0", "ENTRIESADDED", "MAXDELETEDID"].map(OwnedStr::new);
    ctx.write(Native::XADD, &[feed, &trim, &zero, &id, &zero, &zero])?;
    ctx.write(Native::XSETID, &[feed, &id, &added, &zero, &deleted, &id])?;
    Ok(created)
}

#[derive(Default)]
struct StreamInfo {
    length: i64,
    entries_added: i64,
    first: StreamId,
    last: StreamId,
    max_deleted: StreamId,
    is_costly: bool,
}

impl StreamInfo {
    fn of(ctx: &mut Context, stream: &Str) -> Result<Self> {
        let reply = ctx.read(Native::XINFO, &[&OwnedStr::new("STREAM"), stream])?;
        let mut info = Self { is_costly: reply.size() > COSTLY_INFO_BYTES, ..Self::default() };
        let id = |value: Value<'_>| value.bytes().and_then(StreamId::parse).ok_or(Error::WrongType);
        let mut elements = reply.value().elements();
        while let (Some(field), Some(value)) = (elements.next(), elements.next()) {
            match field.bytes().unwrap_or_default() {
                b"length" => info.length = value.integer(),
                b"entries-added" => info.entries_added = value.integer(),
                b"recorded-first-entry-id" => info.first = id(value)?,
                b"last-generated-id" => info.last = id(value)?,
                b"max-deleted-entry-id" => info.max_deleted = id(value)?,
                _ => {}
            }
        }
        Ok(info)
    }

    /// The server does not say how far it has trimmed, so when in doubt this is false.
    fn has_all_after(&self, id: StreamId) -> bool {
        let untrimmed = id == self.last
            || (self.length > 0 && self.first <= id)
            || self.entries_added == self.length;
        untrimmed && (self.max_deleted..=self.last).contains(&id)
    }
}
