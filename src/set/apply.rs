//! The one function that changes a set's members, whoever decided on the change.
//!
//! ```text
//! 1. STREAM entries        the timer's members wait if this fails, or if the feed or a linked key
//!                          is on another node. So it comes first: there is no rollback.
//! 2. the sorted set        expired members out, writes in, other departures out
//! 3. FEED, LINK, PUBLISH   a failure here is counted, and a feed gets a `reset` later
//! 4. the key itself        deleted if no member is left
//! 5. counters and the schedule
//! ```
//!
//! The server replicates all that one command or timer run does as one transaction, so no replica
//! or AOF holds a part of this. These hold afterwards:
//!
//! - A member has left only if it was streamed, or counted as lost.
//! - A member has left with all its records.
//! - No key is left without members. In step 2 a member joins before the one that it displaces leaves,
//!   so the key is never empty for a moment, which would cost it its TTL.
//! - The schedule has the key no later than its earliest deadline.
//!
//! For example, `ADD k c 30 MAXCARD 1 TRIM`, where `b` is live and `c` has expired, is a change with
//! the departures `c` (expired) and `b` (trimmed) and the write `c`. Under a `STREAM` rule it
//! replicates as `XADD c`, `XADD b`, `ZREM c`, `ZADD c`, `ZREM b`.

use super::change::{Change, Departure, Range, Reason, Write};
use super::feed::{self, FeedEntry};
use super::related::MOVING;
use super::{ExpiringSet, announce, feed_reset, links};
use crate::config;
use crate::error::Result;
use crate::format::time::{Deadline, Millis};
use crate::rules::{Rule, Stream};
use crate::server::{OwnedStr, header_name};
use crate::stats::{EVENTS_LOST, EXPIRED_MEMBERS};
use crate::tracker::{self, Growth};

/// What becomes of departing members whose stream, feed or linked key cannot be written.
#[derive(Clone, Copy, PartialEq)]
pub enum WhenBlocked {
    /// The timer's first choice: they stay, unseen, for another try.
    Wait,
    /// The timer gives up on those that were due by this time.
    GiveUpOn(Millis),
    /// A client's write cannot wait.
    GoAhead,
}

impl WhenBlocked {
    /// How many of the blocked `departures` leave all the same. They are in order of deadline.
    fn leave_anyway(self, departures: &[Departure]) -> usize {
        match self {
            Self::Wait => 0,
            Self::GiveUpOn(time) => departures.partition_point(|one| one.was_due_by(time)),
            Self::GoAhead => departures.len(),
        }
    }
}

#[derive(Default)]
pub struct Applied {
    pub joined: usize,
    pub left: usize,
    /// Why some members had to stay, or would have had to.
    pub blocked: Option<String>,
    /// The earliest deadline that is left, if deciding on the change came upon it.
    pub first_deadline: Option<Deadline>,
}

impl ExpiringSet<'_> {
    /// For a client's write.
    pub(super) fn apply_now(&mut self, change: Change<'_>) -> Result<Applied> {
        self.apply(change, WhenBlocked::GoAhead)
    }

    pub(super) fn apply(
        &mut self,
        mut change: Change<'_>,
        when_blocked: WhenBlocked,
    ) -> Result<Applied> {
        self.resolve_clashes(&mut change)?;
        let rule = self.rule().cloned();
        let has_feed = rule.as_ref().is_some_and(|rule| rule.notify.feed.is_some());
        if has_feed {
            self.reset_feed_if_unknown();
        }
        let mut applied = Applied::default();
        if let Some(rule) = rule.as_ref().filter(|_| !change.departures.is_empty()) {
            applied.blocked = self.hold_back(rule, &mut change.departures, when_blocked);
        }

        let expired_in_range = self.remove_range(change.expired_range.take())?;
        let is_expired = |departure: &&Departure| departure.reason == Reason::Expired;
        let (before, after) = change.departures.split_at(match change.writes.is_empty() {
            true => change.departures.len(),
            false => change.departures.iter().take_while(is_expired).count(),
        });
        match before.is_empty() && !change.new_records.is_empty() {
            true => self.key.remove_replaced(&change.old_records),
            false => self.remove_by_name(before, &change.old_records),
        }
        let mut news = Vec::new();
        self.store(&change, |write, joined| {
            applied.joined += usize::from(joined);
            if has_feed && (joined || write.new_value.is_some()) {
                news.push((*write, joined));
            }
        });
        self.remove_by_name(after, &[]);
        applied.left = expired_in_range + change.departures.len();

        if let Some(rule) =
            rule.as_ref().filter(|_| !(change.departures.is_empty() && news.is_empty()))
        {
            self.notify(rule, &change.departures, &news);
        }

        let may_be_empty = change.writes.is_empty() && self.key.probable_len() > 0;
        if may_be_empty && self.header.is_some() && self.is_empty() {
            // The key's arrival is what will make the slot's new owner reset the feed.
            match rule.is_some_and(|rule| has_feed && self.related_key_is_moving(&rule)) {
                true => applied.blocked = Some(MOVING.into()),
                false => self.delete_key(),
            }
        }

        EXPIRED_MEMBERS.add(expired_in_range + change.departures.iter().filter(is_expired).count());
        self.update_schedule(&change, applied.blocked.is_some());
        Ok(applied)
    }

    /// A set that the schedule lacks may have just arrived, which Valkey reports late. Its readers
    /// must hear of that before they hear of its members.
    pub fn reset_feed_if_unknown(&mut self) {
        let key = self.name().bytes();
        if tracker::lacks(self.key.context(), key) && self.key.len() > 0 {
            self.track_as_found();
            feed_reset::request(self.key.context(), key, feed_reset::Cause::Changed);
        }
    }

    /// Step 1. Takes out of `departures` those that must wait, and returns why.
    fn hold_back(
        &mut self,
        rule: &Rule,
        departures: &mut Vec<Departure>,
        when_blocked: WhenBlocked,
    ) -> Option<String> {
        let moving = when_blocked != WhenBlocked::GoAhead && self.related_key_is_moving(rule);
        if moving {
            departures.truncate(when_blocked.leave_anyway(departures));
        }
        let stream = rule.notify.stream.as_ref();
        let unstreamed = stream.and_then(|stream| self.stream(stream, departures, when_blocked));
        unstreamed.or(moving.then(|| MOVING.into()))
    }

    /// Step 3. `news` has the writes that the feed must hear of, and whether each was a join.
    fn notify(&mut self, rule: &Rule, departures: &[Departure], news: &[(Write<'_>, bool)]) {
        let (name, now) = (self.name(), self.now);
        let ctx = self.key.context_mut();
        if rule.notify.feed.is_some() {
            let left = departures.iter().map(|departure| FeedEntry::left(departure, now));
            let written =
                news.iter().map(|(write, joined)| FeedEntry::written(write, *joined, now));
            feed::write(ctx, name, rule, left.chain(written));
        }
        links::remove_departed(ctx, name, rule, departures);
        if rule.notify.publish {
            announce::publish(ctx, name, departures);
        }
    }

    /// Writes the entries, and takes out of `departures` those that must wait. Returns why.
    fn stream(
        &mut self,
        stream: &Stream,
        departures: &mut Vec<Departure>,
        when_blocked: WhenBlocked,
    ) -> Option<String> {
        // In the middle of a slot migration, a command could create a second copy of the stream.
        let may_create = when_blocked != WhenBlocked::GoAhead || !config::in_cluster();
        let name = self.name();
        let ctx = self.key.context_mut();
        let failure = announce::stream(ctx, name, stream, departures, may_create).err()?;
        let when_blocked = if failure.retryable { when_blocked } else { WhenBlocked::GoAhead };
        departures.truncate(failure.done + when_blocked.leave_anyway(&departures[failure.done..]));
        let lost = announce::announced(&departures[failure.done..]).count();
        if lost > 0 {
            let why = format_args!("members left unstreamed: {}", failure.why);
            EVENTS_LOST.add_and_warn(lost, name.bytes(), why);
        }
        failure.retryable.then_some(failure.why)
    }

    fn remove_range(&mut self, range: Option<Range>) -> Result<usize> {
        match range {
            None => Ok(0),
            Some(Range::Scores(scores)) => self.key.remove_scores(scores),
            Some(Range::Few(scores, members)) => Ok(self.key.remove_few(scores, &members)),
            Some(Range::Ranks(ranks)) => self.key.remove_ranks(ranks),
            Some(Range::WholeSet) => {
                let count = self.stored_count()?;
                self.key.remove_all();
                Ok(count)
            }
        }
    }

    fn remove_by_name(&mut self, departures: &[Departure], records: &[OwnedStr]) {
        if !(departures.is_empty() && records.is_empty()) {
            let records = records.iter().map(|record| &**record);
            self.key.remove(departures.iter().flat_map(Departure::names).chain(records));
        }
    }

    /// One `ZADD`, with the header if it is new. `stored` is told whether each write was a join.
    fn store<'a>(&mut self, change: &Change<'a>, mut stored: impl FnMut(&Write<'a>, bool)) {
        if let Some(header) = change.header {
            (self.header, self.layout) = (Some(header), header.layout());
        } else if change.writes.is_empty() {
            return;
        }
        let header = self.header.filter(|_| change.header.is_some() || self.key.len() == 0);
        let mut zadd = self.key.start_zadd();
        if let Some(header) = header {
            zadd.add(header.score(), header_name());
        }
        for write in change.writes.iter() {
            stored(write, zadd.add(write.score, write.member));
        }
        for record in &change.new_records {
            zadd.add(record.score, &record.member);
        }
        zadd.commit();
    }

    /// For a set without members. Beside its header it can hold any number of orphaned records.
    pub(super) fn delete_key(&mut self) {
        if self.key.len() > 1 {
            self.key.remove_all();
        } else {
            self.key.remove([header_name()]);
        }
    }

    fn update_schedule(&mut self, change: &Change<'_>, blocked: bool) {
        if self.key.probable_len() == 0 {
            return tracker::forget(self.key.context(), self.name().bytes());
        }
        let earliest: Option<Deadline> = match change.header {
            _ if blocked && self.is_empty() => Some(Deadline::At(self.now)),
            // A narrower window moves every deadline.
            Some(_) => Some(self.first_deadline()),
            None => change.writes.iter().map(|write| self.layout.deadline(write.score)).min(),
        };
        if let Some(deadline) = earliest {
            self.track(deadline, Growth::Written);
        }
    }
}
