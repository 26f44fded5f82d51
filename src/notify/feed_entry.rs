//! A feed's entries, and adding them to its stream.

use super::stream::{StreamFailure, xadd_start};
use super::target::{Location, MOVING, locate};
use crate::format::time::Millis;
use crate::plan::{Departure, Reason, Write};
use crate::rules::{Feed, Rule};
use crate::server::{Context, Native, OwnedStr, Shared, Str};
use crate::state;
use crate::stats::FEED_ENTRIES;

pub struct FeedEntry<'a> {
    pub(super) event: &'static str,
    pub(super) at: Millis,
    /// Whether the member expired by the passing of time.
    pub(super) lapsed: bool,
    pub(super) member: Option<&'a Str>,
    pub(super) value: Option<OwnedStr>,
}

impl<'a> FeedEntry<'a> {
    pub fn left(departure: &'a Departure, now: Millis) -> Self {
        Self {
            event: departure.reason.name(),
            at: if departure.reason == Reason::Expired { departure.deadline.or_max() } else { now },
            lapsed: !departure.was_live,
            member: Some(&departure.member),
            value: departure.value().map(|value| OwnedStr::new(value.bytes())),
        }
    }

    pub fn written(write: &Write<'a>, joined: bool, now: Millis) -> Self {
        let event = if joined { "joined" } else { "updated" };
        let value = write.new_value.map(Str::hold);
        Self { event, at: now, lapsed: false, member: Some(write.member), value }
    }

    pub fn reset(now: Millis) -> Self {
        Self { event: "reset", at: now, lapsed: false, member: None, value: None }
    }
}

pub(super) fn append<'a>(
    ctx: &mut Context,
    key: &Str,
    rule: &Rule,
    entries: impl Iterator<Item = FeedEntry<'a>>,
) -> Result<(), StreamFailure> {
    let Some(Feed { maxlen, .. }) = rule.notify.feed else { return Ok(()) };
    let failure = |done, retryable, why: &str| StreamFailure { done, retryable, why: why.into() };
    let name = match locate(ctx, key, rule.feed_name(key.bytes())) {
        Location::Here(name, _) => name,
        Location::Missing => return Ok(()),
        Location::Moving => return Err(failure(0, true, MOVING)),
        Location::Unusable(why) => return Err(failure(0, false, why)),
    };
    state::with(|state| state.feeds.written(ctx.db(), name.bytes()));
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
