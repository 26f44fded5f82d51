//! Telling the world who left: stream entries and Pub/Sub messages.

use crate::model::rules::Stream;
use crate::model::time::{Deadline, Millis};
use crate::server::{Context, Native, OwnedStr, Str};
use crate::stats::{EVENTS_LOST, EVENTS_PUBLISHED, EVENTS_STREAMED, EVICTION_ERRORS};

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Expired,
    Trimmed,
}

pub struct Departure {
    pub member: OwnedStr,
    pub deadline: Deadline,
    pub reason: Reason,
}

impl Departure {
    pub fn was_due_by(&self, time: Millis) -> bool {
        self.deadline <= Deadline::At(time)
    }
}

pub struct StreamFailure {
    /// How many departures were written first.
    pub streamed: usize,
    /// Whether trying again later could succeed.
    pub may_pass: bool,
    pub why: String,
}

/// Adds one entry for each departure, and stops at the first that fails.
pub fn stream(
    ctx: &mut Context,
    key: &Str,
    stream: &Stream,
    departures: &[Departure],
    may_create: bool,
) -> Result<(), StreamFailure> {
    let Some(name) = stream.name.for_key(key.bytes()).map(OwnedStr::new) else {
        let why = "the stream's name needs a hash tag, and the key has none".into();
        return Err(StreamFailure { streamed: 0, may_pass: false, why });
    };
    let outcome = add_entries(ctx, key, &name, stream, departures, may_create);
    let streamed = outcome.as_ref().map_or_else(|failure| failure.streamed, |()| departures.len());
    if let Some(ttl) = stream.ttl.filter(|_| streamed > 0)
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
    let [no_create, trim, about, new_id] = ["NOMKSTREAM", "MAXLEN", "~", "*"].map(OwnedStr::new);
    let [key_field, member_field, time_field, reason_field] =
        ["key", "member", "expired_at", "reason"].map(OwnedStr::new);
    let [expired, trimmed] = ["expired", "trimmed"].map(OwnedStr::new);
    let mut start: Vec<&Str> =
        vec![name, &no_create, &trim, &about, &maxlen, &new_id, &key_field, key];
    if may_create {
        start.remove(1);
    }
    for (streamed, departure) in departures.iter().enumerate() {
        let time = OwnedStr::integer(departure.deadline.counted_from(0));
        let reason = if departure.reason == Reason::Expired { &expired } else { &trimmed };
        let end: [&Str; 6] =
            [&member_field, &departure.member, &time_field, &time, &reason_field, reason];
        let why = match ctx.write(Native::XADD, &[&start[..], &end].concat()) {
            Ok(id) if id.value().bytes().is_some() => {
                EVENTS_STREAMED.add(1);
                continue;
            }
            Ok(_) => "the stream does not exist, and in a cluster only the timer creates it".into(),
            Err(error) => error.to_string(),
        };
        return Err(StreamFailure { streamed, may_pass: true, why });
    }
    Ok(())
}

/// Goes through `PUBLISH`, because the module API's own function does not reach replicas.
pub fn publish(ctx: &mut Context, key: &Str, departures: &[Departure]) {
    let channel =
        OwnedStr::new([format!("__expset@{}__:", ctx.db()).as_bytes(), key.bytes()].concat());
    for departure in departures {
        match ctx.write(Native::PUBLISH, &[&channel, &departure.member]) {
            Ok(_) => EVENTS_PUBLISHED.add(1),
            Err(error) => EVENTS_LOST.add_and_warn(
                1,
                key.bytes(),
                format_args!("a member left unpublished: {error}"),
            ),
        }
    }
}
