//! One key's share of a slice: read it afresh, remove one batch, and say when to come back.

use crate::config;
use crate::expiry::schedule::{Backlog, Lane, SetInfo};
use crate::format::time::{Deadline, Millis};
use crate::server::{Context, Mode, Str, guarded};
use crate::stats::{EVICTION_ERRORS, KEY_VISITS};
use crate::write::{SetWriter, WhenBlocked};

/// How long an expired member waits for a stream that cannot be written.
const MAX_WAIT: Millis = 60_000;

pub enum Outcome {
    /// Nothing is due before this time.
    Done(SetInfo, Millis),
    MoreToExpire(SetInfo, Backlog),
    /// The set or its stream cannot be written for now.
    Blocked(SetInfo, Backlog),
    Gone,
}

/// The visits of one slice.
pub struct Visits {
    now: Millis,
    removed: usize,
    /// Outside a cluster, what holds for one key holds for all.
    all_writable: bool,
}

/// What came of trying to remove a batch.
#[derive(Default)]
struct Batch {
    /// The earliest deadline that is left, if that is known.
    first_left: Option<Deadline>,
    blocked_since: Option<Millis>,
    /// Whether it failed, and removed nothing.
    stuck: bool,
}

impl Visits {
    pub fn new(now: Millis) -> Self {
        Self { now, removed: 0, all_writable: false }
    }

    pub fn removed(&self) -> usize {
        self.removed
    }

    /// `blocked_since` is from the key's last visit.
    pub fn visit(
        &mut self,
        ctx: &mut Context,
        key: &Str,
        blocked_since: Option<Millis>,
    ) -> Outcome {
        KEY_VISITS.add(1);
        // A key that made us panic is dropped too, or it would stay first and block all the others.
        let outcome = guarded(|| {
            let mut set = SetWriter::open(ctx, key, Mode::Background, self.now).ok()??;
            let batch = match self.is_worth_a_try(&mut set) {
                true => self.expire_batch(&mut set, blocked_since),
                false => Batch::default(),
            };
            Some(self.outcome(&mut set, batch))
        });
        outcome.flatten().unwrap_or(Outcome::Gone)
    }

    /// Asking first costs a seek, which only pays if it can save more than that.
    fn is_worth_a_try(&self, set: &mut SetWriter<'_>) -> bool {
        (self.all_writable && set.info().lane == Lane::Lazy)
            || set.view().has_expired()
            || set.view().is_empty()
    }

    fn expire_batch(&mut self, set: &mut SetWriter<'_>, blocked_since: Option<Millis>) -> Batch {
        let long_ago = self.now - MAX_WAIT;
        let when_blocked = match blocked_since {
            Some(since) if since <= long_ago => WhenBlocked::GiveUpOn(long_ago),
            _ => WhenBlocked::Wait,
        };
        let tried = if self.all_writable { Ok(()) } else { set.check_writable() };
        self.all_writable = tried.is_ok() && !config::in_cluster();
        let (why, batch) = match tried.and_then(|()| set.expire_batch(when_blocked)) {
            Err(error) => {
                (error.to_string(), Batch { first_left: None, blocked_since, stuck: true })
            }
            Ok((applied, first_left)) => {
                self.removed += applied.left;
                let Some(why) = applied.blocked else {
                    return Batch { first_left, ..Batch::default() };
                };
                let blocked_since = blocked_since.or(Some(self.now));
                (why, Batch { first_left: None, blocked_since, stuck: applied.left == 0 })
            }
        };
        EVICTION_ERRORS.add_and_warn(
            1,
            set.name().bytes(),
            format_args!("eviction has to wait: {why}"),
        );
        batch
    }

    fn outcome(&self, set: &mut SetWriter<'_>, batch: Batch) -> Outcome {
        let info = set.info();
        if info.size == 0 {
            return Outcome::Gone;
        }
        let first = match batch.first_left.unwrap_or_else(|| set.view().first_deadline()) {
            // A header on its own, which could not be deleted.
            Deadline::Never if batch.stuck => self.now,
            first => first.or_max(),
        };
        let backlog = Backlog { oldest_deadline: first, blocked_since: batch.blocked_since };
        match (first > self.now, batch.stuck) {
            (true, _) => Outcome::Done(info, first),
            (false, false) => Outcome::MoreToExpire(info, backlog),
            (false, true) => Outcome::Blocked(info, backlog),
        }
    }
}
