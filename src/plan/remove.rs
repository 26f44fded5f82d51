//! Removing live members and holders at a client's wish.

use super::change::{Change, Departure, Reason, Write};
use super::records::store_holders;
use crate::server::{Entry, OwnedStr, Str};
use crate::set::{Holders, SetView};

/// `None` if the member is not stored. One that has expired leaves as such.
pub fn member(set: &mut SetView<'_, '_>, member: &Str) -> Option<Departure> {
    let score = set.stored_score(member)?;
    let reason = if set.is_live(score) { Reason::Removed } else { Reason::Expired };
    Some(Departure::of(set, Entry { member: member.hold(), score }, reason))
}

/// Also says how many live holders remain. `None` if this one is not live.
pub fn holder<'a>(
    set: &mut SetView<'_, '_>,
    member: &'a Str,
    holder: &[u8],
) -> Option<(Change<'a>, usize)> {
    let score = set.live_score(member)?;
    let records = set.holder_records(member);
    let mut holders = set.holders(score, &records);
    if !holders.remove(holder) {
        return None;
    }
    let (remaining, mut change) = (holders.len(), Change::default());
    after_holder_left(
        set,
        Write::new(member, score),
        Reason::Removed,
        &records,
        holders,
        &mut change,
    );
    Some((change, remaining))
}

/// Plans for the `holders` that remain. If there are none, the member leaves, with the score in `last`.
pub(super) fn after_holder_left<'a>(
    set: &mut SetView<'_, '_>,
    last: Write<'a>,
    reason: Reason,
    records: &[OwnedStr],
    holders: Holders<'_>,
    change: &mut Change<'a>,
) {
    let member = last.member;
    let Some(latest) = holders.latest() else {
        let entry = Entry { member: member.hold(), score: last.score };
        let departure = Departure { was_live: true, ..Departure::of(set, entry, reason) };
        return change.departures.push(departure);
    };
    change.writes.to_mut().push(Write::new(member, set.layout().score(latest)));
    store_holders(set, member, records, holders, change);
}
