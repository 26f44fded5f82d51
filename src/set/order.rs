//! The live members in `MEMBERS` order: due soonest first, then the persistent ones from the
//! highest score down, with ties by bytes throughout.
//!
//! The server keeps them in another order:
//!
//! ```text
//! rank 0 | below the times (and the header) | expired | pending | above the times |
//! ```
//!
//! A *position* counts live members in our order. It maps to a rank in O(log n), so a page costs
//! the same at any offset, and however many members have expired.

use std::ops::Range;

use super::ExpiringSet;
use super::sorted_set::Ranks;
use crate::error::Result;
use crate::server::{Entry, Reply, header_name};

pub type Positions = Range<usize>;

/// Past this, walking the set is cheaper than passing on a reply that the server has buffered.
const LONG_LIST: usize = 10_000;

/// Where the live members are, until the set next changes.
pub struct Order {
    pending: Ranks,
    above: Ranks,
    /// This includes the header.
    below: Ranks,
    len: usize,
}

impl Order {
    pub fn len(&self) -> usize {
        self.len
    }
}

impl ExpiringSet<'_> {
    pub fn order(&mut self) -> Result<Order> {
        let below = self.key.count(self.layout.below_times())?;
        let expired = self.expired_count()?;
        let end = self.key.len();
        let above = end - self.key.count(self.layout.above_times())?..end;
        Ok(Order {
            pending: below + expired..above.start,
            above,
            below: 0..below,
            len: self.stored_count() - expired,
        })
    }

    pub fn first_live(&mut self, count: usize) -> Result<Vec<Entry>> {
        let pending: Vec<_> = self.key.walk(self.layout.pending(self.now)).take(count).collect();
        if pending.len() == count || !self.has_persistent() {
            return Ok(pending);
        }
        let order = self.order()?;
        self.page(&order, 0..count)
    }

    /// Positions past the end are left out.
    pub fn page(&mut self, order: &Order, positions: Positions) -> Result<Vec<Entry>> {
        // The positions that fall in a zone, counted from the zone's start.
        let inside = |start: usize, end: usize| {
            positions.start.clamp(start, end) - start..positions.end.clamp(start, end) - start
        };
        let (above_start, below_start) =
            (order.pending.len(), order.pending.len() + order.above.len());
        let mut page = self.key.entries(shifted(inside(0, above_start), order.pending.start))?;
        page.extend(self.descending(&order.above, inside(above_start, below_start))?);
        page.extend(self.descending_past_header(&order.below, inside(below_start, order.len))?);
        Ok(page)
    }

    /// The names on a page, as a reply. Usually they lie at consecutive ranks, and the server's
    /// own reply is passed on.
    pub fn page_reply(
        &mut self,
        order: &Order,
        positions: Positions,
        reversed: bool,
    ) -> Result<Reply> {
        let consecutive = positions.end <= order.pending.len()
            || (positions.end <= order.pending.len() + order.above.len()
                && self.key.count(f64::INFINITY..=f64::INFINITY)? == order.above.len());
        let from_an_end = if reversed {
            positions.end == order.pending.len() + order.above.len()
        } else {
            positions.start == 0
        };
        if consecutive && from_an_end && positions.len() > LONG_LIST {
            let unexpired = *self.layout.pending(self.now).start()..=f64::INFINITY;
            return Ok(self.key.send_members(unexpired, reversed, positions.len()));
        }
        if consecutive {
            return self.key.members_reply(shifted(positions, order.pending.start), reversed);
        }
        let mut names = Reply::members(self.page(order, positions)?);
        if reversed {
            names.reverse();
        }
        Ok(Reply::Array(names))
    }

    /// Part of a zone, by falling score.
    fn descending(&mut self, zone: &Ranks, positions: Positions) -> Result<Vec<Entry>> {
        let ranks = mirrored(shifted(positions, zone.start), zone);
        let mut entries = self.key.entries(ranks.clone())?;
        // Mirroring also reverses ties, so where the page cuts through a run of equal scores it has
        // taken the wrong end of the run.
        let mut edges: Vec<f64> = [entries.first(), entries.last()]
            .into_iter()
            .flatten()
            .map(|entry| entry.score)
            .collect();
        edges.dedup();
        for score in edges {
            let run = self.key.ranks_of_score(score)?;
            let taken = run.start.max(ranks.start)..run.end.min(ranks.end);
            if taken != run {
                let right_end = self.key.entries(mirrored(taken.clone(), &run))?;
                entries.splice(taken.start - ranks.start..taken.end - ranks.start, right_end);
            }
        }
        // Adding zero makes -0 tie with 0, as it does in the server.
        entries.sort_by(|a, b| (b.score + 0.0).total_cmp(&(a.score + 0.0)));
        Ok(entries)
    }

    fn descending_past_header(&mut self, zone: &Ranks, positions: Positions) -> Result<Vec<Entry>> {
        let header_score =
            (self.header.is_some() && !positions.is_empty()).then(|| self.key.score(header_name()));
        let Some(header_score) = header_score.flatten() else {
            return self.descending(zone, positions);
        };
        let run = self.key.ranks_of_score(header_score)?;
        let header_position = zone.end - run.end + (self.key.rank(header_name())? - run.start);
        let skip_header = |position: usize| position + usize::from(position > header_position);
        let mut entries =
            self.descending(zone, skip_header(positions.start)..skip_header(positions.end))?;
        entries.retain(|entry| !self.is_header(&entry.member, entry.score));
        Ok(entries)
    }
}

fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

/// The part of `whole` that lies as far from its end as `part` does from its start.
fn mirrored(part: Ranks, whole: &Ranks) -> Ranks {
    whole.start + whole.end - part.end..whole.start + whole.end - part.start
}
