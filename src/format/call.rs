//! A limiter's calls as members. In a weighted set, one member is one call, and its name carries the
//! running total. In a counted set, one member is one unit of cost.

use std::io::Write;

pub const MAX_ID_BYTES: usize = 128;
pub const MAX_COST: i64 = 10_000;
pub const MAX_WEIGHT: i64 = 1_000_000_000_000;

/// 2^64 calls of the greatest weight total under 2^104, so nothing overflows. The arithmetic
/// saturates only for the sake of names that a native command has made up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    /// How many calls came before. Its fixed width orders calls of the same millisecond.
    pub sequence: u64,
    /// The weight of those calls.
    pub total_before: u128,
    /// As first recorded. A settlement leaves it, and stores a correction.
    pub weight: u64,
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

    pub fn name(self, id: Option<&[u8]>) -> Vec<u8> {
        let mut name = Vec::with_capacity(48 + id.map_or(0, <[u8]>::len));
        // Writing to a vector cannot fail.
        _ = write!(name, "{:016x}:{}:{}", self.sequence, self.total_before, self.weight);
        if let Some(id) = id {
            name.push(b':');
            name.extend(id);
        }
        name
    }

    pub fn parse(name: &[u8]) -> Option<Self> {
        Some(Self::parse_with_id(name)?.0)
    }

    pub fn parse_with_id(name: &[u8]) -> Option<(Self, Option<&[u8]>)> {
        let (sequence, [b':', rest @ ..]) = name.split_at_checked(16)? else { return None };
        let mut fields = rest.splitn(3, |byte| *byte == b':');
        let call = Self {
            sequence: u64::from_str_radix(str::from_utf8(sequence).ok()?, 16).ok()?,
            total_before: str::from_utf8(fields.next()?).ok()?.parse().ok()?,
            weight: str::from_utf8(fields.next()?).ok()?.parse().ok()?,
        };
        Some((call, fields.next())).filter(|(_, id)| *id != Some(b""))
    }
}

/// The name of one unit, from 0, of the call with this ID in a counted set.
pub fn unit_name(id: &[u8], unit: usize) -> Vec<u8> {
    [format!("#{unit}:").as_bytes(), id].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_carry_the_total_and_sort_in_order() {
        let calls = std::iter::successors(Some(Call::after(None, 7)), |last| {
            Some(Call::after(Some(*last), 0))
        });
        let names: Vec<_> = calls.take(300).map(|call| call.name(None)).collect();
        assert_eq!(names[..2], [b"0000000000000000:0:7", b"0000000000000001:7:0"]);
        assert!(names.is_sorted_by(|a, b| a < b));
        assert!(names.iter().all(|name| Call::parse(name).unwrap().name(None) == *name));
    }

    #[test]
    fn any_id_reads_back() {
        let call = Call::after(None, 7);
        for id in [&b"a"[..], b":", b"1:2:3", b"\xff\0", b"__expset__"] {
            assert_eq!(Call::parse_with_id(&call.name(Some(id))), Some((call, Some(id))));
        }
    }

    #[test]
    fn other_names_are_no_calls() {
        for name in ["", "a", "1:2:3", "0000000000000000:-1:7", "0000000000000000:0:7:"] {
            assert_eq!(Call::parse(name.as_bytes()), None, "{name}");
        }
    }
}
