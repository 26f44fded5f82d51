//! A member of a weighted set: one call, whose name carries the running total.

pub const MAX_WEIGHT: i64 = 1_000_000_000_000;

/// 2^64 calls of the greatest weight total under 2^104, so nothing overflows. The arithmetic
/// saturates only for the sake of names that a native command has made up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    /// How many calls came before. Its fixed width orders calls of the same millisecond.
    sequence: u64,
    /// The weight of those calls.
    pub total_before: u128,
    weight: u64,
}

impl Call {
    pub fn after(last: Option<Self>, weight: u64) -> Self {
        Self {
            sequence: last.map_or(0, |last| last.sequence.saturating_add(1)),
            total_before: last.map_or(0, Self::total_after),
            weight,
        }
    }

    pub fn total_after(self) -> u128 {
        self.total_before.saturating_add(self.weight.into())
    }

    pub fn name(self) -> String {
        format!("{:016x}:{}:{}", self.sequence, self.total_before, self.weight)
    }

    pub fn parse(name: &[u8]) -> Option<Self> {
        let (sequence, rest) = str::from_utf8(name).ok()?.split_once(':')?;
        let (total_before, weight) = rest.split_once(':').filter(|_| sequence.len() == 16)?;
        Some(Self {
            sequence: u64::from_str_radix(sequence, 16).ok()?,
            total_before: total_before.parse().ok()?,
            weight: weight.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_carry_the_total_and_sort_in_order() {
        let calls = std::iter::successors(Some(Call::after(None, 7)), |last| {
            Some(Call::after(Some(*last), 0))
        });
        let names: Vec<_> = calls.take(300).map(Call::name).collect();
        assert_eq!(names[..2], ["0000000000000000:0:7", "0000000000000001:7:0"]);
        assert!(names.is_sorted_by(|a, b| a < b));
        assert!(names.iter().all(|name| Call::parse(name.as_bytes()).unwrap().name() == *name));
    }

    #[test]
    fn other_names_are_no_calls() {
        for name in ["", "a", "1:2:3", "0000000000000000:-1:7", "0000000000000000:0:7:"] {
            assert_eq!(Call::parse(name.as_bytes()), None, "{name}");
        }
    }
}
