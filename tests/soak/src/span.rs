//! A client knows only that its command ran between sending it and reading the reply.

use std::ops::RangeInclusive;

use harness::unix_ms;

/// A moment that is known to be within these unix ms.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub earliest: i64,
    pub latest: i64,
}

impl Span {
    pub fn exactly(time: i64) -> Self {
        Self { earliest: time, latest: time }
    }

    pub fn of<T>(action: impl FnOnce() -> T) -> (T, Self) {
        let (earliest, result) = (unix_ms(), action());
        (result, Self { earliest, latest: unix_ms() })
    }

    pub fn plus(self, ms: i64) -> Self {
        Self { earliest: self.earliest + ms, latest: self.latest + ms }
    }

    pub fn max(self, other: Self) -> Self {
        Self { earliest: self.earliest.max(other.earliest), latest: self.latest.max(other.latest) }
    }

    pub fn surely_after(self, now: Self) -> bool {
        self.earliest > now.latest
    }

    pub fn maybe_after(self, now: Self) -> bool {
        self.latest > now.earliest
    }

    /// What the live ones of these deadlines, each with its weight, can add up to at this moment.
    pub fn live_weight(self, items: impl Iterator<Item = (Self, i64)>) -> RangeInclusive<i64> {
        items.fold(0..=0, |sum, (deadline, weight)| {
            let weight_if = |live| if live { weight } else { 0 };
            sum.start() + weight_if(deadline.surely_after(self))
                ..=sum.end() + weight_if(deadline.maybe_after(self))
        })
    }
}
