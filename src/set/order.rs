//! The live members in `MEMBERS` order: due soonest first, then the persistent ones from the
//! highest score down, with ties by bytes throughout.
//!
//! The server keeps them in another order:
//!
//! ```text
//! rank 0 | below the times (and the header) | expired | pending | above the times |
//! ```
//!
//! In formats 2 and 3, the records lie in the middle of the last zone.
//!
//! A *position* counts live members in our order. It maps to a rank in O(log n), so a page costs
//! the same at any offset, and however many members have expired.

use std::ops::Range;

use super::sorted_set::Ranks;
use super::view::SetView;
use crate::error::Result;
use crate::format::layout::Scores;
use crate::format::time::Deadline;
use crate::server::{Entry, header_name};

pub type Positions = Range<usize>;

/// Members that the server keeps side by side, and in our order.
pub struct Run {
    pub ranks: Ranks,
    /// Scores that start with the run, if walking them from the chosen end reaches it at once.
    pub scores: Option<Scores>,
}

/// Where the live members are, until the set next changes.
pub struct Order {
    pending: Ranks,
    /// Above the records, if there are any.
    above: Ranks,
    below_records: Ranks,
    /// This includes the header.
    below: Ranks,
    len: usize,
}

impl Order {
    pub fn len(&self) -> usize {
        self.len
    }
}

impl SetView<'_, '_> {
    pub fn order(&mut self) -> Result<Order> {
        let below = self.key.count(self.layout.below_times())?;
        let expired = self.expired_count()?;
        let end = self.key.len();
        let mut zones = self.above_times();
        let mut count_next = || zones.next().map_or(Ok(0), |scores| self.key.count(scores));
        let (above, below_records) = (count_next()?, count_next()?);
        let len = self.stored_count()? - expired;
        let persistent = above + below_records + below - usize::from(self.header.is_some());
        let pending = below + expired..below + expired + len - persistent;
        Ok(Order {
            above: end - above..end,
            below_records: pending.end..pending.end + below_records,
            pending,
            below: 0..below,
            len,
        })
    }

    pub fn first_live(&mut self, count: usize) -> Result<Vec<Entry>> {
        let pending: Vec<_> = self.key.walk(self.pending_scores()).take(count).collect();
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
        let mut start = order.pending.len();
        let mut page = match inside(0, start) {
            // Walking saves parsing a reply, but only a rank can be found without passing the rest.
            first if first.start == 0 => {
                self.key.walk(self.pending_scores()).take(first.end).collect()
            }
            later => self.key.entries(shifted(later, order.pending.start))?,
        };
        for zone in [&order.above, &order.below_records] {
            page.extend(self.descending(zone, inside(start, start + zone.len()))?);
            start += zone.len();
        }
        page.extend(self.descending_past_header(&order.below, inside(start, order.len))?);
        Ok(page)
    }

    /// The page as a run, which it usually is.
    pub fn run(
        &mut self,
        order: &Order,
        positions: Positions,
        reversed: bool,
    ) -> Result<Option<Run>> {
        // Members at +inf follow in rank as in order, unless something else lies between.
        let infinite = f64::INFINITY..=f64::INFINITY;
        let (mut scores, mut len) = (self.pending_scores(), order.pending.len());
        if positions.end > len
            && !self.has_records()
            && self.key.count(infinite)? == order.above.len()
        {
            scores = *scores.start()..=f64::INFINITY;
            len += order.above.len();
        }
        let from_an_end = if reversed { positions.end == len } else { positions.start == 0 };
        Ok((positions.end <= len).then(|| Run {
            ranks: shifted(positions, order.pending.start),
            scores: from_an_end.then_some(scores),
        }))
    }

    /// When `count` of the live members will have expired. It must be positive.
    pub fn time_to_lose(&mut self, count: usize) -> Result<Deadline> {
        if count == 1 {
            return Ok(self.next_deadline());
        }
        let order = self.order()?;
        let last_to_go = self.page(&order, count - 1..count)?.pop();
        Ok(last_to_go.map_or(Deadline::Never, |entry| self.layout.deadline(entry.score)))
    }

    /// The length of one member's name, as a guess at the others'.
    pub fn sample_name_len(&mut self, order: &Order) -> usize {
        let scores = match order.pending.is_empty() {
            true => f64::INFINITY..=f64::INFINITY,
            false => self.pending_scores(),
        };
        self.key.walk(scores).next().map_or(0, |entry| entry.member.bytes().len())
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
        entries.retain(|entry| self.is_member(&entry.member, entry.score));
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
