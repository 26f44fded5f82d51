//! Making a key ready to be added to: checking its kind, starting afresh if nothing in it is live,
//! and changing its window.

use super::change::Change;
use super::{ExpiringSet, identify};
use crate::error::{Error, Result};
use crate::format::header::Header;
use crate::format::layout::Layout;
use crate::format::time::{Millis, TIMES};
use crate::server::{Context, Key, Mode, Native, Str};

/// A command announces up to this many members rather than leave a set without live ones standing.
const MAX_BACKLOG_FOR_A_COMMAND: usize = 256;

impl<'c> ExpiringSet<'c> {
    /// The set to add to, which need not exist yet. `wanted` is the header that a new one would get.
    /// `check_rule` fails unless an `ADOPT` rule with a given window would do.
    pub fn open_to_add(
        ctx: &'c mut Context,
        name: &'c Str,
        wanted: Header,
        now: Millis,
        check_rule: impl Fn(Millis) -> Result<()>,
    ) -> Result<Self> {
        let (mut set, exists) =
            Self::open_unchanged(Key::new(ctx, name, Mode::Write), wanted, now)?;
        let Some((layout, header)) = set.check_kind(exists, wanted, check_rule)? else {
            return Ok(set);
        };
        if exists {
            let can_stay = set.can_become(layout, header);
            if !(can_stay && set.has_long_backlog()) {
                set.expire_all()?;
            }
            // The timer announces the backlog. Or `apply` has kept the header for a migration's sake.
            if can_stay && set.key.len() > 0 && set.drop_ttl() {
                set.set_window(layout.window)?;
                return Ok(set);
            }
            if set.key.len() > 0 {
                set.expire_all()?;
                set.delete_key();
            }
        }
        (set.layout, set.header, set.all_live) = (layout, header, true);
        Ok(set)
    }

    /// [`Self::open_to_add`] with its errors and without its writes. `None` if nothing is live.
    pub fn open_to_peek(
        ctx: &'c mut Context,
        name: &'c Str,
        wanted: Header,
        now: Millis,
        check_rule: impl Fn(Millis) -> Result<()>,
    ) -> Result<Option<Self>> {
        let (mut set, exists) = Self::open_unchanged(Key::new(ctx, name, Mode::Read), wanted, now)?;
        Ok(set.check_kind(exists, wanted, check_rule)?.is_none().then_some(set))
    }

    /// The set as it is, and whether its key exists.
    fn open_unchanged(mut key: Key<'c>, wanted: Header, now: Millis) -> Result<(Self, bool)> {
        // A clock out of range would store members that never expire.
        if !TIMES.contains(&now) {
            return Err(Error::ClockOutOfRange);
        }
        let found = identify(&mut key)?;
        let (layout, header) = found.unwrap_or((wanted.layout(), Some(wanted)));
        Ok((Self::new(key, layout, header, now), found.is_some()))
    }

    /// Fails unless the set is of the `wanted` kind. With no live member the key counts as missing:
    /// its kind, window and TTL all go, and the result is the layout and header to start afresh with.
    fn check_kind(
        &mut self,
        exists: bool,
        wanted: Header,
        check_rule: impl Fn(Millis) -> Result<()>,
    ) -> Result<Option<(Layout, Option<Header>)>> {
        self.all_live = !exists || !self.has_expired();
        let in_use = exists && ((self.all_live && !self.is_empty()) || self.has_live());
        let fresh = (!in_use).then(|| match self.rule().and_then(|rule| rule.adopt) {
            Some(adopted) => (adopted, None),
            None => (wanted.layout(), Some(wanted)),
        });
        let (layout, header) = fresh.unwrap_or((self.layout, self.header));
        match (header.map(Header::is_weighted), wanted.is_weighted()) {
            (None, true) => Err(Error::WeightsNeedHeader),
            (Some(true), false) => Err(Error::Weighted),
            _ if layout.kind != wanted.layout().kind => Err(Error::OtherKind(layout.kind)),
            (Some(false), true) => Err(Error::NotWeighted),
            (None, false) => check_rule(layout.window).map(|()| fresh),
            _ => Ok(fresh),
        }
    }

    /// Whether its expired members would stay expired under that layout and header.
    fn can_become(&self, layout: Layout, header: Option<Header>) -> bool {
        self.layout.kind == layout.kind
            && self.header.map(Header::is_weighted) == header.map(Header::is_weighted)
            && layout.window <= self.layout.window
    }

    fn has_long_backlog(&mut self) -> bool {
        self.key.len() > MAX_BACKLOG_FOR_A_COMMAND && self.needs_names()
    }

    /// A new key would have none. False if `PERSIST` has been renamed.
    fn drop_ttl(&mut self) -> bool {
        let name = self.name();
        !self.key.has_ttl() || self.key.context_mut().write(Native::PERSIST, &[name]).is_ok()
    }

    /// Only for a set with a header, unless the window stays as it is.
    pub fn set_window(&mut self, window: Millis) -> Result<()> {
        if window == self.layout.window {
            return Ok(());
        }
        let header = Some(Header::new(window, self.features()));
        let mut change = Change { header, ..Change::default() };
        // Widening must revive nobody. Narrowing leaves its work to the timer.
        if window > self.layout.window {
            self.expire_all()?;
            change.old_records = self.stale_holder_records();
        }
        self.all_live = false;
        self.apply_now(change).map(drop)
    }
}
