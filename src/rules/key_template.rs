//! The names after `STREAM`, `FEED` and `LINK`, which are made from the set's key.

use super::slot::hash_tag;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Byte(u8),
    /// `{}`: the key's hash tag, with its braces.
    HashTag,
    /// `*`: what the glob's `*` matched.
    Star,
}

#[derive(Debug, PartialEq)]
pub struct KeyTemplate(Vec<Part>);

impl KeyTemplate {
    /// A backslash makes the next byte literal, as it does in the rule's glob.
    pub fn new(word: &[u8]) -> Self {
        Self::parse(word, Part::Star)
    }

    /// For `STREAM`, where `*` is only a byte.
    pub fn without_star(word: &[u8]) -> Self {
        Self::parse(word, Part::Byte(b'*'))
    }

    fn parse(mut word: &[u8], star: Part) -> Self {
        let mut parts = Vec::new();
        loop {
            let part;
            (part, word) = match word {
                [] => return Self(parts),
                [b'{', b'}', rest @ ..] => (Part::HashTag, rest),
                [b'*', rest @ ..] => (star, rest),
                [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (Part::Byte(*byte), rest),
            };
            parts.push(part);
        }
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// One spelling for all that mean the same.
    pub fn canonical(&self) -> String {
        let spell = |part: &Part| match part {
            Part::Byte(byte) => format!("{byte:02x}"),
            Part::HashTag => "{}".to_owned(),
            Part::Star => "*".to_owned(),
        };
        self.0.iter().map(spell).collect()
    }

    /// Whether the name is always in its key's slot: the first brace decides a name's slot.
    pub fn follows_slot(&self) -> bool {
        let is_brace = |part: &&Part| matches!(part, Part::HashTag | Part::Byte(b'{'));
        self.0.iter().find(is_brace) == Some(&Part::HashTag)
    }

    /// `None` if the name needs a hash tag and the key has none. The key's bytes are only copied:
    /// a `*` or `{}` among them means nothing.
    pub fn expand(&self, key: &[u8], matched: &[u8]) -> Option<Vec<u8>> {
        let mut name = Vec::with_capacity(self.0.len() + key.len());
        for part in &self.0 {
            match part {
                Part::Byte(byte) => name.push(*byte),
                Part::HashTag => name.extend(hash_tag(key)?),
                Part::Star => name.extend(matched),
            }
        }
        Some(name)
    }

    /// What `*` must have stood for, if this template made `name`.
    pub fn guess_matched<'n>(&self, name: &'n [u8]) -> Option<&'n [u8]> {
        let stars = self.0.iter().filter(|part| **part == Part::Star).count();
        let start = self.0.iter().position(|part| *part == Part::Star)?;
        name.get(start..)?.get(..name.len().checked_sub(self.0.len() - stars)? / stars)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stream(name: &str, key: &str) -> Option<String> {
        let name = KeyTemplate::without_star(name.as_bytes());
        name.expand(key.as_bytes(), b"").map(|name| name.escape_ascii().to_string())
    }

    #[test]
    fn braces_become_the_first_hash_tag() {
        assert_eq!(stream("left:{}", "room:{17}:{3}").as_deref(), Some("left:{17}"));
        assert_eq!(stream("left:{}", "}{{a}").as_deref(), Some("left:{{a}"));
        assert_eq!(stream(r"all\ left*", "room").as_deref(), Some("all left*"));
    }

    #[test]
    fn a_key_without_a_tag_has_no_tagged_stream() {
        for key in ["room", "room:{}:{17}", "room:{17", ""] {
            assert_eq!(stream("left:{}", key), None, "{key}");
        }
    }

    #[test]
    fn an_earlier_brace_takes_the_stream_to_another_slot() {
        assert!(KeyTemplate::new(b"left:{}:{x}").follows_slot());
        assert!(!KeyTemplate::new(b"{x}:left:{}").follows_slot());
        assert!(!KeyTemplate::new(b"left").follows_slot());
    }

    #[test]
    fn what_the_star_matched_stays_data() {
        let template = KeyTemplate::new(br"\*:*:*");
        assert_eq!(template.expand(b"{t}", b"*{}").unwrap(), b"*:*{}:*{}");
        assert_eq!(template.guess_matched(b"*:*{}:*{}").unwrap(), b"*{}");
    }
}
