//! A weighted log: each member is one [`Call`]. What a window holds is the difference between two
//! running totals, and the corrections that [`crate::format::settlement`] describes.

use std::collections::BTreeMap;

use crate::error::Result;
use crate::format::call::Call;
use crate::format::header::{Features, Header};
use crate::format::settlement::{self, Node, NodeId, child_of, common_level};
use crate::format::time::Deadline;
use crate::plan::{Change, Write};
use crate::server::{Entry, OwnedStr};
use crate::set::{SetView, first_call};
use crate::write::SetWriter;

/// The live calls of a view.
pub struct Window<'w, 'k, 'c> {
    set: &'w mut SetView<'k, 'c>,
    /// Each with its score.
    first: (Call, f64),
    last: (Call, f64),
    /// A search asks for the same few nodes again and again.
    nodes: BTreeMap<NodeId, Option<Node>>,
}

impl<'w, 'k, 'c> Window<'w, 'k, 'c> {
    /// `None` if no call is live.
    pub fn of(set: &'w mut SetView<'k, 'c>) -> Option<Self> {
        let pending = set.pending_scores();
        let first = first_call(set.key().walk(pending))?;
        let last = set.newest_stored_call()?;
        Some(Self { set, first, last, nodes: BTreeMap::new() })
    }

    pub fn weight(&mut self) -> u128 {
        self.weight_from(self.first.0.sequence, self.first.0.total_before)
    }

    fn weight_after(&mut self, call: Call) -> u128 {
        self.weight_from(call.sequence.saturating_add(1), call.total_after())
    }

    /// Of the call with this sequence number and total, and all later ones, as settled. The
    /// arithmetic saturates only for the sake of entries that a native command has made up.
    fn weight_from(&mut self, sequence: u64, total_before: u128) -> u128 {
        let last = self.last.0;
        let recorded = last.total_after().saturating_sub(total_before);
        if !self.set.has_settlements() || sequence > last.sequence {
            return recorded;
        }
        let mut correction = 0_i128;
        for level in 0..=common_level(sequence, last.sequence) {
            let id = NodeId::above(sequence, level);
            let node = self.nodes.entry(id).or_insert_with(|| Some(self.set.node(id)?.0));
            // Above level 0, the child that the call is under has been counted by the level below.
            let from = child_of(sequence, level) + usize::from(level > 0);
            let later = node.iter().flat_map(|node| &node.corrections[from..]);
            correction = later.fold(correction, |sum, one| sum.saturating_add(*one));
        }
        recorded.saturating_add_signed(correction)
    }

    /// When at most `tolerated` of the weight will be left. It is a binary search by time, because
    /// the module API can seek a score but not a rank.
    pub fn time_to_fall_to(&mut self, tolerated: u128) -> Deadline {
        let ((first, mut low), (_, mut high)) = (self.first, self.last);
        if self.weight_after(first) <= tolerated {
            high = low;
        }
        // The answer is from `low` to `high`, and `high` is always a call's score.
        while low < high {
            let middle = low.midpoint(high).min(high.next_down());
            match first_call(self.set.key().walk_back(low..=middle)) {
                Some((call, score)) if self.weight_after(call) <= tolerated => high = score,
                _ => {
                    let next = first_call(self.set.key().walk(middle.next_up()..=high));
                    low = next.map_or(high, |(_, score)| score);
                }
            }
        }
        self.set.layout().deadline(high)
    }
}

/// Returns the call's stored time. The first ID turns the set into format 3.
pub fn record(set: &mut SetWriter<'_>, weight: u64, id: Option<&[u8]>) -> Result<Deadline> {
    set.start_afresh_if_dead()?;
    let mut view = set.view();
    let (layout, last) = (view.layout(), view.newest_stored_call());
    let name = OwnedStr::new(Call::after(last.map(|(call, _)| call), weight).name(id));
    // The totals must rise with the scores, also when the clock has stepped back.
    let now = layout.unit.score(view.now());
    let write = [Write::new(&name, last.map_or(now, |(_, score)| score.max(now)))];
    let mut change = Change { writes: (&write).into(), ..Change::default() };
    // The numbering starts again, and the new calls must not inherit the old ones' corrections.
    if last.is_none() && view.has_settlements() {
        change.old_records = view.all_nodes();
    }
    if let Some(id) = id {
        let member = OwnedStr::new(settlement::id_record(name.bytes()));
        change.new_records.push(Entry { member, score: settlement::id_score(id) });
        change.header =
            (!view.has_settlements()).then(|| Header::new(layout.window, Features::SETTLEMENTS));
    }
    set.make(&mut change).map(|_| layout.time(write[0].score))
}

/// False if there is no such call.
pub fn settle(set: &mut SetWriter<'_>, id: &[u8], weight: u64) -> Result<bool> {
    let (mut view, mut change) = (set.view(), Change::default());
    let Some((call, id_record)) = view.call_with_id(id) else { return Ok(false) };
    // No window starts before the oldest call, so none reads this one's child at a higher level.
    let oldest = view.oldest_stored_call().unwrap_or(call);
    let mut difference = None;
    for level in 0..=common_level(oldest.sequence, call.sequence) {
        let id = NodeId::above(call.sequence, level);
        let (node, old_name) = view.node(id).unzip();
        let mut node = node.unwrap_or(Node::empty(id));
        let correction = &mut node.corrections[child_of(call.sequence, level)];
        let settled = i128::from(weight) - i128::from(call.weight);
        match *difference.get_or_insert(settled.saturating_sub(*correction)) {
            0 => break,
            difference => *correction = correction.saturating_add(difference),
        }
        change.old_records.extend(old_name);
        let record = |name| Entry { member: OwnedStr::new(name), score: id.score() };
        change.new_records.extend(node.name().map(record));
    }
    if weight == 0 {
        change.old_records.push(id_record);
    }
    set.make(&mut change).map(|_| true)
}
