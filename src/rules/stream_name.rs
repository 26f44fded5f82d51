//! A `STREAM` clause's name, in which `{}` stands for the key's hash tag.

use std::borrow::Cow;

use super::slot::hash_tag;

#[derive(Debug, PartialEq)]
pub struct StreamName {
    /// The text around each `{}`.
    parts: Vec<Vec<u8>>,
}

impl StreamName {
    /// A backslash makes the next byte literal, as it does in the rule's glob.
    pub fn new(mut word: &[u8]) -> Self {
        let (mut parts, mut part) = (Vec::new(), Vec::new());
        loop {
            word = match word {
                [] => break,
                [b'{', b'}', rest @ ..] => {
                    parts.push(std::mem::take(&mut part));
                    rest
                }
                [b'\\', byte, rest @ ..] | [byte, rest @ ..] => {
                    part.push(*byte);
                    rest
                }
            };
        }
        parts.push(part);
        Self { parts }
    }

    /// Whether the stream is always in its key's slot: the first brace decides a name's slot.
    pub fn follows_slot(&self) -> bool {
        matches!(&self.parts[..], [before, _, ..] if !before.contains(&b'{'))
    }

    /// `None` if the name needs a hash tag and the key has none.
    pub fn for_key(&self, key: &[u8]) -> Option<Cow<'_, [u8]>> {
        match &self.parts[..] {
            [whole] => Some(Cow::Borrowed(whole)),
            parts => Some(Cow::Owned(parts.join(hash_tag(key)?))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream(name: &str, key: &str) -> Option<String> {
        let name = StreamName::new(name.as_bytes());
        name.for_key(key.as_bytes()).map(|name| name.escape_ascii().to_string())
    }

    #[test]
    fn braces_become_the_first_hash_tag() {
        assert_eq!(stream("left:{}", "room:{17}:{3}").as_deref(), Some("left:{17}"));
        assert_eq!(stream("left:{}", "}{{a}").as_deref(), Some("left:{{a}"));
        assert_eq!(stream(r"all\ left", "room").as_deref(), Some("all left"));
    }

    #[test]
    fn a_key_without_a_tag_has_no_tagged_stream() {
        for key in ["room", "room:{}:{17}", "room:{17", ""] {
            assert_eq!(stream("left:{}", key), None, "{key}");
        }
    }

    #[test]
    fn an_earlier_brace_takes_the_stream_to_another_slot() {
        assert!(StreamName::new(b"left:{}:{x}").follows_slot());
        assert!(!StreamName::new(b"{x}:left:{}").follows_slot());
        assert!(!StreamName::new(b"left").follows_slot());
    }
}
