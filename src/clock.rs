//! The monotonic clock. Deadlines follow the wall clock, but how long something has waited must not.

use std::time::Instant;

use lazy_static::lazy_static;

use crate::format::time::Millis;

/// A monotonic time or a duration.
pub type Micros = i64;

pub const MICROS_PER_MILLI: Micros = 1000;
pub const SECOND: Micros = 1_000_000;

lazy_static! {
    static ref ORIGIN: Instant = Instant::now();
}

pub fn monotonic() -> Micros {
    ORIGIN.elapsed().as_micros() as Micros
}

/// One moment, on both clocks.
#[derive(Clone, Copy)]
pub struct Now {
    pub wall: Millis,
    pub monotonic: Micros,
}

impl Now {
    pub fn at(wall: Millis) -> Self {
        Self { wall, monotonic: monotonic() }
    }

    /// Rounded up, and 0 for a time that has passed.
    pub fn millis_until(self, time: Micros) -> Millis {
        (time - self.monotonic + MICROS_PER_MILLI - 1).max(0) / MICROS_PER_MILLI
    }
}
