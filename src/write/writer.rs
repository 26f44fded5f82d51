//! A set that is open for writing. Opening it only looks.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::expiry::schedule::SetInfo;
use crate::expiry::tracking;
use crate::format::header::Header;
use crate::format::time::{Millis, TIMES};
use crate::rules::Rule;
use crate::server::{Context, Mode, Str, WritableKey};
use crate::set::{SetView, Shape};
use crate::{config, state};

pub struct SetWriter<'c> {
    pub(super) key: WritableKey<'c>,
    /// A set that does not exist yet gets its header with its first member.
    pub(super) shape: Shape,
    pub(super) now: Millis,
    pub(super) rule: Option<Arc<Rule>>,
    pub(super) is_watched: bool,
    pub(super) found: Found,
}

/// What is known of the members.
#[derive(Clone, Copy)]
pub(super) enum Found {
    /// The key is missing.
    Nothing,
    /// None is live, so the key counts as missing. The next add gives it this shape.
    Dead(Shape),
    /// None has expired.
    AllLive,
    Any,
}

impl<'c> SetWriter<'c> {
    /// `None` for a missing key. The set may have no live member.
    pub fn open(
        ctx: &'c mut Context,
        name: &'c Str,
        mode: Mode,
        now: Millis,
    ) -> Result<Option<Self>> {
        let rule = config::rule_for(ctx.db(), name.bytes());
        let is_watched = state::is_watched(ctx, name.bytes());
        let (mut key, found) = (WritableKey::new(ctx, name, mode), Found::Any);
        Ok(Shape::of(&mut key)?.map(|shape| Self { key, shape, now, rule, is_watched, found }))
    }

    /// The set to add to, which need not exist yet. It must be of the kind of `wanted`, the header
    /// that a new one would get. `check_rule` fails unless an `ADOPT` rule with a given window would do.
    pub fn open_to_add(
        ctx: &'c mut Context,
        name: &'c Str,
        wanted: Header,
        now: Millis,
        check_rule: impl Fn(Millis) -> Result<()>,
    ) -> Result<Self> {
        // A clock out of range would store members that never expire.
        if !TIMES.contains(&now) {
            return Err(Error::ClockOutOfRange);
        }
        let rule = config::rule_for(ctx.db(), name.bytes());
        let adopted = || rule.as_ref()?.adopt.map(Shape::adopted);
        let fresh = || adopted().unwrap_or_else(|| Shape::with_header(wanted));
        let is_watched = state::is_watched(ctx, name.bytes());
        let mut key = WritableKey::new(ctx, name, Mode::Write);
        let (shape, found) = match Shape::of(&mut key)? {
            None => (fresh(), Found::Nothing),
            Some(shape) => {
                let mut set = SetView::new(&mut key, shape, now);
                match set.has_expired() {
                    false if !set.is_empty() => (shape, Found::AllLive),
                    true if set.has_live() => (shape, Found::Any),
                    _ => (shape, Found::Dead(fresh())),
                }
            }
        };
        check_kind(if let Found::Dead(fresh) = found { fresh } else { shape }, wanted, check_rule)?;
        Ok(Self { key, shape, now, rule, is_watched, found })
    }

    pub fn view(&mut self) -> SetView<'_, 'c> {
        let view = SetView::new(&mut self.key, self.shape, self.now);
        match self.found {
            Found::AllLive => view.known_all_live(),
            _ => view,
        }
    }

    /// After [`Self::open_to_add`]: `None` unless a member is live.
    pub fn live(&mut self) -> Option<SetView<'_, 'c>> {
        matches!(self.found, Found::AllLive | Found::Any).then(|| self.view())
    }

    pub fn name(&self) -> &'c Str {
        self.key.name()
    }

    pub fn context(&self) -> &Context {
        self.key.context()
    }

    /// What the schedule keeps of the set.
    pub fn info(&mut self) -> SetInfo {
        let mut set = SetView::new(&mut self.key, self.shape, self.now);
        tracking::info(&mut set, self.rule.as_ref(), self.is_watched)
    }

    /// Fails unless a client could write to the set now. Commands have been checked already.
    pub fn check_writable(&mut self) -> Result<()> {
        let name = self.name();
        self.key.context_mut().check_writable(name)
    }
}

fn check_kind(
    shape: Shape,
    wanted: Header,
    check_rule: impl Fn(Millis) -> Result<()>,
) -> Result<()> {
    match (shape.header.map(Header::is_weighted), wanted.is_weighted()) {
        (None, true) => Err(Error::WeightsNeedHeader),
        (Some(true), false) => Err(Error::Weighted),
        _ if shape.layout.kind != wanted.layout().kind => Err(Error::OtherKind(shape.layout.kind)),
        (Some(false), true) => Err(Error::NotWeighted),
        (None, false) => check_rule(shape.layout.window),
        _ => Ok(()),
    }
}
