//! Records: the entries of a format 2 set that hold its members' values and holders.

use std::io::Write;

use siphasher::sip::SipHasher24;

use super::layout::Scores;
use super::time::Deadline;

pub const MAX_VALUE_BYTES: usize = 1024 * 1024;
pub const MAX_HOLDER_BYTES: usize = 1024;

pub(super) const FIRST_SCORE: u64 = 8_000_000_000_000_000;
pub(super) const HASH_BITS: u32 = 48;
/// Every record's score is in here. It is above the times, and ends under 2^53.
pub const BAND: Scores = FIRST_SCORE as f64..=((FIRST_SCORE + (2 << HASH_BITS)) as f64).next_down();

/// ASCII's record separator starts every record's name.
pub(super) const MARK: u8 = 0x1e;

pub(super) fn hash(name: &[u8]) -> u64 {
    SipHasher24::new().hash(name) >> (u64::BITS - HASH_BITS)
}

/// Where one member's records are. Other members can have the same scores.
#[derive(Clone, Copy)]
pub struct RecordScores {
    pub value: f64,
    pub holders: f64,
}

impl RecordScores {
    pub fn of(member: &[u8]) -> Self {
        let value = (FIRST_SCORE + 2 * hash(member)) as f64;
        Self { value, holders: value + 1.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a> {
    pub member: &'a [u8],
    pub content: Content<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Content<'a> {
    /// It is the end of the record's name.
    Value(&'a [u8]),
    Holder {
        name: &'a [u8],
        time: Deadline,
    },
}

impl<'a> Record<'a> {
    /// A quick test that most names fail.
    pub fn could_be_named(name: &[u8]) -> bool {
        name.first() == Some(&MARK)
    }

    pub fn could_be_a_value(name: &[u8]) -> bool {
        name.starts_with(&[MARK, b'v'])
    }

    pub fn parse(name: &'a [u8]) -> Option<Self> {
        let [MARK, kind, rest @ ..] = name else { return None };
        let (length, rest) = split_at_colon(rest)?;
        let (member, rest) = rest.split_at_checked(length.parse().ok()?)?;
        let content = match kind {
            b'v' => Content::Value(rest),
            b'h' => match split_at_colon(rest)? {
                ("inf", name) => Content::Holder { name, time: Deadline::Never },
                (time, name) => Content::Holder { name, time: Deadline::At(time.parse().ok()?) },
            },
            _ => return None,
        };
        Some(Self { member, content })
    }

    pub fn name(self) -> Vec<u8> {
        let (kind, end) = match self.content {
            Content::Value(value) => (b'v', value),
            Content::Holder { name, .. } => (b'h', name),
        };
        let mut name = Vec::with_capacity(self.member.len() + end.len() + 32);
        name.extend([MARK, kind]);
        // Writing to a vector cannot fail.
        _ = write!(name, "{}:", self.member.len());
        name.extend(self.member);
        match self.content {
            Content::Value(_) => {}
            Content::Holder { time: Deadline::At(time), .. } => _ = write!(name, "{time}:"),
            Content::Holder { time: Deadline::Never, .. } => name.extend(b"inf:"),
        }
        name.extend(end);
        name
    }

    pub fn value(self) -> Option<&'a [u8]> {
        match self.content {
            Content::Value(value) => Some(value),
            Content::Holder { .. } => None,
        }
    }
}

fn split_at_colon(bytes: &[u8]) -> Option<(&str, &[u8])> {
    let colon = bytes.iter().position(|byte| *byte == b':')?;
    Some((str::from_utf8(&bytes[..colon]).ok()?, &bytes[colon + 1..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::format::time::TIMES;
    use crate::seeded;

    #[test]
    fn names_are_as_the_manual_gives_them() {
        let name = |content| Record { member: b"alice", content }.name();
        assert_eq!(name(Content::Value(b"busy")), b"\x1ev5:alicebusy");
        assert_eq!(name(Content::Holder { name: b"", time: Deadline::Never }), b"\x1eh5:aliceinf:");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn any_bytes_read_back(
            member in "[:0-9vh\x1e\0]{0,12}",
            end in "[:0-9inf]{0,5}",
            time in prop_oneof![TIMES.prop_map(Deadline::At), Just(Deadline::Never)],
        ) {
            let (member, end) = (member.as_bytes(), end.as_bytes());
            for content in [Content::Value(end), Content::Holder { name: end, time }] {
                let name = Record { member, content }.name();
                prop_assert_eq!(Record::parse(&name), Some(Record { member, content }));
            }
            let scores = RecordScores::of(member);
            prop_assert!(BAND.contains(&scores.value) && BAND.contains(&scores.holders));
        }
    }
}
