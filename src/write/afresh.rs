//! Making a set ready to be added to: starting afresh if nothing in it is live, and changing its window.

use super::writer::{Found, SetWriter};
use crate::error::Result;
use crate::format::header::Header;
use crate::format::time::Millis;
use crate::plan::{BatchSize, Change};
use crate::server::Native;
use crate::set::Shape;

impl SetWriter<'_> {
    /// A set without live members counts as missing, so its kind, window and TTL all go.
    pub fn start_afresh_if_dead(&mut self) -> Result<()> {
        let Found::Dead(fresh) = self.found else { return Ok(()) };
        self.found = Found::Any;
        let can_stay = self.can_become(fresh);
        if !(can_stay && self.has_long_backlog()) {
            self.expire_all()?;
        }
        // The timer announces the backlog. Or `apply` has kept the header for a migration's sake.
        if can_stay && self.key.len() > 0 && self.drop_ttl() {
            return self.set_window(fresh.layout.window);
        }
        if self.key.len() > 0 {
            self.expire_all()?;
            self.delete_key();
        }
        (self.shape, self.found) = (fresh, Found::Nothing);
        Ok(())
    }

    /// Whether its expired members would stay expired in that shape.
    fn can_become(&self, fresh: Shape) -> bool {
        self.shape.layout.kind == fresh.layout.kind
            && self.shape.header.map(Header::is_weighted) == fresh.header.map(Header::is_weighted)
            && fresh.layout.window <= self.shape.layout.window
    }

    /// A command announces about one batch rather than leave a set without live members standing.
    fn has_long_backlog(&mut self) -> bool {
        let mut size = BatchSize::default();
        self.needs_names()
            && self.view().has_expired()
            && self.key.walk(f64::NEG_INFINITY..=f64::INFINITY).any(|entry| {
                size.add(&entry.member);
                size.is_full()
            })
    }

    /// A new key would have none. False if `PERSIST` has been renamed.
    fn drop_ttl(&mut self) -> bool {
        let name = self.name();
        self.key.expires_at().is_none()
            || self.key.context_mut().write(Native::PERSIST, &[name]).is_ok()
    }

    /// Only for a set with a header, unless the window stays as it is.
    pub fn set_window(&mut self, window: Millis) -> Result<()> {
        if window == self.shape.layout.window {
            return Ok(());
        }
        let header = Some(Header::new(window, self.shape.features()));
        let mut change = Change { header, ..Change::default() };
        // Widening must revive nobody. Narrowing leaves its work to the timer.
        if window > self.shape.layout.window {
            self.expire_all()?;
            change.old_records = self.view().stale_holder_records();
        }
        self.found = Found::Any;
        // Every deadline moves, so no snapshot says any more who has been left out.
        if self.is_watched {
            self.tell_key_changed();
        }
        self.make(&mut change).map(drop)
    }
}
