//! The limits on inboxes' memory, and what counts towards them.

use std::collections::BTreeMap;

use crate::config;
use crate::error::{Error, Result};

/// Inboxes count towards `maxmemory`, so they get at most one part in this many of it.
const SHARE_OF_MAXMEMORY: usize = 4;
/// However low `maxmemory` is.
const LEAST_TOTAL: usize = 8 << 20;

/// One user, one inbox, and the unread changes in one inbox get these parts of the total.
const USER_SHARE: usize = 2;
const INBOX_SHARE: usize = 4;
const UNREAD_SHARE: usize = 64;
/// Changes leave this part of each limit free, so that slow readers cannot make a lock fail.
const RESERVED_SHARE: usize = 4;

#[derive(Default)]
pub struct Memory {
    total: usize,
    by_user: BTreeMap<Box<[u8]>, usize>,
}

/// What one inbox takes.
#[derive(Default)]
pub struct Account {
    bytes: usize,
    /// The part of that which is unread changes.
    unread: usize,
}

impl Memory {
    pub fn total(&self) -> usize {
        self.total
    }

    fn limit() -> usize {
        match config::maxmemory() {
            0 => config::inbox_memory(),
            max => config::inbox_memory().min((max / SHARE_OF_MAXMEMORY).max(LEAST_TOTAL)),
        }
    }

    pub fn take(&mut self, user: &[u8], account: &mut Account, bytes: usize) -> Result<()> {
        self.take_within(Self::limit(), user, account, bytes)
    }

    fn take_within(
        &mut self,
        limit: usize,
        user: &[u8],
        account: &mut Account,
        bytes: usize,
    ) -> Result<()> {
        let of_user = self.by_user.get_mut(user);
        for (whose, used, max) in [
            ("this inbox", account.bytes, limit / INBOX_SHARE),
            ("this user's inboxes", of_user.as_deref().copied().unwrap_or(0), limit / USER_SHARE),
            ("all inboxes", self.total, limit),
        ] {
            if used + bytes > max {
                return Err(Error::InboxFull(whose, max));
            }
        }
        match of_user {
            Some(used) => *used += bytes,
            None => _ = self.by_user.insert(user.into(), bytes),
        }
        account.bytes += bytes;
        self.total += bytes;
        Ok(())
    }

    pub fn give_back(&mut self, user: &[u8], account: &mut Account, bytes: usize) {
        account.bytes -= bytes;
        self.total -= bytes;
        if let Some(used) = self.by_user.get_mut(user) {
            *used -= bytes;
            if *used == 0 {
                self.by_user.remove(user);
            }
        }
    }

    /// False if the inbox is full.
    pub fn take_for_change(&mut self, user: &[u8], account: &mut Account, bytes: usize) -> bool {
        let limit = Self::limit();
        let fits = account.unread + bytes <= limit / UNREAD_SHARE
            && self.take_within(limit - limit / RESERVED_SHARE, user, account, bytes).is_ok();
        account.unread += if fits { bytes } else { 0 };
        fits
    }

    pub fn give_back_change(&mut self, user: &[u8], account: &mut Account, bytes: usize) {
        account.unread -= bytes;
        self.give_back(user, account, bytes);
    }

    pub fn give_back_all(&mut self, user: &[u8], mut account: Account) {
        let bytes = account.bytes;
        self.give_back(user, &mut account, bytes);
    }
}
