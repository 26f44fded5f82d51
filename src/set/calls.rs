//! Finding the calls of a weighted set, and their records in format 3.

use super::view::SetView;
use crate::format::call::Call;
use crate::format::header::Features;
use crate::format::record::Record;
use crate::format::settlement::{self, LEVELS, Node, NodeId};
use crate::server::{OwnedStr, Walk};

/// A lookup passes over at most this many members that a native command has put among the calls.
const MAX_STRANGERS: usize = 100;

/// The first call on a walk, and its score.
pub fn first_call(walk: Walk<'_>) -> Option<(Call, f64)> {
    walk.take(MAX_STRANGERS)
        .find_map(|entry| Some((Call::parse(entry.member.bytes())?, entry.score)))
}

/// Whether it is named like a record of any format.
pub fn is_record_name(name: &[u8]) -> bool {
    Record::parse(name).is_some()
        || settlement::call_in_id_record(name).is_some()
        || Node::parse(name).is_some()
}

impl SetView<'_, '_> {
    pub fn has_settlements(&self) -> bool {
        self.features() == Features::SETTLEMENTS
    }

    /// Live or not.
    pub fn oldest_stored_call(&mut self) -> Option<Call> {
        Some(first_call(self.key.walk(self.layout.times()))?.0)
    }

    /// Live or not.
    pub fn newest_stored_call(&mut self) -> Option<(Call, f64)> {
        first_call(self.key.walk_back(self.layout.times()))
    }

    /// The live call with this ID, and the name of the record that says so.
    pub fn call_with_id(&mut self, id: &[u8]) -> Option<(Call, OwnedStr)> {
        if !self.has_settlements() {
            return None;
        }
        // Other IDs can share the score. So can an older call that had this one, which a step of the
        // clock can even revive.
        let score = settlement::id_score(id);
        let records: Vec<_> = self.key.walk(score..=score).collect();
        records.into_iter().rev().find_map(|record| {
            let name = settlement::call_in_id_record(record.member.bytes())?;
            let (call, _) = Call::parse_with_id(name).filter(|(_, own)| *own == Some(id))?;
            self.contains(&OwnedStr::new(name)).then_some((call, record.member))
        })
    }

    /// The node and its record's name, if it is stored.
    pub fn node(&mut self, id: NodeId) -> Option<(Node, OwnedStr)> {
        self.key.walk(id.score()..=id.score()).find_map(|record| {
            Some((Node::parse(record.member.bytes()).filter(|node| node.id == id)?, record.member))
        })
    }

    /// The names of all its nodes' records.
    pub fn all_nodes(&mut self) -> Vec<OwnedStr> {
        let names = self.key.walk(settlement::NODES).map(|record| record.member);
        names.filter(|name| Node::parse(name.bytes()).is_some()).collect()
    }

    /// The records that leave with this member: its ID's, and each node whose last call it is.
    pub(super) fn call_records(&mut self, member: &[u8]) -> Vec<OwnedStr> {
        let Some((call, id)) = Call::parse_with_id(member) else { return Vec::new() };
        let mut records = Vec::from_iter(id.map(|_| OwnedStr::new(settlement::id_record(member))));
        let nodes = (0..LEVELS).map(|level| NodeId::above(call.sequence, level));
        for node in nodes.take_while(|node| node.ends_before(call.sequence.saturating_add(1))) {
            records.extend(self.node(node).map(|(_, name)| name));
        }
        records
    }
}
