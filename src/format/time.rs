//! Times in milliseconds, and the units that scores are kept in.

use std::ops::Range;

/// A unix time or a duration.
pub type Millis = i64;

/// What counts as a time: from 2001-09-09 to the end of the year 9999. A present-day time in
/// one unit lies outside this range in the other two, so a wrong unit expires nothing.
pub const TIMES: Range<Millis> = 1_000_000_000_000..253_402_300_800_000;

/// Ten calendar years, with as many leap days as they can hold.
pub const MAX_WINDOW: Millis = 3653 * 24 * 60 * 60 * 1000;

/// The first millisecond at which a member has expired. `Never` is later than any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deadline {
    At(Millis),
    Never,
}

impl Deadline {
    pub fn or_max(self) -> Millis {
        match self {
            Self::At(time) => time,
            Self::Never => Millis::MAX,
        }
    }

    /// The time from `origin` to the deadline, as replies carry it: -1 stands for never.
    pub fn counted_from(self, origin: Millis) -> Millis {
        match self {
            Self::At(time) => time - origin,
            Self::Never => -1,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Seconds,
    Millis,
    Micros,
}

impl Unit {
    pub const ALL: [Self; 3] = [Self::Seconds, Self::Millis, Self::Micros];

    pub fn name(self) -> &'static str {
        match self {
            Self::Seconds => "s",
            Self::Millis => "ms",
            Self::Micros => "us",
        }
    }

    /// A time as a score. It takes one floating-point operation, so it never goes down as the
    /// time goes up, and it equals what an application gets from the same decimal digits.
    pub fn score(self, time: Millis) -> f64 {
        match self {
            Self::Seconds => time as f64 / 1000.0,
            Self::Millis => time as f64,
            Self::Micros => time as f64 * 1000.0,
        }
    }

    /// The first whole millisecond that reaches `score`, which must be a time.
    pub fn first_reaching(self, score: f64) -> Millis {
        // Converting back rounds, so `Self::score` has the last word.
        let mut time = (score / self.score(1)) as Millis - 1;
        while self.score(time) < score {
            time += 1;
        }
        time
    }
}
