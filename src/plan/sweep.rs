//! Finding the records whose members a native command has removed.

use super::change::{BatchSize, Change};
use crate::format::record::{BAND, Record};
use crate::format::settlement::{self, Node};
use crate::server::{Entry, OwnedStr};
use crate::set::SetView;

/// Plans to remove the orphans among the next few records, from the score `from` on. Returns where
/// to go on, or `None` at the end.
pub fn batch(set: &mut SetView<'_, '_>, from: f64, change: &mut Change<'_>) -> Option<f64> {
    if !set.has_records() {
        return None;
    }
    let (mut size, mut records, mut next) = (BatchSize::default(), Vec::<Entry>::new(), None);
    for record in set.key().walk(from..=*BAND.end()) {
        // The next batch starts at a score, so records that share one stay together.
        if size.is_full() && records.last().is_some_and(|last| last.score < record.score) {
            next = Some(record.score);
            break;
        }
        size.add(&record.member);
        records.push(record);
    }
    let names = records.into_iter().map(|record| record.member);
    change.old_records = names.filter(|name| is_orphan(set, name.bytes())).collect();
    next
}

/// An entry that is not named like one of this set's records is none.
fn is_orphan(set: &mut SetView<'_, '_>, name: &[u8]) -> bool {
    let owner = match set.has_settlements() {
        true => settlement::call_in_id_record(name),
        false => Record::parse(name).map(|record| record.member),
    };
    if let Some(owner) = owner {
        return set.stored_score(&OwnedStr::new(owner)).is_none();
    }
    let node = Node::parse(name).filter(|_| set.has_settlements());
    node.zip(set.oldest_stored_call())
        .is_some_and(|(node, oldest)| node.id.ends_before(oldest.sequence))
}
