//! Hash tags and cluster slots. The module API has no function for them before Redis 7.4.

const SLOTS: u16 = 16_384;

/// The key's explicit hash tag, with its braces.
pub fn hash_tag(key: &[u8]) -> Option<&[u8]> {
    let from_brace = &key[key.iter().position(|byte| *byte == b'{')?..];
    let close = from_brace.iter().position(|byte| *byte == b'}')?;
    (close > 1).then(|| &from_brace[..=close])
}

/// As `CLUSTER KEYSLOT`.
pub fn key_slot(key: &[u8]) -> u16 {
    let hashed = hash_tag(key).map_or(key, |tag| &tag[1..tag.len() - 1]);
    crc16::State::<crc16::XMODEM>::calculate(hashed) % SLOTS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_the_servers() {
        assert_eq!([&b"foo"[..], b"a{foo}{b}", b""].map(key_slot), [12_182, 12_182, 0]);
        assert_ne!(key_slot(b"{}{foo}"), 12_182);
    }
}
