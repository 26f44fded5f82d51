//! Where one set's scores lie, and what that suggests they are.
//!
//! The number line is cut at fixed edges: the same moments around now, once in each unit. A time of
//! our own day in one unit is far from any in the other two, so the three runs do not overlap.

use std::array;
use std::ops::{Range, RangeInclusive};

use serde::Serialize;

pub const MINUTE: i64 = 60;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
pub const YEAR: i64 = 365 * DAY;
/// A writer's clock may be this many seconds ahead of the server's.
pub const SKEW: i64 = 5;

/// In seconds from now. A score before the first or after the last is not believed to be a time.
pub const MOMENTS: [i64; 15] = [
    -10 * YEAR,
    -YEAR,
    -180 * DAY,
    -30 * DAY,
    -7 * DAY,
    -DAY,
    -HOUR,
    -MINUTE,
    0,
    SKEW,
    HOUR,
    DAY,
    30 * DAY,
    YEAR,
    10 * YEAR,
];
/// The spans between the moments.
pub const AGES: usize = MOMENTS.len() - 1;

/// To the module, times start in 2001.
const FIRST_TIME_MS: i64 = 1_000_000_000_000;
/// Programs write "never" as 0, -1, infinity or a huge number such as 2^63.
const HUGE: f64 = 1e16;
/// A position's score has 52 bits. Hardly anybody lives where it is lower than this.
const POSITIONS: Range<f64> = 1e14..(1u64 << 52) as f64;

/// Each unit's run starts with the module's first time.
const RUN: usize = 1 + MOMENTS.len();
/// Zero, the three runs, and `HUGE`.
const EDGES: usize = 1 + 3 * RUN + 1;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Unit {
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "ms")]
    Millis,
    #[serde(rename = "us")]
    Micros,
}

impl Unit {
    pub const ALL: [Self; 3] = [Self::Seconds, Self::Millis, Self::Micros];

    pub fn name(self) -> &'static str {
        ["s", "ms", "us"][self as usize]
    }

    fn score(self, unix_ms: i64) -> f64 {
        match self {
            Self::Seconds => unix_ms as f64 / 1000.0,
            Self::Millis => unix_ms as f64,
            Self::Micros => unix_ms as f64 * 1000.0,
        }
    }

    fn first_edge(self) -> usize {
        1 + self as usize * RUN
    }
}

/// What a set's times say, and so which kind of rule fits it.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Deadlines,
    Sightings {
        /// A known program's default, in seconds. It is one of [`MOMENTS`] ago.
        usual_window: Option<i64>,
    },
}

pub struct Edges {
    scores: [f64; EDGES],
    now_ms: i64,
}

impl Edges {
    pub fn at(now_ms: i64) -> Self {
        let mut scores = vec![0.0];
        for unit in Unit::ALL {
            scores.push(unit.score(FIRST_TIME_MS - 1));
            let moments = MOMENTS.map(|moment| (now_ms + moment * 1000).max(FIRST_TIME_MS));
            scores.extend(moments.map(|moment| unit.score(moment)));
        }
        scores.push(HUGE);
        Self { scores: array::from_fn(|index| scores[index]), now_ms }
    }

    pub fn scores(&self) -> [f64; EDGES] {
        self.scores
    }

    /// The edges that have some of a set's scores above them, and some not.
    pub fn between(&self, lowest: f64, highest: f64) -> Range<usize> {
        let first_not_below = |score| self.scores.partition_point(|edge| *edge < score);
        first_not_below(lowest)..first_not_below(highest.max(lowest))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Times(Unit),
    Positions,
    Numbers,
    /// Only scores that programs use for "never", which fit any kind.
    Blank,
}

pub struct Scores {
    members: u64,
    span: RangeInclusive<f64>,
    now_ms: i64,
    /// How many scores are at most each edge.
    up_to: [u64; EDGES],
}

impl Scores {
    /// `counts` are for [`Edges::between`] the ends of `span`. Writes may have come between them.
    pub fn new(edges: &Edges, members: u64, span: RangeInclusive<f64>, counts: &[u64]) -> Self {
        let inner = edges.between(*span.start(), *span.end());
        let mut so_far = 0;
        let up_to = array::from_fn(|edge| {
            if edge >= inner.start {
                let count = counts.get(edge - inner.start).copied().unwrap_or(members);
                so_far = count.clamp(so_far, members);
            }
            so_far
        });
        Self { members, span, now_ms: edges.now_ms, up_to }
    }

    pub fn kind(&self) -> Kind {
        let telling = self.up_to[EDGES - 1] - self.up_to[0];
        let fits = |unit: &Unit| self.ages(*unit).iter().sum::<u64>() * 10 >= telling * 9;
        let is_position = |score: &f64| POSITIONS.contains(score) && score.fract() == 0.0;
        match Unit::ALL.into_iter().find(fits) {
            _ if telling == 0 => Kind::Blank,
            Some(unit) => Kind::Times(unit),
            None if is_position(self.span.start()) && is_position(self.span.end()) => {
                Kind::Positions
            }
            None => Kind::Numbers,
        }
    }

    /// How many members lie between each two of [`MOMENTS`].
    pub fn ages(&self, unit: Unit) -> [u64; AGES] {
        let moments = &self.up_to[unit.first_edge() + 1..];
        array::from_fn(|age| moments[age + 1] - moments[age])
    }

    /// Members from before the first of [`MOMENTS`], which a rule would take for times all the same.
    pub fn ancient(&self, unit: Unit) -> u64 {
        self.up_to[unit.first_edge() + 1] - self.up_to[unit.first_edge()]
    }

    /// Whether a rule in that unit could take a member, now or within years.
    pub fn is_exposed_to(&self, unit: Unit) -> bool {
        self.up_to[unit.first_edge() + RUN - 1] > self.up_to[unit.first_edge()]
    }

    /// A writer that renews a key's TTL gives it the lifetime of the newest member. If the scores
    /// span no more than that, either something trims the set, or the key goes before it can grow.
    pub fn is_bounded_by(&self, key_ttl_ms: i64, unit: Unit) -> bool {
        let (oldest, newest) = (self.span.start(), self.span.end());
        let key_deadline =
            unit.score(self.now_ms.saturating_add(key_ttl_ms).saturating_add(SKEW * 1000));
        newest - oldest <= key_deadline - newest
    }

    /// In seconds from now, were the scores microseconds.
    pub fn highest_as_micros(&self) -> f64 {
        (self.span.end() / 1000.0 - self.now_ms as f64) / 1000.0
    }

    /// Microseconds are often made from milliseconds. A position ends in 000 only by chance.
    pub fn has_round_ends(&self) -> bool {
        self.members > 1 && self.span.start() % 1000.0 == 0.0 && self.span.end() % 1000.0 == 0.0
    }
}
