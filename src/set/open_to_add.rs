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
        // A clock out of range would store members that never expire.
        if !TIMES.contains(&now) {
            return Err(Error::ClockOutOfRange);
        }
        let check = |layout: Layout, header: Option<Header>| match header {
            _ if layout.kind != wanted.layout().kind => Err(Error::OtherKind(layout.kind)),
            None => check_rule(layout.window),
            _ => Ok(()),
        };
        let mut key = Key::new(ctx, name, Mode::Write);
        let found = identify(&mut key)?;
        let (layout, header) = found.unwrap_or((wanted.layout(), Some(wanted)));
        let mut set = Self::new(key, layout, header, now);
        set.all_live = found.is_none() || !set.has_expired();
        if found.is_some() && ((set.all_live && !set.is_empty()) || set.has_live()) {
            check(layout, header)?;
            return Ok(set);
        }
        // With no live member the key counts as missing: its kind, window and TTL all go.
        let adopted = set.rule().and_then(|rule| rule.adopt);
        let (layout, header) = adopted.map_or((wanted.layout(), Some(wanted)), |rule| (rule, None));
        check(layout, header)?;
        if found.is_some() {
            if set.can_become(layout, header) && set.keep_backlog() {
                set.set_window(layout.window)?;
                return Ok(set);
            }
            set.expire_all()?;
        }
        (set.layout, set.header, set.all_live) = (layout, header, true);
        Ok(set)
    }

    /// Whether its expired members would stay expired under that layout and header.
    fn can_become(&self, layout: Layout, header: Option<Header>) -> bool {
        (self.layout.kind, self.header.is_some()) == (layout.kind, header.is_some())
            && layout.window <= self.layout.window
    }

    /// Whether to use a set without live members as it is, and leave the announcing of its expired
    /// ones to the timer. If so, it loses its TTL, as a new key would have none.
    fn keep_backlog(&mut self) -> bool {
        let name = self.name();
        self.key.len() > MAX_BACKLOG_FOR_A_COMMAND
            && self.needs_names()
            && (!self.key.has_ttl()
                || self.key.context_mut().write(Native::PERSIST, &[name]).is_ok())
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
