//! The one function that changes a set's members, whoever decided on the change.
//!
//! ```text
//! 1. STREAM entries        the timer's members wait if this fails, or if the feed or a linked key
//!                          is on another node. So it comes first: there is no rollback.
//! 2. the sorted set        expired members out, writes in, other departures out
//! 3. watches, FEED, LINK   a failure here is counted, and a feed gets a `reset` later
//!    and PUBLISH
//! 4. the key itself        deleted if no member is left
//! 5. the module's state    counters, the schedule and the waiters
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

use super::writer::{Found, SetWriter};
use crate::error::Result;
use crate::expiry::timer::Growth;
use crate::format::time::{Deadline, Millis};
use crate::notify::target::{self, MOVING};
use crate::notify::{FeedEntry, feed, link, publish, reset, stream, watch};
use crate::plan::{Change, Departure, Plan, Range, Reason, Write};
use crate::rules::Stream;
use crate::server::header_name;
use crate::set::Shape;
use crate::state;
use crate::stats::{EVENTS_LOST, EXPIRED_MEMBERS};
use crate::tables::KeyId;
use crate::waiting::lines::Lines;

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

pub struct Applied {
    pub joined: usize,
    pub left: usize,
    /// Why some members had to stay, or would have had to.
    pub blocked: Option<String>,
}

/// What step 2 came upon.
#[derive(Default)]
struct Stored<'a> {
    joined: usize,
    expired_unread: usize,
    /// The writes that feeds and watches must hear of, and whether each was a join.
    news: Vec<(Write<'a>, bool)>,
}

fn is_expired(departure: &&Departure) -> bool {
    departure.reason == Reason::Expired
}

impl SetWriter<'_> {
    /// Checks and applies a client's change.
    pub fn make(&mut self, change: &mut Change<'_>) -> Result<Applied> {
        let plan = Plan::check(&mut self.view(), change)?;
        self.apply(plan, WhenBlocked::GoAhead)
    }

    pub(super) fn apply(
        &mut self,
        plan: Plan<'_, '_>,
        when_blocked: WhenBlocked,
    ) -> Result<Applied> {
        let change = plan.into_change();
        let held_back = self.stream_departures(&mut change.departures, when_blocked);
        let stored = self.write_sorted_set(change)?;
        self.notify(&change.departures, &stored.news);
        let blocked = self.delete_if_empty(change).or(held_back);
        self.update_state(change, stored.expired_unread, blocked.is_some());
        let left = stored.expired_unread + change.departures.len();
        Ok(Applied { joined: stored.joined, left, blocked })
    }

    /// Step 1. Takes out of `departures` those that must wait, and returns why.
    fn stream_departures(
        &mut self,
        departures: &mut Vec<Departure>,
        when_blocked: WhenBlocked,
    ) -> Option<String> {
        let (name, rule) =
            (self.name(), self.rule.as_ref().filter(|_| !departures.is_empty())?.clone());
        let moving = when_blocked != WhenBlocked::GoAhead
            && target::any_is_moving(self.key.context_mut(), name, &rule);
        if moving {
            departures.truncate(when_blocked.leave_anyway(departures));
        }
        let stream = rule.notify.stream.as_ref();
        let unstreamed = stream.and_then(|stream| self.stream(stream, departures, when_blocked));
        unstreamed.or(moving.then(|| MOVING.into()))
    }

    fn stream(
        &mut self,
        stream: &Stream,
        departures: &mut Vec<Departure>,
        when_blocked: WhenBlocked,
    ) -> Option<String> {
        let name = self.name();
        let failure = stream::write(self.key.context_mut(), name, stream, departures).err()?;
        let when_blocked = if failure.retryable { when_blocked } else { WhenBlocked::GoAhead };
        departures.truncate(failure.done + when_blocked.leave_anyway(&departures[failure.done..]));
        let lost = stream::announced(&departures[failure.done..]).count();
        if lost > 0 {
            let why = format_args!("members left unstreamed: {}", failure.why);
            EVENTS_LOST.add_and_warn(lost, name.bytes(), why);
        }
        failure.retryable.then_some(failure.why)
    }

    /// Step 2.
    fn write_sorted_set<'a>(&mut self, change: &mut Change<'a>) -> Result<Stored<'a>> {
        if self.has_readers() {
            reset::request_if_unknown(&mut self.view());
        }
        let expired_unread = self.remove_range(change.expired_range.take())?;
        let (before, after) = change.departures.split_at(match change.writes.is_empty() {
            true => change.departures.len(),
            false => change.departures.iter().take_while(is_expired).count(),
        });
        let old_records = change.old_records.iter().map(|record| &**record);
        match (before.is_empty(), change.old_records.is_empty()) {
            (true, true) => {}
            (true, false) if !change.new_records.is_empty() => {
                _ = self.key.remove_quietly(old_records)
            }
            _ => self.key.remove(before.iter().flat_map(Departure::names).chain(old_records)),
        }
        let stored = Stored { expired_unread, ..self.store(change) };
        if !after.is_empty() {
            self.key.remove(after.iter().flat_map(Departure::names));
        }
        Ok(stored)
    }

    /// Whether anyone keeps a copy of the set.
    fn has_readers(&self) -> bool {
        self.is_watched || self.has_feed()
    }

    fn has_feed(&self) -> bool {
        self.rule.as_ref().is_some_and(|rule| rule.notify.feed.is_some())
    }

    fn remove_range(&mut self, range: Option<Range>) -> Result<usize> {
        match range {
            None => Ok(0),
            Some(Range::Scores(scores)) => self.key.remove_scores(scores),
            Some(Range::Few(scores, members)) => Ok(self.key.remove_few(scores, &members)),
            Some(Range::Ranks(ranks)) => self.key.remove_ranks(ranks),
            Some(Range::WholeSet) => {
                let count = self.view().stored_count()?;
                self.key.remove_all();
                Ok(count)
            }
        }
    }

    /// One `ZADD`, with the header if it is new.
    fn store<'a>(&mut self, change: &Change<'a>) -> Stored<'a> {
        let (mut stored, has_readers) = (Stored::default(), self.has_readers());
        if let Some(header) = change.header {
            self.shape = Shape::with_header(header);
        } else if change.writes.is_empty() && change.new_records.is_empty() {
            return stored;
        }
        let header = self.shape.header.filter(|_| change.header.is_some() || self.key.len() == 0);
        let mut zadd = self.key.start_zadd();
        if let Some(header) = header {
            zadd.add(header.score(), header_name());
        }
        for write in change.writes.iter() {
            let joined = zadd.add(write.score, write.member);
            stored.joined += usize::from(joined);
            if has_readers && (joined || write.new_value.is_some()) {
                stored.news.push((*write, joined));
            }
        }
        for record in &change.new_records {
            zadd.add(record.score, &record.member);
        }
        zadd.commit();
        if let Found::Nothing = self.found {
            self.found = Found::AllLive;
        }
        stored
    }

    /// Step 3.
    fn notify(&mut self, departures: &[Departure], news: &[(Write<'_>, bool)]) {
        let count = departures.len() + news.len();
        if count == 0 {
            return;
        }
        let (name, now) = (self.key.name(), self.now);
        let entries = || {
            let left = departures.iter().map(|departure| FeedEntry::left(departure, now));
            left.chain(news.iter().map(|(write, joined)| FeedEntry::written(write, *joined, now)))
        };
        if self.is_watched {
            watch::tell(self.key.context(), name, now, entries());
        }
        let Some(rule) = &self.rule else { return };
        let ctx = self.key.context_mut();
        if rule.notify.feed.is_some() {
            feed::write(ctx, name, rule, count, entries());
        }
        link::remove_departed(ctx, name, rule, departures);
        if rule.notify.publish {
            publish::send(ctx, name, departures);
        }
    }

    /// Step 4. Returns why an empty set has to stay.
    fn delete_if_empty(&mut self, change: &Change<'_>) -> Option<String> {
        let may_be_empty = change.writes.is_empty() && self.key.probable_len() > 0;
        if !(may_be_empty && self.shape.header.is_some() && self.view().is_empty()) {
            return None;
        }
        // The key's arrival is what will make the slot's new owner reset the feed.
        let (name, rule) = (self.name(), self.rule.as_ref().filter(|_| self.has_feed()));
        if rule.is_some_and(|rule| target::any_is_moving(self.key.context_mut(), name, rule)) {
            return Some(MOVING.into());
        }
        self.delete_key();
        None
    }

    /// For a set without members. Beside its header it can hold any number of orphaned records.
    pub(super) fn delete_key(&mut self) {
        if self.key.len() > 1 {
            self.key.remove_all();
        } else {
            self.key.remove([header_name()].into_iter());
        }
    }

    /// Step 5.
    fn update_state(&mut self, change: &Change<'_>, expired_unread: usize, blocked: bool) {
        let expired = expired_unread + change.departures.iter().filter(is_expired).count();
        if expired > 0 {
            EXPIRED_MEMBERS.add(expired);
        }
        self.update_schedule(change, blocked);
        self.wake_waiters(change);
    }

    fn update_schedule(&mut self, change: &Change<'_>, blocked: bool) {
        let (key, layout) = (self.name().bytes(), self.shape.layout);
        if self.key.probable_len() == 0 {
            return state::with(|state| {
                let (ctx, db) = (self.context(), self.context().db());
                state.forget(db, key);
                // Whoever asks for it next is sent to the other node.
                if state.slots.is_migrating(key) {
                    state.key_changed(ctx, db, key);
                }
            });
        }
        let earliest: Option<Deadline> = match change.header {
            _ if blocked && self.view().is_empty() => Some(Deadline::At(self.now)),
            // A narrower window moves every deadline.
            Some(_) => Some(self.view().first_deadline()),
            None => change.writes.iter().map(|write| layout.deadline(write.score)).min(),
        };
        if let Some(deadline) = earliest {
            let info = self.info();
            state::with(|state| state.track(self.context(), key, deadline, info, Growth::Written));
        }
    }

    /// Members that expired unread need no word: their waiters were due at their deadlines.
    fn wake_waiters(&self, change: &Change<'_>) {
        self.tell_waiters(|waiters, key| {
            let left = change.departures.iter().map(|departure| (departure.member.bytes(), None));
            let written = (change.writes.iter())
                .map(|write| (write.member.bytes(), Some(self.shape.layout.deadline(write.score))));
            waiters.members_changed(key, left.chain(written));
        });
    }

    pub(super) fn tell_waiters(&self, tell: impl FnOnce(&mut Lines, KeyId)) {
        if state::has_waiters() {
            state::with(|state| {
                if let Some(key) = state.waiters.find_key(self.context().db(), self.name().bytes())
                {
                    tell(&mut state.waiters, key);
                    state.set_waiters_timer(self.context());
                }
            });
        }
    }

    pub(super) fn tell_key_changed(&self) {
        let ctx = self.context();
        state::with(|state| state.key_changed(ctx, ctx.db(), self.name().bytes()));
    }
}
