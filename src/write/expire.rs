//! Removing expired members and orphaned records, for the timer and for a write that has to.

use super::apply::{Applied, WhenBlocked};
use super::writer::SetWriter;
use crate::error::Result;
use crate::format::time::Deadline;
use crate::notify::target;
use crate::plan::{self, Change, Plan};

impl SetWriter<'_> {
    /// Removes the first few expired members. Also gives the earliest deadline left, if it is known.
    pub fn expire_batch(
        &mut self,
        when_blocked: WhenBlocked,
    ) -> Result<(Applied, Option<Deadline>)> {
        let (needs_names, mut change) = (self.needs_names(), Change::default());
        let mut set = self.view();
        let first_left = plan::expire::batch(&mut set, needs_names, &mut change)?;
        let plan = Plan::check(&mut set, &mut change)?;
        Ok((self.apply(plan, when_blocked)?, first_left))
    }

    /// Costs O(expired members), unless they are the whole set and nobody needs their names.
    pub(super) fn expire_all(&mut self) -> Result<()> {
        while self.expire_batch(WhenBlocked::GoAhead)?.0.left > 0 {}
        Ok(())
    }

    /// Whether anyone is told which members have expired.
    pub(super) fn needs_names(&mut self) -> bool {
        let name = self.name();
        self.is_watched
            || self.rule.as_ref().is_some_and(|rule| {
                rule.notify.always_need_names()
                    || target::has_feed(self.key.context_mut(), name, rule)
            })
    }

    /// Removes the orphans among the next few records, from the score `from` on. Returns where to
    /// go on, or `None` at the end.
    pub fn sweep_orphans(&mut self, from: f64) -> Result<Option<f64>> {
        let mut change = Change::default();
        let next = plan::sweep::batch(&mut self.view(), from, &mut change);
        self.make(&mut change).map(|_| next)
    }
}
