//! The header: a member that marks a sorted set as ours and holds its window. It lives in the
//! value, so it goes wherever the server takes the set.

use std::num::NonZeroI64;

use super::layout::{Layout, Scores};
use super::time::{LONGEST_WINDOW, Millis};

pub const NAME: &[u8] = b"__expset__";

/// Far below any time, and small enough for a double to hold every window exactly.
const BASE: Millis = 1_000_000_000_000_000;

pub const SCORES: Scores = score(LONGEST_WINDOW)..=score(0);

pub const fn score(window: Millis) -> f64 {
    -((BASE + window) as f64)
}

/// The layout that a member called [`NAME`] declares, if its score fits too.
pub fn layout(score: f64) -> Option<Layout> {
    let whole = score as Millis;
    (SCORES.contains(&score) && whole as f64 == score).then(|| Layout::with_header(-whole - BASE))
}

/// A header's score, in a form that costs an `Option` no room.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header(NonZeroI64);

impl Header {
    pub fn new(window: Millis) -> Option<Self> {
        NonZeroI64::new(score(window) as i64).map(Self)
    }

    pub fn score(self) -> f64 {
        self.0.get() as f64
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

    #[test]
    fn format_1_scores() {
        assert_eq!(layout(-1e15), Some(Layout::with_header(0)));
        assert_eq!(layout(-1_000_000_000_060_000.0), Some(Layout::with_header(60_000)));
        assert_eq!(layout(score(LONGEST_WINDOW)), Some(Layout::with_header(LONGEST_WINDOW)));
    }

    #[test]
    fn other_scores_are_no_header() {
        let near = [score(-1), score(LONGEST_WINDOW + 1), score(0) - 0.5];
        for score in near.into_iter().chain([0.0, 1e15, f64::NEG_INFINITY, f64::INFINITY]) {
            assert_eq!(layout(score), None, "{score}");
        }
    }
}
