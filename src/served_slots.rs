//! The slots that this node of a cluster serves, from `CLUSTER NODES`. No server calls.

use std::ops::RangeInclusive;

use crate::args::number::parse;
use crate::rules::slot::key_slot;

/// There are none while the cluster is down.
#[derive(Default, PartialEq)]
pub struct ServedSlots {
    owned: Vec<RangeInclusive<u16>>,
    migrating: Vec<u16>,
}

impl ServedSlots {
    pub fn parse(nodes: &str) -> Self {
        /// The id, address, flags, primary, ping, pong, epoch and link come before the slots.
        const FIELDS: usize = 8;
        let is_mine =
            |line: &&str| line.split(' ').nth(2).is_some_and(|flags| flags.contains("myself"));
        let (mut slots, slot) = (Self::default(), |digits: &str| parse::<u16>(digits.as_bytes()));
        for word in nodes.lines().find(is_mine).unwrap_or_default().split(' ').skip(FIELDS) {
            if let Some((leaving, _)) = word.split_once("->-") {
                slots.migrating.extend(slot(leaving.trim_start_matches('[')));
            } else {
                let (first, last) = word.split_once('-').unwrap_or((word, word));
                slots.owned.extend(slot(first).zip(slot(last)).map(|(first, last)| first..=last));
            }
        }
        slots
    }

    pub fn owns(&self, key: &[u8]) -> bool {
        let slot = key_slot(key);
        let after = self.owned.partition_point(|range| *range.end() < slot);
        self.owned.get(after).is_some_and(|range| range.contains(&slot))
    }

    /// In such a slot, this node serves only the keys that it still has.
    pub fn is_migrating(&self, key: &[u8]) -> bool {
        !self.migrating.is_empty() && self.migrating.binary_search(&key_slot(key)).is_ok()
    }

    /// Whether this node serves the key, whether or not that exists.
    pub fn is_settled(&self, key: &[u8]) -> bool {
        self.owns(key) && !self.is_migrating(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_nodes_own_slots_count() {
        let slots = ServedSlots::parse(
            "b 127.0.0.1:2@12,myself master - 0 0 2 connected 5000-9000\n\
             a 127.0.0.1:1@11 myself,master - 0 0 1 connected 0-4999 12182 [5061-<-b] [12182->-b]\n",
        );
        assert!(
            slots
                == ServedSlots { owned: vec![0..=4999, 12_182..=12_182], migrating: vec![12_182] }
        );
        // Their slots are 3300, 5061 and 12182.
        let keys = [&b"b"[..], b"bar", b"foo"];
        assert_eq!(keys.map(|key| slots.owns(key)), [true, false, true]);
        assert_eq!(keys.map(|key| slots.is_settled(key)), [true, false, false]);
    }
}
