//! The live holders of one member. No server calls.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::format::time::Deadline;

const MAX_HOLDERS: usize = 1000;

/// The holder of a write that names none.
pub const UNNAMED: &[u8] = b"";

/// Each one's name and stored time.
#[derive(Default)]
pub struct Holders<'a>(BTreeMap<&'a [u8], Deadline>);

impl<'a> Holders<'a> {
    /// The holders of a live member whose stored time is `time`, from its live records.
    pub fn new(time: Deadline, recorded: impl Iterator<Item = (&'a [u8], Deadline)>) -> Self {
        // The member's own time has the last word, since a native write may have changed it.
        let mut holders = Self(recorded.map(|(name, own)| (name, own.min(time))).collect());
        if holders.latest() != Some(time) {
            holders.0.insert(UNNAMED, time);
        }
        holders
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn time_of(&self, name: &[u8]) -> Option<Deadline> {
        self.0.get(name).copied()
    }

    /// The member's time, or `None` if nobody holds it.
    pub fn latest(&self) -> Option<Deadline> {
        self.0.values().copied().max()
    }

    pub fn set(&mut self, name: &'a [u8], time: Deadline) -> Result<()> {
        if self.len() >= MAX_HOLDERS && !self.0.contains_key(name) {
            return Err(Error::TooManyHolders(MAX_HOLDERS));
        }
        self.0.insert(name, time);
        Ok(())
    }

    /// False if there is no such holder.
    pub fn remove(&mut self, name: &[u8]) -> bool {
        self.0.remove(name).is_some()
    }

    /// Due soonest first, with ties by bytes.
    pub fn in_order(&self) -> Vec<(&'a [u8], Deadline)> {
        let mut all: Vec<_> = self.0.iter().map(|(name, time)| (*name, *time)).collect();
        all.sort_by_key(|(_, time)| *time);
        all
    }

    /// Those that need a record. The unnamed holder on its own needs none.
    pub fn into_recorded(mut self) -> BTreeMap<&'a [u8], Deadline> {
        if self.len() == 1 {
            self.remove(UNNAMED);
        }
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::Deadline::At;
    use super::*;

    fn holders(time: i64, recorded: &[(&'static str, i64)]) -> Holders<'static> {
        Holders::new(At(time), recorded.iter().map(|(name, time)| (name.as_bytes(), At(*time))))
    }

    #[test]
    fn the_members_time_outranks_its_records() {
        assert_eq!(holders(9, &[]).in_order(), [(UNNAMED, At(9))]);
        assert_eq!(holders(9, &[("a", 5)]).in_order(), [(&b"a"[..], At(5)), (UNNAMED, At(9))]);
        assert_eq!(holders(3, &[("a", 5)]).in_order(), [(&b"a"[..], At(3))]);
    }

    #[test]
    fn the_unnamed_holder_is_recorded_only_beside_another() {
        assert!(holders(9, &[]).into_recorded().is_empty());
        assert_eq!(holders(9, &[("a", 5)]).into_recorded().len(), 2);
        assert_eq!(holders(5, &[("a", 5)]).into_recorded().len(), 1);
    }

    #[test]
    fn a_full_member_can_still_be_renewed() {
        let names: Vec<_> = (0..MAX_HOLDERS).map(|n| n.to_string()).collect();
        let mut full = Holders::new(At(1), names.iter().map(|name| (name.as_bytes(), At(1))));
        assert_eq!(full.set(b"7", At(2)), Ok(()));
        assert_eq!(full.set(UNNAMED, At(2)), Err(Error::TooManyHolders(MAX_HOLDERS)));
    }
}
