//! An expiring set: the server's sorted set, seen through a layout at one moment.
//!
//! Reads (`read`, `order`, `operand`) work from the stored data and the clock alone, so no answer
//! can depend on the schedule. A write has three steps:
//!
//! 1. `add`, `remove`, `expire` or `call_log` reads what it needs, and asks `decide` what follows.
//! 2. It describes the result as a `Change`.
//! 3. `apply` makes that change. Only `open_to_add` and `header_repair` write besides.
//!
//! This file recognises a set.

mod add;
mod announce;
mod apply;
mod call_log;
mod change;
mod clashes;
mod decide;
mod expire;
pub mod feed;
pub mod feed_reset;
mod header_repair;
mod holders;
mod links;
mod open_to_add;
mod operand;
mod order;
mod read;
mod records;
mod related;
mod remove;
mod sorted_set;

use std::cell::OnceCell;
use std::sync::Arc;

pub use add::{AddOutcome, AddRequest};
pub use apply::WhenBlocked;
pub use decide::Conditions;
pub use header_repair::{has_copied_header, restore_header, strip_header};
pub use operand::Operand;

use crate::config;
use crate::error::{Error, Result};
use crate::format::header::{self, Header};
use crate::format::layout::Layout;
use crate::format::time::{Deadline, Millis};
use crate::rules::Rule;
use crate::schedule::{Lane, SetInfo};
use crate::server::{Context, Key, KeyType, Mode, Str, header_name};
use crate::tracker::{self, Growth};

/// Up to here, looking for a name is cheaper than seeking a score.
const TINY_SET: usize = 8;

pub struct ExpiringSet<'c> {
    key: Key<'c>,
    layout: Layout,
    /// `None` for an adopted set. A set that does not exist yet gets it with its first member.
    header: Option<Header>,
    now: Millis,
    /// Looked up when first needed: most reads never do.
    rule: OnceCell<Option<Arc<Rule>>>,
    /// Set when a write finds that, under this layout, no member has expired.
    all_live: bool,
}

impl<'c> ExpiringSet<'c> {
    fn new(key: Key<'c>, layout: Layout, header: Option<Header>, now: Millis) -> Self {
        Self { key, layout, header, now, rule: OnceCell::new(), all_live: false }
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
        Ok(identify(&mut key)?.map(|(layout, header)| Self::new(key, layout, header, now)))
    }

    /// For a key that is probably not ours. It rules most out by score, because looking for a
    /// missing name reads the whole of a small set.
    pub fn recognise(ctx: &'c mut Context, name: &'c Str) -> Option<Self> {
        let mut key = Key::new(ctx, name, Mode::Background);
        let may_have_header = key.len() <= TINY_SET || key.has_any(header::SCORES);
        let header = may_have_header.then(|| read_header(&mut key)).flatten();
        let layout = (header.map(Header::layout))
            .or_else(|| adoption(&key).filter(|_| key.key_type() == KeyType::SortedSet))?;
        let now = key.context().now();
        Some(Self::new(key, layout, header, now))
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
        let header = read_header(&mut key);
        Ok(Some(Self::new(key, layout, header, now)))
    }

    pub fn name(&self) -> &'c Str {
        self.key.name()
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    pub fn header(&self) -> Option<Header> {
        self.header
    }

    pub fn now(&self) -> Millis {
        self.now
    }

    /// From here on, reads show the expired members that are still stored.
    pub fn include_expired(&mut self) {
        self.now = 0;
    }

    fn rule(&self) -> Option<&Arc<Rule>> {
        let look_up = || config::rule_for(self.key.context().db(), self.name().bytes());
        self.rule.get_or_init(look_up).as_ref()
    }

    /// What the schedule keeps of the set.
    pub fn info(&mut self) -> SetInfo {
        // Without a header, native readers see a late member. With a rule, its targets do.
        let prompt = self.header.is_none() || self.rule().is_some_and(|rule| rule.has_effect());
        let lane = if prompt { Lane::Prompt } else { Lane::Lazy };
        SetInfo { size: self.key.probable_len(), header: self.header, lane }
    }

    /// When the timer first has work here. A header on its own is due for deletion at once.
    pub fn first_work(&mut self) -> Deadline {
        if self.is_empty() { Deadline::At(self.now) } else { self.first_deadline() }
    }

    pub fn track_as_found(&mut self) {
        let deadline = self.first_work();
        self.track(deadline, Growth::Found);
    }

    /// Makes sure that the timer visits the set by `deadline`.
    pub fn track(&mut self, deadline: Deadline, growth: Growth) {
        let info = self.info();
        tracker::track(self.key.context(), self.name().bytes(), deadline, info, growth);
    }
}

/// The layout of the set at `key`, and its header if it has one. A header outranks a rule.
fn identify(key: &mut Key<'_>) -> Result<Option<(Layout, Option<Header>)>> {
    match read_header(key) {
        Some(header) => Ok(Some((header.layout(), Some(header)))),
        None if holds_sorted_set(key)? => Ok(Some((adoption(key).ok_or(Error::NotAdopted)?, None))),
        None => Ok(None),
    }
}

fn holds_sorted_set(key: &mut Key<'_>) -> Result<bool> {
    match key.key_type() {
        KeyType::SortedSet => Ok(true),
        KeyType::Missing => Ok(false),
        _ => Err(Error::WrongType),
    }
}

fn read_header(key: &mut Key<'_>) -> Option<Header> {
    key.score(header_name()).and_then(Header::from_score)
}

fn adoption(key: &Key<'_>) -> Option<Layout> {
    config::rule_for(key.context().db(), key.name().bytes())?.adopt
}
