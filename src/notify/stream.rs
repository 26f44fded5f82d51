//! `STREAM`: an entry for each member that has expired or been trimmed.

use super::target::{Location, MOVING, locate};
use crate::config;
use crate::plan::{Departure, Reason};
use crate::rules::Stream;
use crate::server::{Context, Native, OwnedStr, Shared, Str};
use crate::stats::{EVENTS_STREAMED, EVICTION_ERRORS};

/// `STREAM` and `PUBLISH` say nothing of a member that a client removed. Each comes with its index.
pub fn announced(departures: &[Departure]) -> impl Iterator<Item = (usize, &Departure)> {
    departures.iter().enumerate().filter(|(_, departure)| departure.reason != Reason::Removed)
}

pub struct StreamFailure {
    /// How many departures, or entries of a feed, were dealt with first.
    pub done: usize,
    /// Whether trying again later could succeed.
    pub retryable: bool,
    pub why: String,
}

/// Adds one entry for each departure, and stops at the first that fails.
pub fn write(
    ctx: &mut Context,
    key: &Str,
    stream: &Stream,
    departures: &[Departure],
) -> Result<(), StreamFailure> {
    let Some((first, _)) = announced(departures).next() else { return Ok(()) };
    let Some(name) = stream.name.expand(key.bytes(), &[]).map(OwnedStr::new) else {
        let why = "the stream's name needs a hash tag, and the key has none".into();
        return Err(StreamFailure { done: 0, retryable: false, why });
    };
    // Creating it in the middle of a slot migration could make a second copy.
    let may_create = !config::in_cluster()
        || !matches!(locate(ctx, key, Some(name.bytes().to_vec())), Location::Moving);
    let outcome = add_entries(ctx, key, &name, stream, departures, may_create);
    let wrote_any = outcome.as_ref().err().is_none_or(|failure| failure.done > first);
    if let Some(ttl) = stream.ttl.filter(|_| wrote_any)
        && let Err(error) =
            ctx.write(Native::PEXPIREAT, &[&name, &OwnedStr::integer(ctx.now() + ttl)])
    {
        EVICTION_ERRORS.add_and_warn(1, name.bytes(), format_args!("its TTL was not set: {error}"));
    }
    outcome
}

fn add_entries(
    ctx: &mut Context,
    key: &Str,
    name: &Str,
    stream: &Stream,
    departures: &[Departure],
    may_create: bool,
) -> Result<(), StreamFailure> {
    let maxlen = OwnedStr::integer(stream.maxlen);
    for (done, departure) in announced(departures) {
        let time = OwnedStr::integer(departure.deadline.counted_from(0));
        let reason = OwnedStr::new(departure.reason.name());
        let value = departure.value().map(|value| OwnedStr::new(value.bytes()));
        let mut args = xadd_start(name, &maxlen, may_create, key);
        args.extend([Shared::Member.get(), &departure.member, Shared::ExpiredAt.get(), &time]);
        args.extend([Shared::Reason.get(), &reason]);
        args.extend(value.iter().flat_map(|value| [Shared::Value.get(), value]));
        let why = match ctx.write(Native::XADD, &args) {
            Ok(id) if id.value().bytes().is_some() => {
                EVENTS_STREAMED.add(1);
                continue;
            }
            Ok(_) => MOVING.into(),
            Err(error) => error.to_string(),
        };
        return Err(StreamFailure { done, retryable: true, why });
    }
    Ok(())
}

/// The arguments of an `XADD`, up to its first field, which is the set's key.
pub fn xadd_start<'a>(
    stream: &'a Str,
    maxlen: &'a Str,
    may_create: bool,
    key: &'a Str,
) -> Vec<&'a Str> {
    let mut args = Vec::with_capacity(16);
    args.push(stream);
    args.extend((!may_create).then(|| Shared::NoMkStream.get()));
    args.extend([Shared::MaxLen.get(), Shared::About.get(), maxlen, Shared::NewId.get()]);
    args.extend([Shared::Key.get(), key]);
    args
}
