//! `FEED`: a stream with one entry for every change of membership or value.
//!
//! A reader's view is a snapshot and the entries after it, so no entry may go missing unnoticed:
//!
//! - While the stream does not exist, nobody is reading, and nothing is written.
//! - A new stream carries the time of its creation, so that it is not taken for the one before.
//! - An entry that cannot be written is followed by a `reset`: see [`super::feed_reset`].

use super::announce::{StreamFailure, xadd_start};
use super::change::{Departure, Reason, Write};
use super::feed_reset;
use super::related::{Location, MOVING, locate};
use crate::error::{Error, Result};
use crate::format::time::Millis;
use crate::rules::{Feed, Rule};
use crate::server::{Context, Global, Key, KeyType, Mode, Native, OwnedStr, Shared, Str, Value};
use crate::stats::{EVENTS_LOST, FEED_ENTRIES};

pub struct FeedEntry<'a> {
    event: &'static str,
    at: Millis,
    member: Option<&'a Str>,
    value: Option<OwnedStr>,
}

impl<'a> FeedEntry<'a> {
    pub fn left(departure: &'a Departure, now: Millis) -> Self {
        Self {
            event: departure.reason.name(),
            at: if departure.reason == Reason::Expired { departure.deadline.or_max() } else { now },
            member: Some(&departure.member),
            value: departure.value().map(|value| OwnedStr::new(value.bytes())),
        }
    }

    pub fn written(write: &Write<'a>, joined: bool, now: Millis) -> Self {
        let event = if joined { "joined" } else { "updated" };
        Self { event, at: now, member: Some(write.member), value: write.new_value.map(Str::hold) }
    }

    pub fn reset(now: Millis) -> Self {
        Self { event: "reset", at: now, member: None, value: None }
    }
}

/// Adds the entries, after any `reset` that the key is owed. What is lost earns it one.
pub fn write<'a>(
    ctx: &mut Context,
    key: &Str,
    rule: &Rule,
    entries: impl Iterator<Item = FeedEntry<'a>> + Clone,
) {
    feed_reset::write_if_owed(ctx, key);
    let Err(failure) = try_write(ctx, key, rule, entries.clone()) else { return };
    let what = format_args!("changes are missing from its feed: {}", failure.why);
    EVENTS_LOST.add_and_warn(entries.count() - failure.done, key.bytes(), what);
    if failure.retryable {
        feed_reset::request(ctx, key.bytes(), feed_reset::Cause::Changed);
    }
}

pub(super) fn try_write<'a>(
    ctx: &mut Context,
    key: &Str,
    rule: &Rule,
    entries: impl Iterator<Item = FeedEntry<'a>>,
) -> std::result::Result<(), StreamFailure> {
    let Some(Feed { maxlen, .. }) = rule.notify.feed else { return Ok(()) };
    let failure = |done, retryable, why: &str| StreamFailure { done, retryable, why: why.into() };
    let name = match locate(ctx, key, rule.feed_name(key.bytes())) {
        Location::Here(name, _) => name,
        Location::Missing => return Ok(()),
        Location::Moving => return Err(failure(0, true, MOVING)),
        Location::Unusable(why) => return Err(failure(0, false, why)),
    };
    let maxlen = OwnedStr::integer(maxlen);
    for (written, entry) in entries.enumerate() {
        let (event, at) = (OwnedStr::new(entry.event), OwnedStr::integer(entry.at));
        let mut args = xadd_start(&name, &maxlen, false, key);
        args.extend([Shared::Event.get(), &event, Shared::At.get(), &at]);
        args.extend(entry.member.into_iter().flat_map(|member| [Shared::Member.get(), member]));
        args.extend(entry.value.iter().flat_map(|value| [Shared::Value.get(), value]));
        ctx.write(Native::XADD, &args)
            .map_err(|error| failure(written, true, &error.to_string()))?;
        FEED_ENTRIES.add(1);
    }
    Ok(())
}

/// The id after which the feed's next entry will come. A missing feed is created.
pub fn position(ctx: &mut Context, feed: &Str) -> Result<OwnedStr> {
    let key_type = Key::new(ctx, feed, Mode::Read).key_type();
    match key_type {
        KeyType::Missing => create(ctx, feed),
        KeyType::Stream => {
            let info = ctx.read(Native::XINFO, &[&OwnedStr::new("STREAM"), feed])?;
            let mut fields = info.value().elements().map(Value::bytes);
            fields.find(|field| *field == Some(b"last-generated-id"));
            Ok(OwnedStr::new(fields.next().flatten().ok_or(Error::WrongType)?))
        }
        _ => Err(Error::WrongType),
    }
}

/// The id of the latest feed to be created. Two within one millisecond must still differ.
static LAST_CREATED: Global<(Millis, u64)> = Global::new((0, 0));

/// An empty stream, whose `max-deleted-entry-id` tells it from any earlier one of that name.
fn create(ctx: &mut Context, feed: &Str) -> Result<OwnedStr> {
    if !ctx.has_command(Native::XSETID) {
        return Err(Error::Refused("rename-command has taken XSETID away".into()));
    }
    let now = ctx.now();
    let id = LAST_CREATED.with(|(time, sequence)| {
        (*time, *sequence) = (now, if *time == now { *sequence + 1 } else { 0 });
        OwnedStr::new(format!("{time}-{sequence}"))
    });
    let [trim, zero, added, deleted] =
        ["MAXLEN", "0", "ENTRIESADDED", "MAXDELETEDID"].map(OwnedStr::new);
    ctx.write(Native::XADD, &[feed, &trim, &zero, &id, &zero, &zero])?;
    ctx.write(Native::XSETID, &[feed, &id, &added, &zero, &deleted, &id])?;
    Ok(id)
}
