//! What clients do to a set: adding, renewing and removing members, and changing the window.
//!
//! A write that meets an expired member expels it first, and goes on as if it had never been there.

use super::announce::{Departure, Reason};
use super::{ExpiringSet, adoption, identify};
use crate::model::conditions::Conditions;
use crate::model::error::{Error, Result};
use crate::model::header;
use crate::model::layout::{Kind, Layout};
use crate::model::time::{Deadline, Millis, TIMES};
use crate::server::{Context, Entry, Key, Mode, Native, OwnedStr, Str, header_name};

/// A command announces up to this many members rather than leave an empty set standing.
const MAX_BACKLOG_FOR_A_COMMAND: usize = 256;

pub enum Admission {
    /// The member was not live and now is. `TRIM` may have displaced another for it.
    Joined { displaced: Option<OwnedStr> },
    /// The member was live, the conditions held, and it still is.
    Renewed,
    /// A condition failed, or the time has passed.
    Refused,
}

impl<'c> ExpiringSet<'c> {
    /// The set to add to, which need not exist yet. `window` is 0 for a deadline set.
    /// `fits_rule` says whether an `ADOPT` rule with a given window would do.
    pub fn open_to_add(
        ctx: &'c mut Context,
        name: &'c Str,
        window: Millis,
        now: Millis,
        fits_rule: impl Fn(Millis) -> bool,
    ) -> Result<Self> {
        // A clock out of range would store members that never expire.
        if !TIMES.contains(&now) {
            return Err(Error::ClockOutOfRange);
        }
        let wanted = Layout::with_header(window);
        let check = |layout: Layout, has_header: bool| match layout.kind {
            kind if kind != wanted.kind => Err(Error::OtherKind(kind)),
            _ if !has_header && !fits_rule(layout.window) => {
                Err(Error::WindowFixedByRule(layout.window))
            }
            _ => Ok(()),
        };
        let mut key = Key::new(ctx, name, Mode::Write);
        let found = identify(&mut key)?;
        let (layout, has_header) = found.unwrap_or((wanted, true));
        let mut set = Self::new(key, layout, has_header, now);
        set.all_live = found.is_none() || !set.has_expired();
        if found.is_some() && ((set.all_live && set.stored_count() > 0) || set.has_live()) {
            check(layout, has_header)?;
            return Ok(set);
        }
        // With no live member the key counts as missing: its kind, window and TTL all go.
        let rule = adoption(&set.key);
        let layout = rule.unwrap_or(wanted);
        check(layout, rule.is_none())?;
        let same_kind = (set.layout.kind, set.has_header) == (layout.kind, rule.is_none());
        if found.is_some()
            && same_kind
            && layout.window <= set.layout.window
            && set.keep_backlog()?
        {
            // Its window was the last writer's, and this one would have started afresh.
            set.set_window(layout.window)?;
            return Ok(set);
        }
        if found.is_some() {
            set.evict_all()?;
            set.delete_if_empty();
        }
        (set.layout, set.has_header, set.all_live) = (layout, rule.is_none(), true);
        Ok(set)
    }

    /// Whether a set with no live member can be used as it is, leaving the announcements of its
    /// expired members to the timer. If so, it loses its TTL, as a new key would have none.
    fn keep_backlog(&mut self) -> Result<bool> {
        if self.key.len() <= MAX_BACKLOG_FOR_A_COMMAND || self.audience().is_none() {
            return Ok(false);
        }
        let name = self.name();
        Ok(!self.key.has_ttl() || self.key.context_mut().write(Native::PERSIST, &[name]).is_ok())
    }

    /// Gives `member` the stored time `time`: its deadline, or when it was seen.
    pub fn add(
        &mut self,
        member: &Str,
        time: Deadline,
        conditions: Conditions,
    ) -> Result<Admission> {
        let score = self.score_for(time);
        let will_live = self.layout.is_live(score, self.now);
        let unconditional =
            conditions == Conditions::default() && self.layout.kind == Kind::Deadline;
        // Looking a member up reads the whole of a small set, and storing it does so anyway.
        if unconditional && will_live && self.all_live {
            let joined = self.store(&[(score, member)]) == 1;
            return Ok(if joined {
                Admission::Joined { displaced: None }
            } else {
                Admission::Renewed
            });
        }
        let current = self.meet(member);
        let deadline = self.layout.deadline(score);
        if !conditions.permit(current.map(|current| self.layout.deadline(current)), deadline) {
            return Ok(Admission::Refused);
        }
        match (current, self.layout.kind) {
            (Some(seen), Kind::Window) => {
                if seen < score && self.layout.deadline(seen) != Deadline::Never {
                    self.store(&[(score, member)]);
                }
                Ok(Admission::Renewed)
            }
            (Some(_), Kind::Deadline) if will_live => {
                self.store(&[(score, member)]);
                Ok(Admission::Renewed)
            }
            (Some(_), Kind::Deadline) => {
                self.expel_now(Departure {
                    member: member.hold(),
                    deadline,
                    reason: Reason::Expired,
                });
                Ok(Admission::Refused)
            }
            (None, _) if will_live => self.join(member, score, conditions),
            (None, _) => Ok(Admission::Refused),
        }
    }

    fn join(&mut self, member: &Str, score: f64, conditions: Conditions) -> Result<Admission> {
        let victim = match conditions.maxcard {
            Some(most) if self.live_count()? >= most => match conditions.trim {
                true => self.first_live(1)?.pop(),
                false => return Ok(Admission::Refused),
            },
            _ => None,
        };
        // In before out, or an emptied key would lose its TTL.
        self.store(&[(score, member)]);
        let displaced = victim.as_ref().map(|victim| victim.member.hold());
        if let Some(victim) = victim {
            self.expel_now(self.departure(victim, Reason::Trimmed));
        }
        Ok(Admission::Joined { displaced })
    }

    /// Adds members whose times all leave them live. Returns how many were not live before.
    pub fn add_all(&mut self, members: &[(&Str, Deadline)]) -> usize {
        if !self.all_live {
            for (member, _) in members {
                self.meet(member);
            }
        }
        let entries: Vec<_> =
            members.iter().map(|(member, time)| (self.score_for(*time), *member)).collect();
        self.store(&entries)
    }

    /// Returns how many of the members were live.
    pub fn remove(&mut self, members: &[&Str]) -> usize {
        let live: Vec<&Str> =
            members.iter().copied().filter(|member| self.meet(member).is_some()).collect();
        self.key.remove(live)
    }

    pub fn pop(&mut self, count: usize) -> Result<Vec<Entry>> {
        let first = self.first_live(count)?;
        self.key.remove(first.iter().map(|entry| &*entry.member));
        Ok(first)
    }

    /// Only for a set with a header, unless the window stays as it is.
    pub fn set_window(&mut self, window: Millis) -> Result<()> {
        if window == self.layout.window {
            return Ok(());
        }
        // Widening must revive nobody. Narrowing leaves its work to the timer.
        if window > self.layout.window {
            self.evict_all()?;
        }
        (self.layout.window, self.all_live) = (window, false);
        self.key.store(&[(header::score(window), header_name())]);
        self.earliest_written = self.first_deadline();
        Ok(())
    }

    /// Every write ends with this.
    pub fn delete_if_empty(&mut self) {
        if self.has_header && self.key.probable_len() == 1 && self.key.len() == 1 {
            self.key.remove([header_name()]);
        }
    }

    pub fn earliest_written(&self) -> Deadline {
        self.earliest_written
    }

    /// The member's score if it is live. If it has expired, it is expelled.
    fn meet(&mut self, member: &Str) -> Option<f64> {
        let score = self.stored_score(member)?;
        if self.layout.is_live(score, self.now) {
            return Some(score);
        }
        self.expel_now(self.departure(Entry { member: member.hold(), score }, Reason::Expired));
        None
    }

    fn score_for(&self, time: Deadline) -> f64 {
        match time {
            Deadline::At(time) => self.layout.unit.score(time),
            Deadline::Never => f64::INFINITY,
        }
    }

    /// Returns how many members are new. A new set gets its header in the same command.
    fn store(&mut self, entries: &[(f64, &Str)]) -> usize {
        for (score, _) in entries {
            self.earliest_written = self.earliest_written.min(self.layout.deadline(*score));
        }
        if !self.has_header || self.key.len() > 0 {
            return self.key.store(entries);
        }
        let header = [(header::score(self.layout.window), header_name())];
        self.key.store(&[&header, entries].concat()).saturating_sub(1)
    }
}
