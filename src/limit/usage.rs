//! What a limit's window holds, and when it has room.

use super::weighted::Window;
use crate::budget::{Clause, Limit};
use crate::error::Result;
use crate::format::time::{Deadline, Millis};
use crate::set::SetView;

#[derive(Clone, Copy)]
pub struct Usage {
    pub used: u128,
    /// `None` if this limit lets the call pass now.
    pub passes_at: Option<Deadline>,
    /// When the window's oldest call ages out. `None` if it is empty, or if nobody asked.
    pub oldest_goes_at: Option<Deadline>,
    /// When its newest does.
    pub empty_at: Option<Deadline>,
}

impl Usage {
    /// In a set without live calls.
    pub(super) fn none(limit: &Limit, amount: u128) -> Self {
        let passes_at = limit.could_never_pass(amount).then_some(Deadline::Never);
        Self { used: 0, passes_at, oldest_goes_at: None, empty_at: None }
    }

    /// Adds one for each of the clause's limits. `newest` is the set's [`SetView::latest_time`].
    pub(super) fn measure(
        set: &mut SetView<'_, '_>,
        clause: &Clause,
        newest: Option<Millis>,
        wants_oldest: bool,
        all: &mut Vec<Self>,
    ) -> Result<()> {
        let newest =
            if set.has_persistent() { Some(Deadline::Never) } else { newest.map(Deadline::At) };
        for limit in &clause.limits {
            let mut set = set.within(limit.window);
            let empty_at = (newest.map(|time| set.layout().deadline_for(time)))
                .filter(|time| *time > Deadline::At(set.now()));
            let oldest_goes_at = empty_at.filter(|_| wants_oldest).map(|_| set.next_deadline());
            let (used, room_at) = fill(&mut set, limit.max.saturating_sub(clause.amount))?;
            let passes_at = Self::none(limit, clause.amount).passes_at.or(room_at);
            all.push(Self { used, passes_at, oldest_goes_at, empty_at });
        }
        Ok(())
    }

    /// For calls that are dated in the future, and will age out by `latest` once that is mended.
    pub(super) fn cap(&mut self, latest: Deadline) {
        let times = [&mut self.passes_at, &mut self.oldest_goes_at, &mut self.empty_at];
        for time in times.into_iter().flatten().filter(|time| **time != Deadline::Never) {
            *time = latest.min(*time);
        }
    }

    /// Takes in a call that has passed, and will age out of this window at `deadline`.
    pub(super) fn add(&mut self, amount: u128, deadline: Deadline) {
        self.used = self.used.saturating_add(amount);
        self.oldest_goes_at =
            Some(self.oldest_goes_at.map_or(deadline, |oldest| oldest.min(deadline)));
        self.empty_at = self.empty_at.max(Some(deadline));
    }
}

/// What the window holds and, if that is more than `tolerated`, when it no longer will be.
fn fill(set: &mut SetView<'_, '_>, tolerated: u128) -> Result<(u128, Option<Deadline>)> {
    if set.is_weighted() {
        let Some(mut window) = Window::of(set) else { return Ok((0, None)) };
        let used = window.weight();
        return Ok((used, (used > tolerated).then(|| window.time_to_fall_to(tolerated))));
    }
    let used = set.live_count()?;
    let excess = usize::try_from(tolerated).map_or(0, |tolerated| used.saturating_sub(tolerated));
    Ok((used as u128, (excess > 0).then(|| set.time_to_lose(excess)).transpose()?))
}

/// The weight of the live members. Outside a weighted set, each weighs 1.
pub fn sum(set: &mut SetView<'_, '_>) -> Result<u128> {
    Ok(fill(set, u128::MAX)?.0)
}
