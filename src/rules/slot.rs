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

/// `prefix`, which must have no braces, and two more bytes that put the name in the slot of `key`.
pub fn name_in_slot_of(prefix: &[u8], key: &[u8]) -> Vec<u8> {
    const POLYNOMIAL: u16 = 0x1021;
    // Two bytes go through the CRC in 16 shifts, and each shift can be undone.
    let unshift =
        |crc: u16, _| if crc & 1 == 0 { crc >> 1 } else { (crc ^ POLYNOMIAL) >> 1 | 0x8000 };
    let suffix =
        (0..16).fold(key_slot(key), unshift) ^ crc16::State::<crc16::XMODEM>::calculate(prefix);
    [prefix, &suffix.to_be_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_the_servers() {
        assert_eq!([&b"foo"[..], b"a{foo}{b}", b""].map(key_slot), [12_182, 12_182, 0]);
        assert_ne!(key_slot(b"{}{foo}"), 12_182);
    }

    #[test]
    fn a_name_can_be_made_for_any_slot() {
        for key in (0..100_000).map(|n| n.to_string().into_bytes()) {
            assert_eq!(key_slot(&name_in_slot_of(b"prefix:", &key)), key_slot(&key));
        }
    }
}
