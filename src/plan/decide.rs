//! What an add does, given what is stored and the options `NX`, `XX`, `GT`, `LT`, `MAXCARD` and
//! `TRIM`. No server calls.

use crate::error::{Error, Result};
use crate::format::layout::Kind;
use crate::format::time::{Deadline, Millis};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Conditions {
    pub nx: bool,
    pub xx: bool,
    pub gt: bool,
    pub lt: bool,
    pub maxcard: Option<usize>,
    pub trim: bool,
}

impl Conditions {
    pub fn validate(&self) -> Result<()> {
        let why = if self.nx && self.xx {
            "NX and XX cannot go together"
        } else if [self.nx, self.gt, self.lt].iter().filter(|given| **given).count() > 1 {
            "only one of NX, GT and LT can be given"
        } else if self.trim && self.maxcard.is_none() {
            "TRIM needs MAXCARD"
        } else {
            return Ok(());
        };
        Err(Error::Syntax(why))
    }

    /// Whether any option could refuse the write. The reply then says whether one did.
    pub fn can_refuse(&self) -> bool {
        self.nx || self.xx || self.gt || self.lt || (self.maxcard.is_some() && !self.trim)
    }

    /// Whether a new member fits. Counting is not free, so `live_count` is asked only if need be.
    pub fn room(&self, live_count: impl FnOnce() -> Result<usize>) -> Result<Room> {
        Ok(match self.maxcard {
            Some(max) if live_count()? >= max => {
                if self.trim {
                    Room::AfterTrim
                } else {
                    Room::Full
                }
            }
            _ => Room::Free,
        })
    }
}

#[derive(Debug, PartialEq)]
pub enum Room {
    Free,
    /// Once the first member in order has been displaced.
    AfterTrim,
    Full,
}

#[derive(Clone, Copy)]
pub struct Situation {
    pub kind: Kind,
    pub now: Millis,
    pub member_is_live: bool,
    /// The deadline of the holder that writes, if that is live.
    pub current: Option<Deadline>,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Refuse,
    /// Accepted, but the stored time stays.
    Keep,
    Store,
    /// The new deadline has passed, so the holder goes.
    Expire,
}

pub fn add(situation: Situation, new: Deadline, conditions: Conditions) -> Action {
    let Conditions { nx, xx, gt, lt, .. } = conditions;
    let will_live = new > Deadline::At(situation.now);
    match (situation.current, situation.kind) {
        _ if nx && situation.member_is_live => Action::Refuse,
        (None, _) if xx || !will_live => Action::Refuse,
        (None, _) => Action::Store,
        (Some(old), _) if (gt && new <= old) || (lt && new >= old) => Action::Refuse,
        // A sighting never moves a member backwards.
        (Some(old), Kind::Window) if new <= old => Action::Keep,
        (Some(_), _) if will_live => Action::Store,
        (Some(_), _) => Action::Expire,
    }
}

#[cfg(test)]
mod tests {
    use super::Action::*;
    use super::*;

    /// The time is 100.
    fn action(kind: Kind, current: Option<Millis>, new: Millis, options: &str) -> Action {
        let [nx, xx, gt, lt] = ["NX", "XX", "GT", "LT"].map(|option| options.contains(option));
        let member_is_live = current.is_some() || options.contains("held");
        let situation =
            Situation { kind, now: 100, member_is_live, current: current.map(Deadline::At) };
        add(situation, Deadline::At(new), Conditions { nx, xx, gt, lt, ..Conditions::default() })
    }

    #[test]
    fn deadlines() {
        for (current, new, options, expected) in [
            (None, 101, "GT", Store),
            (None, 100, "", Refuse),
            (None, 200, "NX, held by another", Refuse),
            (None, 200, "XX, held by another", Refuse),
            (None, 101, "GT, held by another", Store),
            (None, 200, "XX", Refuse),
            (Some(150), 120, "XX", Store),
            (Some(150), 200, "NX", Refuse),
            (Some(150), 150, "GT", Refuse),
            (Some(150), 150, "LT", Refuse),
            (Some(150), 100, "LT", Expire),
            (Some(150), 100, "GT", Refuse),
        ] {
            assert_eq!(action(Kind::Deadline, current, new, options), expected, "{new} {options}");
        }
    }

    #[test]
    fn an_older_sighting_is_accepted_and_changes_nothing() {
        assert_eq!(action(Kind::Window, Some(150), 50, ""), Keep);
        assert_eq!(action(Kind::Window, Some(150), 151, ""), Store);
        assert_eq!(action(Kind::Window, None, 50, ""), Refuse);
    }

    #[test]
    fn a_full_set_refuses_or_trims() {
        let room =
            |maxcard, trim| Conditions { maxcard, trim, ..Conditions::default() }.room(|| Ok(2));
        assert_eq!(room(Some(3), false), Ok(Room::Free));
        assert_eq!(room(Some(2), false), Ok(Room::Full));
        assert_eq!(room(Some(1), true), Ok(Room::AfterTrim));
    }
}
