//! The one way out of a set for an expired member, whoever comes upon it.
//!
//! Members that somebody is told about leave by name, through [`ExpiringSet::expel`]. The rest
//! leave by range, and are never read.

use std::sync::Arc;

use super::ExpiringSet;
use super::announce::{self, Departure, Reason};
use crate::config;
use crate::model::error::Result;
use crate::model::rules::Audience;
use crate::model::time::Millis;
use crate::server::Entry;
use crate::stats::{EVENTS_LOST, EXPIRED_MEMBERS};

/// Each kind of batch takes roughly 0.1 ms, which bounds how far a slice overruns.
const SILENT_BATCH: usize = 256;
const ANNOUNCED_BATCH: usize = 64;

/// What becomes of members whose stream cannot be written.
#[derive(Clone, Copy, PartialEq)]
pub enum OnStreamFailure {
    /// The timer's first choice: they stay, unseen, for another try.
    Keep,
    /// The timer gives up on those that were due by this time.
    GiveUpOn(Millis),
    /// A client's write cannot wait.
    GoAhead,
}

/// The outcome of one batch.
#[derive(Default)]
pub struct Evicted {
    pub count: usize,
    /// Why the stream could not be written, if it could not.
    pub stream_failure: Option<String>,
}

impl ExpiringSet<'_> {
    /// Fails unless a client could write to the set now. Commands have been checked already.
    pub fn check_writable(&mut self) -> Result<()> {
        let name = self.name();
        self.key.context_mut().check_writable(name)
    }

    /// Evicts the first few expired members, with one replicated removal.
    pub fn evict_batch(&mut self, on_failure: OnStreamFailure) -> Result<Evicted> {
        let Some(audience) = self.audience() else {
            let count = self.discard_batch()?;
            EXPIRED_MEMBERS.add(count);
            return Ok(Evicted { count, stream_failure: None });
        };
        let batch: Vec<_> =
            self.key.walk(self.layout.expired(self.now)).take(ANNOUNCED_BATCH).collect();
        let departures: Vec<_> =
            batch.into_iter().map(|entry| self.departure(entry, Reason::Expired)).collect();
        Ok(self.expel(&departures, Some(&audience), on_failure))
    }

    /// Costs O(expired members), unless they are the whole set and nobody is told.
    pub(super) fn evict_all(&mut self) -> Result<()> {
        while self.evict_batch(OnStreamFailure::GoAhead)?.count > 0 {}
        Ok(())
    }

    pub(super) fn expel_now(&mut self, departure: Departure) {
        let audience = self.audience();
        self.expel(&[departure], audience.as_deref(), OnStreamFailure::GoAhead);
    }

    pub(super) fn departure(&self, entry: Entry, reason: Reason) -> Departure {
        Departure { deadline: self.layout.deadline(entry.score), member: entry.member, reason }
    }

    pub(super) fn audience(&self) -> Option<Arc<Audience>> {
        config::audience(self.context().db(), self.name().bytes())
    }

    /// Streams, removes, publishes. The server sends all that one callback replicates as one
    /// transaction. There is no rollback, so the step that can fail comes first.
    fn expel(
        &mut self,
        departures: &[Departure],
        audience: Option<&Audience>,
        on_failure: OnStreamFailure,
    ) -> Evicted {
        let name = self.name();
        let mut leaving = departures;
        let mut stream_failure = None;
        if let Some(stream) = audience.and_then(|audience| audience.stream.as_ref()) {
            // In the middle of a slot migration, a command could create a second copy of the stream.
            let may_create = on_failure != OnStreamFailure::GoAhead || !config::in_cluster();
            if let Err(failure) =
                announce::stream(self.key.context_mut(), name, stream, departures, may_create)
            {
                let unstreamed = &departures[failure.streamed..];
                let lost = match on_failure {
                    OnStreamFailure::Keep if failure.may_pass => 0,
                    OnStreamFailure::GiveUpOn(time) if failure.may_pass => {
                        unstreamed.partition_point(|departure| departure.was_due_by(time))
                    }
                    _ => unstreamed.len(),
                };
                if lost > 0 {
                    EVENTS_LOST.add_and_warn(
                        lost,
                        name.bytes(),
                        format_args!("members left unstreamed: {}", failure.why),
                    );
                }
                leaving = &departures[..failure.streamed + lost];
                stream_failure = failure.may_pass.then_some(failure.why);
            }
        }
        let count = self.key.remove(leaving.iter().map(|departure| &*departure.member));
        EXPIRED_MEMBERS
            .add(leaving.iter().filter(|departure| departure.reason == Reason::Expired).count());
        if audience.is_some_and(|audience| audience.publish) {
            announce::publish(self.key.context_mut(), name, leaving);
        }
        Evicted { count, stream_failure }
    }

    fn discard_batch(&mut self) -> Result<usize> {
        if !self.has_live() && self.stored_count() > 0 {
            let count = self.stored_count();
            self.key.remove_all();
            return Ok(count);
        }
        let expired = self.layout.expired(self.now);
        let mut walk = self.key.walk(expired.clone());
        let Some(first) = walk.next() else { return Ok(0) };
        walk.pass(SILENT_BATCH - 1);
        // A range of scores can do no harm on a copy that differs, so ranks are the last resort.
        match walk.next() {
            None => self.key.remove_scores(expired),
            Some(next) if next.score > first.score => {
                self.key.remove_scores(first.score..=next.score.next_down())
            }
            Some(_) => {
                let start = self.key.count(self.layout.below_times())?;
                self.key.remove_ranks(start..start + SILENT_BATCH)
            }
        }
    }
}
