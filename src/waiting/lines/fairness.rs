//! Whom a call must not overtake.

use super::table::{Line, Lines};
use super::waiter::Request;
use crate::budget::{Ahead, Claim};
use crate::clock::Now;
use crate::format::time::{Deadline, Millis};
use crate::server::Ticket;
use crate::tables::KeyId;

/// The place of a call that is not waiting: behind everyone.
pub const NEWCOMER: Ticket = Ticket::MAX;

/// The waiters on a key, when a command has run out of time to give them all their turn.
pub struct Rivals {
    want_the_member: bool,
    count: usize,
    smallest_maxcard: usize,
    largest_maxcard_without_room: usize,
}

impl Rivals {
    /// Whether a grant beside `live` members could differ from one after their turns, or cost one
    /// of them its own.
    pub fn could_be_overtaken(&self, live: usize, maxcard: Option<usize>) -> bool {
        self.want_the_member
            || self.largest_maxcard_without_room > live
            || live + self.count >= self.smallest_maxcard.min(maxcard.unwrap_or(usize::MAX))
    }
}

impl Lines {
    /// For a new call for a lease. `None` if all the key's waiters have had their turn.
    pub fn rivals(&self, key: KeyId, member: &[u8], now: Millis) -> Option<Rivals> {
        self.agenda.next_work(key).filter(|time| *time <= now)?;
        let waiting = self.keys.get(key)?;
        Some(Rivals {
            want_the_member: self.lines.first((key, self.member_line(member))).is_some(),
            count: waiting.waiters,
            smallest_maxcard: waiting.smallest_maxcard,
            largest_maxcard_without_room: self.largest_maxcard_without_room(key).unwrap_or(0),
        })
    }

    /// For a call on the key's budget: the head of its line and its oldest claim, if they came earlier.
    pub fn ahead(&self, key: KeyId, ticket: Ticket, now: Now) -> Ahead {
        let earlier = |other: Option<Ticket>| self.get(other.filter(|other| *other < ticket)?);
        let claim = earlier(self.claims.first(key)).and_then(|claimant| {
            let (Request::Budget(budget), Deadline::At(due)) = (&*claimant.request, claimant.due)
            else {
                return None;
            };
            let index = claimant.keys.iter().position(|own| *own == key)?;
            Some(Claim { clause: budget.clauses[index].clone(), due, ends: claimant.gone_at(now) })
        });
        let head = earlier(self.lines.first((key, Line::Budget)));
        Ahead { line: head.map(|head| head.gone_at(now)), claim }
    }
}
