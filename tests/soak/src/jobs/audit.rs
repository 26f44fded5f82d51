//! Compares what one server shows and stores for a set with the model.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use harness::{Reply, Server, unix_ms, view_of};

use super::lasting;
use crate::keys::link_of;
use crate::model::Model;
use crate::span::Span;
use crate::tally::{LEFTOVERS, WRONG_LIMITS, WRONG_LINKS};

/// A field of each linked hash that is never a member, so it must stay.
pub const UNLINKED_FIELD: &str = "unlinked";

pub fn check_set(server: &Server, model: &Model) {
    let key = &model.key;
    let (listing, now) = Span::of(|| server.ok(&format!("EXPSET.MEMBERS {key} WITHVALUES")));
    let shown = view_of(&listing);
    model.check_listing(&shown, now);
    let commands = shown.keys().map(|member| format!("EXPSET.HOLDERS {key} {member}"));
    let (holders, now) = Span::of(|| server.pipeline(commands));
    for (member, holders) in shown.keys().zip(holders) {
        model.check_holders(member, &holders.texts(), now);
    }

    let now = Span::exactly(unix_ms());
    let overdue = lasting(|| {
        let stored = stored_members(key, &server.ok(&format!("ZRANGE {key} 0 -1")));
        stored.into_iter().find(|member| !model.deadline(member).maybe_after(now))
    });
    if let Some(member) = overdue {
        LEFTOVERS.found(format!("{key} {member} is not evicted on port {}", server.port()));
    }
}

pub fn check_sum(server: &Server, key: &str, used: impl Fn(Span) -> RangeInclusive<i64>) {
    let (sum, now) = Span::of(|| server.ok(&format!("EXPSET.SUM {key}")).int());
    if !used(now).contains(&sum) {
        WRONG_LIMITS.found(format!("SUM {key} is {sum}, not in {:?}", used(now)));
    }
}

pub fn check_link(server: &Server, key: &str) {
    let script =
        ["MULTI", &format!("ZRANGE {key} 0 -1"), &format!("HKEYS {}", link_of(key)), "EXEC"];
    // Not a pipeline: with IO threads, Valkey 9.1.0 can lose replies from one that has `HKEYS`.
    let [.., replies] = script.map(|line| server.ok(line));
    let replies = replies.items();
    let mut expected = stored_members(key, &replies[0]);
    let fields = BTreeSet::from_iter(replies[1].texts());
    if !(expected.is_empty() && fields.is_empty()) {
        expected.insert(UNLINKED_FIELD.into());
    }
    if fields != expected {
        WRONG_LINKS
            .found(format!("{key}: {:?}", Vec::from_iter(fields.symmetric_difference(&expected))));
    }
}

/// The members in a native listing. It counts each record whose member is not there.
pub fn stored_members(key: &str, listing: &Reply) -> BTreeSet<String> {
    let names = listing.texts().into_iter().filter(|name| name != "__expset__");
    let (records, members): (BTreeSet<_>, _) = names.partition(|name| name.starts_with('\x1e'));
    for record in records {
        let (length, rest) = record[2..].split_once(':').unwrap();
        if !members.contains(&rest[..length.parse().unwrap()]) {
            LEFTOVERS.found(format!("{key} has the record {record:?} without its member"));
        }
    }
    members
}
