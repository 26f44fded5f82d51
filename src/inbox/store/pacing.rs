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
pub const CHEAP: Micros = 1000;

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

    /// The next watch whose turn it is, and what it has paid. `cost` is `None` for one that is no
    /// longer owed a snapshot.
    pub fn pop(
        &mut self,
        now: Micros,
        cost: impl Fn(KeyId, InboxId) -> Option<Micros>,
    ) -> Option<(KeyId, InboxId, Option<Micros>)> {
        self.lanes.iter_mut().filter(|lane| lane.paid_at <= now + BURST).find_map(|lane| {
            let (key, inbox) = lane.owed.pop_front()?;
            let paid = cost(key, inbox);
            lane.paid_at = lane.paid_at.max(now) + paid.unwrap_or(0) * SHARE;
            if lane.owed.is_empty() {
                lane.owed = VecDeque::new();
            }
            Some((key, inbox, paid))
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

    /// Key 0 is cheap, and inbox 9 has gone.
    fn pop(pacing: &mut Pacing, now: Micros) -> Option<InboxId> {
        let cost = |key, inbox| (inbox != 9).then_some(if key == 0 { 10 } else { SECOND });
        pacing.pop(now, cost).map(|(_, inbox, _)| inbox)
    }

    #[test]
    fn dear_snapshots_keep_to_their_share_and_hold_up_no_cheap_one() {
        let pacing = &mut Pacing::default();
        [9, 0, 1, 2].into_iter().for_each(|inbox| pacing.push(1, inbox, SECOND));
        assert_eq!([0, 0, 0].map(|now| pop(pacing, now)), [Some(9), Some(0), None]);
        pacing.push(0, 7, 10);
        assert_eq!(pop(pacing, 1), Some(7));
        let turn = SHARE * SECOND - BURST;
        assert_eq!(pacing.next_turn(), Some(turn));
        assert_eq!([turn - 1, turn].map(|now| pop(pacing, now)), [None, Some(1)]);
    }
}
