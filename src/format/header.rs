//! The header: a member that marks a sorted set as ours and holds its window. It lives in the
//! value, so it goes wherever the server takes the set.

use std::num::NonZeroI64;

use super::layout::{Layout, Scores};
use super::time::{MAX_WINDOW, Millis};

pub const NAME: &[u8] = b"__expset__";

/// Far below any time, and small enough for a double to hold every window exactly.
const BASE: i64 = 1_000_000_000_000_000;

/// Every header's score is in here.
pub const SCORES: Scores = -(BASE + MAX_WINDOW) as f64..=-BASE as f64;

/// It holds the score, negated, so that an `Option` of it takes no more room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header(NonZeroI64);

impl Header {
    /// A window of 0 makes a deadline set.
    pub fn new(window: Millis) -> Self {
        Self(NonZeroI64::new(BASE + window).expect("no window is negative"))
    }

    /// What a member called [`NAME`] declares, if its score fits too.
    pub fn from_score(score: f64) -> Option<Self> {
        let whole = -score as i64;
        (SCORES.contains(&score) && whole as f64 == -score).then(|| Self::new(whole - BASE))
    }

    pub fn score(self) -> f64 {
        -self.0.get() as f64
    }

    pub fn layout(self) -> Layout {
        Layout::with_header(self.0.get() - BASE)
    }
}

/// Whether a `Z*STORE` could have made this score from headers, by adding them or by `WEIGHTS`.
/// Points and times, which a member of the same name would have, lie in between.
pub fn could_be_combined(score: f64) -> bool {
    score == 0.0 || score <= -1e9 || score >= BASE as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(score: f64) -> Option<Layout> {
        Header::from_score(score).map(Header::layout)
    }

    fn score(window: Millis) -> f64 {
        Header::new(window).score()
    }

    #[test]
    fn format_1_scores() {
        assert_eq!(layout(-1e15), Some(Layout::with_header(0)));
        assert_eq!(layout(-1_000_000_000_060_000.0), Some(Layout::with_header(60_000)));
        assert_eq!(layout(score(MAX_WINDOW)), Some(Layout::with_header(MAX_WINDOW)));
    }

    #[test]
    fn other_scores_are_no_header() {
        let near = [score(0) + 1.0, score(MAX_WINDOW + 1), score(0) - 0.5];
        for score in near.into_iter().chain([0.0, 1e15, f64::NEG_INFINITY, f64::INFINITY]) {
            assert_eq!(layout(score), None, "{score}");
        }
    }
}
