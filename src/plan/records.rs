//! Planning changes to the records of a member's value and holders.

use super::change::Change;
use crate::format::header::Features;
use crate::format::record::{Content, Record, RecordScores};
use crate::server::{Entry, OwnedStr, Str};
use crate::set::{Holders, SetView, holder_in};

/// Plans to store `value`, and says whether that is a change. A member that joins has none yet.
pub fn store_value(
    set: &mut SetView<'_, '_>,
    member: &Str,
    value: &Str,
    joins: bool,
    change: &mut Change<'_>,
) -> bool {
    let name = Record { member: member.bytes(), content: Content::Value(value.bytes()) }.name();
    let old = if joins { Vec::new() } else { set.value_records(member) };
    if matches!(&old[..], [only] if only.bytes() == name) {
        return false;
    }
    change.old_records.extend(old);
    add_record(set, Features::VALUES, RecordScores::of(member.bytes()).value, name, change);
    true
}

/// Plans to turn the member's holder `records` into those of `holders`. Stale ones go.
pub fn store_holders(
    set: &SetView<'_, '_>,
    member: &Str,
    records: &[OwnedStr],
    holders: Holders<'_>,
    change: &mut Change<'_>,
) {
    let mut unrecorded = holders.into_recorded();
    for record in records {
        match holder_in(record) {
            Some((name, time)) if unrecorded.get(name) == Some(&time) => {
                _ = unrecorded.remove(name)
            }
            _ => change.old_records.push(record.hold()),
        }
    }
    let member = member.bytes();
    for (name, time) in unrecorded {
        let name = Record { member, content: Content::Holder { name, time } }.name();
        add_record(set, Features::HOLDERS, RecordScores::of(member).holders, name, change);
    }
}

fn add_record(
    set: &SetView<'_, '_>,
    feature: Features,
    score: f64,
    name: Vec<u8>,
    change: &mut Change<'_>,
) {
    change.new_records.push(Entry { member: OwnedStr::new(name), score });
    if !set.features().contains(feature) {
        change.header = change.header.or(set.header()).map(|header| header.with(feature));
    }
}
