//! An expiring set: the server's sorted set, seen through a layout at one moment.
//!
//! This file recognises one, and answers what needs no order. Nothing in this layer knows of the
//! schedule, so no answer can depend on it.

mod announce;
mod expire;
mod header_repair;
mod operand;
mod order;
mod sorted_set;
mod write;

pub use expire::OnStreamFailure;
pub use header_repair::{has_copied_header, restore_header, strip_header};
pub use operand::Operand;
pub use write::Admission;

use crate::config;
use crate::model::error::{Error, Result};
use crate::model::header::{self, Header};
use crate::model::layout::{Kind, Layout};
use crate::model::time::{Deadline, Millis};
use crate::server::{Context, Entry, Key, KeyType, Mode, OwnedStr, Str, header_name};

pub struct ExpiringSet<'c> {
    key: Key<'c>,
    layout: Layout,
    has_header: bool,
    now: Millis,
    /// The earliest deadline that writes through this value have made.
    earliest_written: Deadline,
    /// Set when a write finds that, under this layout, no member has expired.
    all_live: bool,
}

impl<'c> ExpiringSet<'c> {
    fn new(key: Key<'c>, layout: Layout, has_header: bool, now: Millis) -> Self {
        Self { key, layout, has_header, now, earliest_written: Deadline::Never, all_live: false }
    }

    /// `None` for a missing key. The set may have no live member.
    pub fn open(
        ctx: &'c mut Context,
        name: &'c Str,
        mode: Mode,
        now: Millis,
    ) -> Result<Option<Self>> {
        Self::from_key(Key::new(ctx, name, mode), now)
    }

    fn from_key(mut key: Key<'c>, now: Millis) -> Result<Option<Self>> {
        Ok(identify(&mut key)?.map(|(layout, has_header)| Self::new(key, layout, has_header, now)))
    }

    /// For a key that is probably not ours. It rules most out by score, because looking for a
    /// missing name reads the whole of a small set.
    pub fn recognise(ctx: &'c mut Context, name: &'c Str) -> Option<Self> {
        let mut key = Key::new(ctx, name, Mode::Background);
        let header = key.has_any(header::SCORES).then(|| read_header(&mut key)).flatten();
        let layout =
            header.or_else(|| adoption(&key).filter(|_| key.key_type() == KeyType::SortedSet))?;
        let now = key.context().now();
        Some(Self::new(key, layout, header.is_some(), now))
    }

    /// Any sorted set, as `layout` would read it.
    pub fn preview(
        ctx: &'c mut Context,
        name: &'c Str,
        layout: Layout,
        now: Millis,
    ) -> Result<Option<Self>> {
        let mut key = Key::new(ctx, name, Mode::Read);
        if !holds_sorted_set(&mut key)? {
            return Ok(None);
        }
        let has_header = read_header(&mut key).is_some();
        Ok(Some(Self::new(key, layout, has_header, now)))
    }

    pub fn name(&self) -> &'c Str {
        self.key.name()
    }

    pub fn context(&self) -> &Context {
        self.key.context()
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn has_header(&self) -> bool {
        self.has_header
    }

    pub fn header(&self) -> Option<Header> {
        Header::new(self.layout.window).filter(|_| self.has_header)
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    /// Reads the set as if its window were at most `window`.
    pub fn read_within<T>(
        &mut self,
        window: Millis,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        // With no live member there is no set, and so no wrong kind.
        if self.layout.kind == Kind::Deadline && self.has_live() {
            return Err(Error::WithinOnDeadlineSet);
        }
        let whole = self.layout;
        self.layout = whole.within(window);
        let answer = read(self);
        self.layout = whole;
        answer
    }

    /// Live and expired members alike.
    pub fn stored_count(&mut self) -> usize {
        self.key.len().saturating_sub(self.has_header.into())
    }

    /// [`Self::stored_count`] for the schedule, which needs only a hint.
    pub fn probable_count(&mut self) -> usize {
        self.key.probable_len().saturating_sub(self.has_header.into())
    }

    pub fn expired_count(&mut self) -> Result<usize> {
        self.key.count(self.layout.expired(self.now))
    }

    pub fn live_count(&mut self) -> Result<usize> {
        Ok(self.stored_count() - self.expired_count()?)
    }

    pub fn pending_count(&mut self) -> Result<usize> {
        self.key.count(self.layout.pending(self.now))
    }

    pub fn has_expired(&mut self) -> bool {
        self.key.has_any(self.layout.expired(self.now))
    }

    fn has_live(&mut self) -> bool {
        !self.key.walk_back(self.layout.pending(self.now)).is_done() || self.has_persistent()
    }

    fn has_persistent(&mut self) -> bool {
        let header = usize::from(self.has_header);
        self.key.has_any(self.layout.above_times())
            || self.key.walk(self.layout.below_times()).pass(header + 1) > header
    }

    /// `None` unless the member is live.
    pub fn deadline_of(&mut self, member: &Str) -> Option<Deadline> {
        self.live_score(member).map(|score| self.layout.deadline(score))
    }

    pub fn contains(&mut self, member: &Str) -> bool {
        self.live_score(member).is_some()
    }

    fn live_score(&mut self, member: &Str) -> Option<f64> {
        self.stored_score(member).filter(|score| self.layout.is_live(*score, self.now))
    }

    fn stored_score(&mut self, member: &Str) -> Option<f64> {
        self.key.score(member).filter(|score| !self.is_header(member, *score))
    }

    fn is_header(&self, member: &Str, score: f64) -> bool {
        self.has_header && header::SCORES.contains(&score) && member.bytes() == header::NAME
    }

    /// The earliest deadline in the set, passed or not.
    pub fn first_deadline(&mut self) -> Deadline {
        let first = self.key.walk(self.layout.times()).next();
        self.deadline_of_entry(first)
    }

    /// The earliest deadline that has yet to pass.
    pub fn next_deadline(&mut self) -> Deadline {
        let next = self.key.walk(self.layout.pending(self.now)).next();
        self.deadline_of_entry(next)
    }

    /// When the last live member goes.
    pub fn last_deadline(&mut self) -> Deadline {
        if self.has_persistent() {
            return Deadline::Never;
        }
        let last = self.key.walk_back(self.layout.pending(self.now)).next();
        last.map_or(Deadline::At(self.now), |entry| self.layout.deadline(entry.score))
    }

    fn deadline_of_entry(&self, entry: Option<Entry>) -> Deadline {
        entry.map_or(Deadline::Never, |entry| self.layout.deadline(entry.score))
    }

    /// One step of a scan: the next cursor, and the live members that it found.
    pub fn scan(
        &mut self,
        cursor: u64,
        pattern: Option<&Str>,
        count: i64,
    ) -> Result<(OwnedStr, Vec<Entry>)> {
        if !self.has_live() {
            return Ok((OwnedStr::integer(0), Vec::new()));
        }
        let (cursor, mut found) = self.key.scan(cursor, pattern, count)?;
        found.retain(|entry| {
            self.layout.is_live(entry.score, self.now)
                && !self.is_header(&entry.member, entry.score)
        });
        Ok((cursor, found))
    }
}

/// The layout of the set at `key`, and whether a header gave it. A header outranks a rule.
fn identify(key: &mut Key<'_>) -> Result<Option<(Layout, bool)>> {
    match read_header(key) {
        Some(layout) => Ok(Some((layout, true))),
        None if holds_sorted_set(key)? => {
            Ok(Some((adoption(key).ok_or(Error::NotAdopted)?, false)))
        }
        None => Ok(None),
    }
}

fn holds_sorted_set(key: &mut Key<'_>) -> Result<bool> {
    match key.key_type() {
        KeyType::SortedSet => Ok(true),
        KeyType::Missing => Ok(false),
        KeyType::Set | KeyType::Other => Err(Error::WrongType),
    }
}

fn read_header(key: &mut Key<'_>) -> Option<Layout> {
    key.score(header_name()).and_then(header::layout)
}

fn adoption(key: &Key<'_>) -> Option<Layout> {
    config::adoption(key.context().db(), key.name().bytes())
}
