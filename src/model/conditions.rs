//! The options that decide whether a member gets in: `NX`, `XX`, `GT`, `LT`, `MAXCARD`, `TRIM`.

use super::error::{Error, Result};
use super::time::Deadline;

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

    /// `current` is `None` for a member that is not live.
    pub fn permit(&self, current: Option<Deadline>, new: Deadline) -> bool {
        match current {
            None => !self.xx,
            Some(current) => !self.nx && (!self.gt || new > current) && (!self.lt || new < current),
        }
    }
}
