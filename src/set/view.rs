//! A set as it looks at one moment.

use super::shape::{Recognised, Shape};
use crate::error::Result;
use crate::format::header::{Features, Header};
use crate::format::layout::{Layout, Scores};
use crate::format::time::{Deadline, Millis};
use crate::server::{Key, Str};

pub struct SetView<'k, 'c> {
    pub(super) key: &'k mut Key<'c>,
    pub(super) layout: Layout,
    pub(super) header: Option<Header>,
    now: Millis,
    cutoff: Cutoff,
    /// Whether it is known that no member has expired, which saves a seek.
    pub(super) all_live: bool,
}

/// Which members the view takes for expired.
#[derive(Clone, Copy)]
enum Cutoff {
    DueByNow,
    /// All that are stored count as live.
    None,
}

impl<'k, 'c> SetView<'k, 'c> {
    pub fn new(key: &'k mut Key<'c>, shape: Shape, now: Millis) -> Self {
        Self {
            key,
            layout: shape.layout,
            header: shape.header,
            now,
            cutoff: Cutoff::DueByNow,
            all_live: false,
        }
    }

    /// `None` for a missing key. The set may have no live member.
    pub fn open(key: &'k mut Key<'c>, now: Millis) -> Result<Option<Self>> {
        Ok(Shape::of(key)?.map(|shape| Self::new(key, shape, now)))
    }

    /// [`Self::open`] for a key that is probably not ours.
    pub fn recognise(key: &'k mut Key<'c>) -> Option<Self> {
        let Recognised::Set(shape) = Shape::recognise(key) else { return None };
        let now = key.context().now();
        Some(Self::new(key, shape, now))
    }

    /// The set as if it had this window.
    pub fn with_window(&mut self, window: Millis) -> SetView<'_, 'c> {
        let all_live = self.all_live && window == self.layout.window;
        SetView { key: self.key, layout: Layout { window, ..self.layout }, all_live, ..*self }
    }

    /// For a caller that has seen that no member has expired.
    pub fn known_all_live(self) -> Self {
        Self { all_live: true, ..self }
    }

    /// The set as if its window were at most `window`.
    pub fn within(&mut self, window: Millis) -> SetView<'_, 'c> {
        self.with_window(window.min(self.layout.window))
    }

    /// The set with the expired members that are still stored.
    pub fn with_expired(&mut self) -> SetView<'_, 'c> {
        SetView { key: self.key, cutoff: Cutoff::None, ..*self }
    }

    pub fn key(&mut self) -> &mut Key<'c> {
        self.key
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

    pub fn features(&self) -> Features {
        self.header.map_or(Features::NONE, Header::features)
    }

    pub fn has_records(&self) -> bool {
        self.features().has_records()
    }

    pub fn is_weighted(&self) -> bool {
        self.header.is_some_and(Header::is_weighted)
    }

    fn judged_at(&self) -> Millis {
        match self.cutoff {
            Cutoff::DueByNow => self.now,
            Cutoff::None => 0,
        }
    }

    pub fn expired_scores(&self) -> Scores {
        self.layout.expired(self.judged_at())
    }

    /// The times that have yet to expire.
    pub fn pending_scores(&self) -> Scores {
        self.layout.pending(self.judged_at())
    }

    pub fn is_live(&self, score: f64) -> bool {
        self.layout.is_live(score, self.judged_at())
    }

    /// For a holder's stored time.
    pub fn is_live_time(&self, time: Deadline) -> bool {
        self.is_live(self.layout.score(time))
    }
}
