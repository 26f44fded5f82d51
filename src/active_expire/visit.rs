//! One key's share of a slice: read it afresh, remove one batch, and schedule the next visit.

use super::key_events::on_missing;
use crate::format::time::{Deadline, Millis};
use crate::schedule::{Backlog, Lane};
use crate::server::{Context, Mode, Str, guarded};
use crate::set::{ExpiringSet, WhenBlocked};
use crate::stats::{EVICTION_ERRORS, KEY_VISITS};
use crate::tracker::TRACKER;
use crate::{Db, config};

/// How long an expired member waits for a stream that cannot be written.
const MAX_WAIT: Millis = 60_000;

#[derive(PartialEq)]
pub enum Outcome {
    Done,
    MoreToExpire,
    /// The set or its stream cannot be written for now.
    Blocked,
}

/// The visits of one slice.
pub struct Visits {
    now: Millis,
    removed: usize,
    /// Outside a cluster, what holds for one key holds for all.
    all_writable: bool,
}

impl Visits {
    pub fn new(now: Millis) -> Self {
        Self { now, removed: 0, all_writable: false }
    }

    pub fn removed(&self) -> usize {
        self.removed
    }

    pub fn visit_key(&mut self, ctx: &mut Context, db: Db, key: &Str) -> Outcome {
        KEY_VISITS.add(1);
        ctx.select(db);
        // A key that made us panic is dropped too, or it would stay first and block all the others.
        let outcome = guarded(|| {
            let mut set = ExpiringSet::open(ctx, key, Mode::Background, self.now).ok()??;
            self.expire_and_reschedule(&mut set, db)
        });
        outcome.flatten().unwrap_or_else(|| {
            on_missing(ctx, key.bytes());
            Outcome::Done
        })
    }

    /// `None` if the set is gone.
    fn expire_and_reschedule(&mut self, set: &mut ExpiringSet<'_>, db: Db) -> Option<Outcome> {
        let key = set.name().bytes();
        let mut blocked_since = None;
        let (mut stuck, mut first) = (false, None);
        // Asking first costs a seek, which only pays if it can save more than that.
        let just_try = self.all_writable && set.info().lane == Lane::Lazy;
        if just_try || set.has_expired() || set.is_empty() {
            let backlog = TRACKER.with(|tracker| tracker.schedule.backlog(db, key));
            blocked_since = backlog.and_then(|backlog| backlog.blocked_since);
            let before = self.removed;
            match self.expire_batch(set, &mut blocked_since) {
                Ok(known) => first = known,
                Err(why) => {
                    EVICTION_ERRORS.add_and_warn(
                        1,
                        key,
                        format_args!("eviction has to wait: {why}"),
                    );
                    stuck = self.removed == before;
                }
            }
        }
        let info = Some(set.info()).filter(|info| info.size > 0)?;
        let first = match first.unwrap_or_else(|| set.first_deadline()) {
            // A header on its own, which could not be deleted.
            Deadline::Never if stuck => self.now,
            first => first.or_max(),
        };
        TRACKER.with(|tracker| {
            let (outcome, time) = match (first > self.now, stuck) {
                (true, _) => (Outcome::Done, first),
                (false, false) => (Outcome::MoreToExpire, self.now + 1),
                (false, true) => (Outcome::Blocked, tracker.schedule.retries.next(self.now)),
            };
            let backlog = Backlog { oldest_deadline: first, blocked_since };
            let backlog = (outcome != Outcome::Done).then_some(backlog);
            tracker.schedule.reschedule(db, key, time, info, backlog);
            Some(outcome)
        })
    }

    /// Returns the earliest deadline that is left, if that is known.
    fn expire_batch(
        &mut self,
        set: &mut ExpiringSet<'_>,
        blocked_since: &mut Option<Millis>,
    ) -> Result<Option<Deadline>, String> {
        if !self.all_writable {
            set.check_writable().map_err(|error| error.to_string())?;
            self.all_writable = !config::in_cluster();
        }
        let long_ago = self.now - MAX_WAIT;
        let when_blocked = match *blocked_since {
            Some(since) if since <= long_ago => WhenBlocked::GiveUpOn(long_ago),
            _ => WhenBlocked::Wait,
        };
        let applied = set.expire_batch(when_blocked).map_err(|error| error.to_string())?;
        self.removed += applied.left;
        *blocked_since = applied.blocked.as_ref().map(|_| blocked_since.unwrap_or(self.now));
        applied.blocked.map_or(Ok(applied.first_deadline), Err)
    }
}
