//! `PUBLISH`: a message for each member that has expired or been trimmed.

use super::stream::announced;
use crate::plan::Departure;
use crate::server::{Context, Native, OwnedStr, Str};
use crate::stats::{EVENTS_LOST, EVENTS_PUBLISHED};

/// Goes through `PUBLISH`, because the module API's own function does not reach replicas.
pub fn send(ctx: &mut Context, key: &Str, departures: &[Departure]) {
    if departures.is_empty() {
        return;
    }
    let channel =
        OwnedStr::new([format!("__expset@{}__:", ctx.db()).as_bytes(), key.bytes()].concat());
    for (_, departure) in announced(departures) {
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
