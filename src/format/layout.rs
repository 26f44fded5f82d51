//! What a set's scores mean. One formula serves every kind of set: a member has expired when
//! `score <= cutoff(now)`. Answers about one member and about ranges both come from it.

use std::ops::RangeInclusive;

use super::time::{Deadline, Millis, TIMES, Unit};

pub type Scores = RangeInclusive<f64>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A score says when the member is due.
    Deadline,
    /// A score says when the member was last seen.
    Window,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Deadline => "deadline",
            Self::Window => "window",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    pub kind: Kind,
    pub unit: Unit,
    /// How long a member outlives its score: a window set's window, or a rule's `GRACE`.
    pub window: Millis,
}

impl Layout {
    /// The layout of a set with a header. A window of 0 makes a deadline set.
    pub fn with_header(window: Millis) -> Self {
        let kind = if window == 0 { Kind::Deadline } else { Kind::Window };
        Self { kind, unit: Unit::Millis, window }
    }

    fn cutoff(self, now: Millis) -> f64 {
        self.unit.score(now - self.window)
    }

    /// The scores that are times. A member with any other score is persistent.
    pub fn times(self) -> Scores {
        self.unit.score(TIMES.start)..=self.unit.score(TIMES.end).next_down()
    }

    pub fn below_times(self) -> Scores {
        f64::NEG_INFINITY..=self.times().start().next_down()
    }

    pub fn above_times(self) -> Scores {
        self.times().end().next_up()..=f64::INFINITY
    }

    pub fn expired(self, now: Millis) -> Scores {
        let (first, last) = self.times().into_inner();
        first..=self.cutoff(now).min(last)
    }

    /// The times that have yet to expire.
    pub fn pending(self, now: Millis) -> Scores {
        let (first, last) = self.times().into_inner();
        self.cutoff(now).next_up().max(first)..=last
    }

    /// The score that stores a time.
    pub fn score(self, time: Deadline) -> f64 {
        match time {
            Deadline::At(time) => self.unit.score(time),
            Deadline::Never => f64::INFINITY,
        }
    }

    /// The deadline of a member or holder with this stored time.
    pub fn deadline_for(self, time: Deadline) -> Deadline {
        self.deadline(self.score(time))
    }

    /// The time that a score stores.
    pub fn time(self, score: f64) -> Deadline {
        Self { window: 0, ..self }.deadline(score)
    }

    pub fn is_live(self, score: f64, now: Millis) -> bool {
        !self.expired(now).contains(&score)
    }

    pub fn deadline(self, score: f64) -> Deadline {
        if self.times().contains(&score) {
            Deadline::At(self.unit.first_reaching(score) + self.window)
        } else {
            Deadline::Never
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::format::time::MAX_WINDOW;
    use crate::seeded;

    const NOW: Millis = 1_798_216_216_123;

    fn layout(unit: Unit, window: Millis) -> Layout {
        Layout { kind: Kind::Window, unit, window }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_deadline_is_the_first_millisecond_that_the_formula_holds(
            unit in prop::sample::select(&Unit::ALL[..]),
            window in 0..=MAX_WINDOW,
            time in TIMES.start + 1..TIMES.end - 1,
            fraction in prop_oneof![Just(0.0), 0.0..1.0],
            nudge in prop::sample::select(&[f64::next_down as fn(f64) -> f64, f64::abs, f64::next_up][..]),
        ) {
            let layout = layout(unit, window);
            let score = nudge(unit.score(time) + fraction * unit.score(1));
            let deadline = layout.deadline(score).counted_from(0);
            prop_assert!(layout.is_live(score, deadline - 1));
            prop_assert!(layout.pending(deadline - 1).contains(&score));
            prop_assert!(!layout.is_live(score, deadline));
            prop_assert!(!layout.pending(deadline).contains(&score));
        }

        #[test]
        fn a_whole_millisecond_survives_every_unit(
            unit in prop::sample::select(&Unit::ALL[..]),
            time in TIMES,
        ) {
            prop_assert_eq!(layout(unit, 0).deadline(unit.score(time)), Deadline::At(time));
        }

        #[test]
        fn every_score_is_in_exactly_one_range(
            unit in prop::sample::select(&Unit::ALL[..]),
            score in prop_oneof![any::<f64>(), 0.0..3e11, 0.0..3e14, 0.0..3e17],
            now in 0..2 * TIMES.end,
        ) {
            let layout = layout(unit, 60_000);
            let ranges =
                [layout.below_times(), layout.expired(now), layout.pending(now), layout.above_times()];
            prop_assert_eq!(ranges.iter().filter(|range| range.contains(&score)).count(), 1);
        }
    }

    #[test]
    fn scores_that_are_not_times_never_expire() {
        for unit in Unit::ALL {
            let other_units = Unit::ALL.into_iter().filter(|other| *other != unit);
            let scores = [f64::INFINITY, f64::NEG_INFINITY, -1.0, 0.0, 4200.0];
            for score in other_units.map(|other| other.score(NOW)).chain(scores) {
                assert_eq!(layout(unit, 0).deadline(score), Deadline::Never);
                assert!(layout(unit, 0).is_live(score, TIMES.end * 2));
            }
        }
    }
}
