//! Bytes from the server, as text that cannot disturb a terminal.

/// Leaves out controls, and the invisible characters that reorder or hide text.
pub fn is_plain(character: char) -> bool {
    character == ' ' || character.is_ascii_graphic() || character.is_alphanumeric()
}

/// As it is written between double quotes in `redis-cli` and `redis.conf`.
pub fn escaped(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += &line(&chunk.valid().replace('\\', r"\\").replace('"', "\\\""));
        text += &hex(chunk.invalid());
    }
    text
}

pub fn line(text: &str) -> String {
    let spell = |character: char| {
        let spelled = character.to_string();
        if is_plain(character) { spelled } else { hex(spelled.as_bytes()) }
    };
    text.chars().map(spell).collect()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!(r"\x{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_stay_and_the_rest_is_spelled_out() {
        assert_eq!(escaped("größe:東京".as_bytes()), "größe:東京");
        assert_eq!(escaped(b"\x1b[2J\n\xff\"\\"), r#"\x1b[2J\x0a\xff\"\\"#);
        assert_eq!(escaped("\u{202e}\u{9b}".as_bytes()), r"\xe2\x80\xae\xc2\x9b");
    }
}
