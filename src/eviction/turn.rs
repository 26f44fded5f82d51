//! One key's turn: read it afresh, evict a batch, and say when to look again.

use super::{STATE, watch};
use crate::config;
use crate::model::Db;
use crate::model::schedule::{Backlog, SetInfo};
use crate::model::time::{Deadline, Millis};
use crate::server::{Context, Mode, Str, guarded};
use crate::set::{ExpiringSet, OnStreamFailure};
use crate::stats::{EVICTION_ERRORS, KEY_VISITS};

/// How long a member waits for a stream that cannot be written.
const STREAM_PATIENCE: Millis = 60_000;

#[derive(PartialEq)]
pub enum Outcome {
    Done,
    MoreToEvict,
    /// The set or its stream cannot be written for now.
    Blocked,
}

impl Outcome {
    pub fn needs_another(&self) -> bool {
        *self == Self::MoreToEvict
    }
}

/// The turns of one slice.
pub struct Turns {
    now: Millis,
    evicted: usize,
    /// Outside a cluster, what holds for one key holds for all.
    all_writable: bool,
}

impl Turns {
    pub fn new(now: Millis) -> Self {
        Self { now, evicted: 0, all_writable: false }
    }

    pub fn evicted(&self) -> usize {
        self.evicted
    }

    pub fn give(&mut self, ctx: &mut Context, db: Db, key: &Str) -> Outcome {
        KEY_VISITS.add(1);
        ctx.select(db);
        // A key that made us panic is dropped too, or it would stay first and block all the others.
        let outcome = guarded(|| {
            let mut set = ExpiringSet::open(ctx, key, Mode::Background, self.now).ok()??;
            self.evict_and_reschedule(&mut set, db)
        });
        outcome.flatten().unwrap_or_else(|| {
            watch::forget(ctx, key);
            Outcome::Done
        })
    }

    /// `None` if there is nothing left to come back for.
    fn evict_and_reschedule(&mut self, set: &mut ExpiringSet<'_>, db: Db) -> Option<Outcome> {
        let key = set.name().bytes();
        let mut stream_failing_since = None;
        let mut stuck = false;
        if set.has_expired() || set.stored_count() == 0 {
            let backlog = STATE.with(|state| state.schedule.backlog(db, key));
            stream_failing_since = backlog.and_then(|backlog| backlog.stream_failing_since);
            let before = self.evicted;
            if let Err(why) = self.evict(set, &mut stream_failing_since) {
                EVICTION_ERRORS.add_and_warn(1, key, format_args!("eviction has to wait: {why}"));
                stuck = self.evicted == before;
            }
        }
        let info = SetInfo { size: set.stored_count(), header: set.header() };
        let first = match set.first_deadline() {
            Deadline::At(first) => first,
            // A header on its own, which could not be deleted.
            Deadline::Never if stuck => self.now,
            Deadline::Never if info.size == 0 => return None,
            Deadline::Never => Millis::MAX,
        };
        STATE.with(|state| {
            let (outcome, time) = match (first > self.now, stuck) {
                (true, _) => (Outcome::Done, first),
                (false, false) => (Outcome::MoreToEvict, self.now + 1),
                (false, true) => (Outcome::Blocked, state.retries.next(self.now)),
            };
            let backlog = Backlog { oldest_deadline: first, stream_failing_since };
            state.schedule.look_again(
                db,
                key,
                time,
                info,
                (outcome != Outcome::Done).then_some(backlog),
            );
            Some(outcome)
        })
    }

    fn evict(
        &mut self,
        set: &mut ExpiringSet<'_>,
        stream_failing_since: &mut Option<Millis>,
    ) -> Result<(), String> {
        if !self.all_writable {
            set.check_writable().map_err(|error| error.to_string())?;
            self.all_writable = !config::in_cluster();
        }
        let long_ago = self.now - STREAM_PATIENCE;
        let on_failure = match *stream_failing_since {
            Some(since) if since <= long_ago => OnStreamFailure::GiveUpOn(long_ago),
            _ => OnStreamFailure::Keep,
        };
        let evicted = set.evict_batch(on_failure).map_err(|error| error.to_string())?;
        set.delete_if_empty();
        self.evicted += evicted.count;
        *stream_failing_since =
            evicted.stream_failure.as_ref().map(|_| stream_failing_since.unwrap_or(self.now));
        evicted.stream_failure.map_or(Ok(()), Err)
    }
}
