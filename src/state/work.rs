//! Work that an event has noted for a key, to be done when writing is possible.

use crate::format::header::Header;
use crate::format::record::BAND;

/// `follow/repair.rs` explains these.
#[derive(Clone, Copy, PartialEq)]
pub enum Repair {
    RestoreHeader(Header),
    Strip,
}

/// A pass over a set's records.
#[derive(Clone, Copy)]
pub struct Sweep {
    /// The score of the next record.
    pub from: f64,
    /// Whether there was another removal after this pass began.
    pub again: bool,
}

impl Sweep {
    pub const NEW: Self = Self { from: *BAND.start(), again: false };
}
