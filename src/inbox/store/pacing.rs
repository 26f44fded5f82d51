//! Snapshots that nobody asked for take turns, and get a bounded share of the main thread. A large
//! set under native writes would otherwise be read again and again, once for each of its watchers.

use std::collections::VecDeque;

use crate::clock::Micros;
use crate::tables::KeyId;
use crate::waiting::lines::InboxId;

/// Each lane gets one part in this many of the time.
const SHARE: Micros = 8;
/// How far ahead of its share a lane may get.
const BURST: Micros = 200_000;
/// Dearer snapshots than this have a lane of their own, so that they do not hold up the rest.
const CHEAP: Micros = 1000;

#[derive(Default)]
pub struct Pacing {
    lanes: [Lane; 2],
}

#[derive(Default)]
struct Lane {
    owed: VecDeque<(KeyId, InboxId)>,
    /// When the snapshots so far will have been paid for.
    paid_at: Micros,
}

impl Pacing {
    /// `cost` is that of the key's last snapshot.
    pub fn push(&mut self, key: KeyId, inbox: InboxId, cost: Micros) {
        self.lanes[usize::from(cost > CHEAP)].owed.push_back((key, inbox));
    }

    /// The next watch that may have its snapshot.
    pub fn pop(&mut self, now: Micros, cost: impl Fn(KeyId) -> Micros) -> Option<(KeyId, InboxId)> {
        self.lanes.iter_mut().filter(|lane| lane.paid_at <= now + BURST).find_map(|lane| {
            let (key, inbox) = lane.owed.pop_front()?;
            lane.paid_at = lane.paid_at.max(now) + cost(key) * SHARE;
            if lane.owed.is_empty() {
                lane.owed = VecDeque::new();
            }
            Some((key, inbox))
        })
    }

    pub fn next_turn(&self) -> Option<Micros> {
        let waiting = self.lanes.iter().filter(|lane| !lane.owed.is_empty());
        waiting.map(|lane| lane.paid_at - BURST).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::SECOND;

    #[test]
    fn dear_snapshots_keep_to_their_share_and_hold_up_no_cheap_one() {
        let (mut pacing, cost) = (Pacing::default(), |key| if key == 0 { 10 } else { SECOND });
        (0..3).for_each(|inbox| pacing.push(1, inbox, cost(1)));
        assert_eq!([pacing.pop(0, cost), pacing.pop(0, cost)], [Some((1, 0)), None]);
        pacing.push(0, 7, cost(0));
        assert_eq!(pacing.pop(1, cost), Some((0, 7)));
        let turn = SHARE * SECOND - BURST;
        assert_eq!(pacing.next_turn(), Some(turn));
        assert_eq!([pacing.pop(turn - 1, cost), pacing.pop(turn, cost)], [None, Some((1, 1))]);
    }
}
