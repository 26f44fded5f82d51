//! The records of format 3: one that finds a call by its ID, and a tree of corrections.
//!
//! A call's name keeps the weight that it was recorded with, because the totals of all later calls
//! include it. A settlement stores the difference in a tree over the sequence numbers:
//!
//! ```text
//! level 1   node 0: [calls 0x00-0x0f] [calls 0x10-0x1f] ... [calls 0xf0-0xff]
//!                                             |
//! level 0                     node 1: [call 0x10] [call 0x11] ... [call 0x1f]
//! ```
//!
//! A window runs from some call to the newest, so its correction is that call's own and, at each
//! level, those of the later children of the node that the call is under.

use std::io::Write;

use super::call::Call;
use super::layout::Scores;
use super::record::{BAND, FIRST_SCORE, HASH_BITS, MARK, hash};

const BITS_PER_LEVEL: u32 = 4;
const WIDTH: usize = 1 << BITS_PER_LEVEL;
pub const LEVELS: u32 = u64::BITS / BITS_PER_LEVEL;
/// Nodes lie in the upper half of the band, where each level has this many bits of scores.
const INDEX_BITS: u32 = HASH_BITS - LEVELS.ilog2();

/// Every node's score is in here.
pub const NODES: Scores = (FIRST_SCORE + (1 << HASH_BITS)) as f64..=*BAND.end();

/// Other IDs can have the same one.
pub fn id_score(id: &[u8]) -> f64 {
    (FIRST_SCORE + hash(id)) as f64
}

pub fn id_record(call_name: &[u8]) -> Vec<u8> {
    [&[MARK, b'i'], call_name].concat()
}

/// The name of the call that an ID's record stands for.
pub fn call_in_id_record(record: &[u8]) -> Option<&[u8]> {
    let call_name = record.strip_prefix(&[MARK, b'i'])?;
    Call::parse_with_id(call_name)?.1.map(|_| call_name)
}

/// The lowest level at which two calls are under one node.
pub fn common_level(first: u64, second: u64) -> u32 {
    (first ^ second).checked_ilog2().unwrap_or(0) / BITS_PER_LEVEL
}

/// Which child of its node at `level` a call is under.
pub fn child_of(sequence: u64, level: u32) -> usize {
    (sequence >> (level * BITS_PER_LEVEL)) as usize % WIDTH
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId {
    level: u32,
    index: u64,
}

impl NodeId {
    pub fn above(sequence: u64, level: u32) -> Self {
        Self { level, index: sequence >> (level * BITS_PER_LEVEL) >> BITS_PER_LEVEL }
    }

    pub fn score(self) -> f64 {
        let place = (u64::from(self.level) << INDEX_BITS) + self.index % (1 << INDEX_BITS);
        (FIRST_SCORE + (1 << HASH_BITS) + place) as f64
    }

    /// Whether all the calls under it come before this one.
    pub fn ends_before(self, sequence: u64) -> bool {
        self.index < Self::above(sequence, self.level).index
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Node {
    pub id: NodeId,
    pub corrections: [i128; WIDTH],
}

impl Node {
    pub fn empty(id: NodeId) -> Self {
        Self { id, corrections: [0; WIDTH] }
    }

    /// `None` for a node that corrects nothing, and so is not stored.
    pub fn name(&self) -> Option<Vec<u8>> {
        let last = self.corrections.iter().rposition(|correction| *correction != 0)?;
        let mut name = Vec::with_capacity(128);
        name.extend([MARK, b'c']);
        // Writing to a vector cannot fail.
        _ = write!(name, "{:x}{:x}", self.id.level, self.id.index);
        for (child, correction) in self.corrections[..=last].iter().enumerate() {
            name.push(if child == 0 { b':' } else { b',' });
            if *correction != 0 {
                _ = write!(name, "{correction}");
            }
        }
        Some(name)
    }

    pub fn parse(name: &[u8]) -> Option<Self> {
        let [MARK, b'c', level, rest @ ..] = name else { return None };
        let (index, list) = str::from_utf8(rest).ok()?.split_once(':')?;
        let level = char::from(*level).to_digit(LEVELS)?;
        let mut node = Self::empty(NodeId { level, index: u64::from_str_radix(index, 16).ok()? });
        for (child, digits) in list.split(',').enumerate().filter(|(_, digits)| !digits.is_empty())
        {
            *node.corrections.get_mut(child)? = digits.parse().ok()?;
        }
        Some(node)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::format::record::BAND;
    use crate::seeded;

    #[test]
    fn names_are_as_the_manual_gives_them() {
        let mut node = Node::empty(NodeId::above(0x1a2, 0));
        assert_eq!(node.name(), None);
        (node.corrections[0], node.corrections[2]) = (7, -6000);
        assert_eq!(node.name().unwrap(), b"\x1ec01a:7,,-6000");
        assert_eq!(
            call_in_id_record(b"\x1ei0000000000000000:0:7:r"),
            Some(&b"0000000000000000:0:7:r"[..])
        );
        assert_eq!(call_in_id_record(b"\x1ei0000000000000000:0:7"), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_node_reads_back_and_lies_in_the_band_above_the_ids(
            sequence in any::<u64>(),
            level in 0..LEVELS,
            corrections in prop::array::uniform16(prop_oneof![Just(0), any::<i128>()]),
        ) {
            let node = Node { id: NodeId::above(sequence, level), corrections };
            if let Some(name) = node.name() {
                prop_assert_eq!(Node::parse(&name), Some(node));
            }
            prop_assert!(BAND.contains(&node.id.score()));
            prop_assert!(id_score(&sequence.to_be_bytes()) < node.id.score());
        }
    }
}
