//! The header: a member that marks a sorted set as ours and holds its window and features. It lives in the
//! value, so it goes wherever the server takes the set.

use std::num::NonZeroI64;

use super::layout::{Layout, Scores};
use super::time::{MAX_WINDOW, Millis};

pub const NAME: &[u8] = b"__expset__";

/// Far below any time, and small enough for a double to hold every window exactly.
const FORMAT_1: i64 = 1_000_000_000_000_000;
/// Between one format 1 header and the sum of two.
const FORMAT_2: i64 = 1_500_000_000_000_000;
/// More than any window.
const PER_FEATURE: i64 = 1_000_000_000_000;

/// Every header's score is in here.
pub const SCORES: Scores = -(FORMAT_2 + 9 * PER_FEATURE) as f64..=-FORMAT_1 as f64;
/// Every mark is in here: the headers, and their sums for as long as a double has room for a half.
pub const MARKS: Scores = -(1_i64 << 52) as f64..=-FORMAT_1 as f64;

/// What a set uses of formats 2 and 3. A set with none of it is in format 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Features(i64);

impl Features {
    pub const NONE: Self = Self(0);
    pub const VALUES: Self = Self(1);
    pub const HOLDERS: Self = Self(2);
    /// Goes with neither of the others.
    pub const WEIGHTS: Self = Self(4);
    /// Format 3: weights, and the records of IDs and settlements. It goes with no other.
    pub const SETTLEMENTS: Self = Self(8);

    pub fn contains(self, feature: Self) -> bool {
        self.0 & feature.0 != 0
    }

    pub fn has_records(self) -> bool {
        self.contains(Self(Self::VALUES.0 | Self::HOLDERS.0 | Self::SETTLEMENTS.0))
    }
}

/// It holds the score, negated, so that an `Option` of it takes no more room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header(NonZeroI64);

impl Header {
    /// A window of 0 makes a deadline set.
    pub fn new(window: Millis, features: Features) -> Self {
        let base = if features == Features::NONE { FORMAT_1 } else { FORMAT_2 };
        let number = base + features.0 * PER_FEATURE + window;
        Self(NonZeroI64::new(number).expect("no window is negative"))
    }

    /// What a member called [`NAME`] declares, if its score fits too.
    pub fn from_score(score: f64) -> Option<Self> {
        let header = Self(NonZeroI64::new(-score as i64).filter(|_| SCORES.contains(&score))?);
        let (window, features) = (header.window(), header.features());
        let in_range = window <= MAX_WINDOW
            && (features.0 <= Features::WEIGHTS.0 || features == Features::SETTLEMENTS);
        (in_range && Self::new(window, features).score() == score).then_some(header)
    }

    pub fn score(self) -> f64 {
        -self.0.get() as f64
    }

    fn window(self) -> Millis {
        self.0.get() % PER_FEATURE
    }

    pub fn features(self) -> Features {
        Features((self.0.get() - FORMAT_2).max(0) / PER_FEATURE)
    }

    pub fn is_weighted(self) -> bool {
        matches!(self.features(), Features::WEIGHTS | Features::SETTLEMENTS)
    }

    pub fn layout(self) -> Layout {
        Layout::with_header(self.window())
    }

    pub fn with(self, feature: Features) -> Self {
        Self::new(self.window(), Features(self.features().0 | feature.0))
    }
}

/// The score that marks a `Z*STORE` result in which [`NAME`] has this one. A header of any format is
/// a whole number, so the mark is none. It is close enough to keep its rank on a replica without it.
pub fn marked(score: f64) -> Option<f64> {
    (score.fract() == 0.0 && is_mark(score - 0.5)).then_some(score - 0.5)
}

/// Any fraction counts, because a second store can average a mark with a header.
pub fn is_mark(score: f64) -> bool {
    MARKS.contains(&score) && score.fract() != 0.0
}

/// Whether a `Z*STORE` could have made this score from headers, by adding them or by `WEIGHTS`.
/// Points and times, which a member of the same name would have, lie in between.
pub fn could_be_combined(score: f64) -> bool {
    score == 0.0 || score <= -1e9 || score >= FORMAT_1 as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(score: f64) -> Option<Layout> {
        Header::from_score(score).map(Header::layout)
    }

    fn score(window: Millis) -> f64 {
        Header::new(window, Features::NONE).score()
    }

    #[test]
    fn format_1_scores() {
        assert_eq!(layout(-1e15), Some(Layout::with_header(0)));
        assert_eq!(layout(-1_000_000_000_060_000.0), Some(Layout::with_header(60_000)));
        assert_eq!(layout(score(MAX_WINDOW)), Some(Layout::with_header(MAX_WINDOW)));
    }

    #[test]
    fn format_2_scores() {
        let header = Header::new(60_000, Features::VALUES).with(Features::HOLDERS);
        assert_eq!(Header::from_score(-1_503_000_000_060_000.0), Some(header));
        assert_eq!(header.layout(), Layout::with_header(60_000));
        let weighted = Header::new(MAX_WINDOW, Features::WEIGHTS);
        assert_eq!(Header::from_score(-1_504_315_619_200_000.0), Some(weighted));
        for score in [-1.5e15, -1.505e15, -1.2e15, -1.501e15 - 0.5, -1.5014e15, -2e15] {
            assert_eq!(Header::from_score(score), None, "{score}");
        }
    }

    #[test]
    fn format_3_scores() {
        let header = Header::new(60_000, Features::SETTLEMENTS);
        assert_eq!(Header::from_score(-1_508_000_000_060_000.0), Some(header));
        assert!(header.is_weighted() && header.features().has_records());
        for score in [-1.506e15, -1.507e15, -1.509e15] {
            assert_eq!(Header::from_score(score), None, "{score}");
        }
    }

    #[test]
    fn a_mark_is_no_header_and_a_header_no_mark() {
        for header in [-1e15, -1_503_000_000_060_000.0, -1_508_000_000_060_000.0] {
            let mark = marked(header).unwrap();
            assert!(!is_mark(header) && is_mark(mark) && is_mark(mark.midpoint(header)));
            assert_eq!((Header::from_score(mark), marked(mark)), (None, None));
            assert!(marked(2.0 * header).is_some_and(is_mark));
        }
        for score in [0.0, -0.5, 1e15, -1e16, f64::NEG_INFINITY] {
            assert!(marked(score).is_none() && !is_mark(score), "{score}");
        }
    }

    #[test]
    fn other_scores_are_no_header() {
        let near = [score(0) + 1.0, score(MAX_WINDOW + 1), score(0) - 0.5];
        for score in near.into_iter().chain([0.0, 1e15, f64::NEG_INFINITY, f64::INFINITY]) {
            assert_eq!(layout(score), None, "{score}");
        }
    }
}
