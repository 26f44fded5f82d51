//! Key patterns that match exactly what the server's `KEYS` matches, odd corners included.
//!
//! Written by hand because the glob crates match paths or text, and keys are bytes.

use std::ffi::c_char;

use super::key_template::{KeyTemplate, Part};

#[derive(Debug, PartialEq)]
enum Token {
    Star,
    Byte(u8),
    OneOf(Box<ByteSet>),
}

impl Token {
    fn accepts(&self, byte: u8) -> bool {
        match self {
            Self::Star => true,
            Self::Byte(wanted) => *wanted == byte,
            Self::OneOf(set) => set.contains(byte),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
struct ByteSet([u32; 8]);

impl ByteSet {
    fn of(wanted: impl Fn(u8) -> bool) -> Box<Self> {
        let mut set = Box::<Self>::default();
        for byte in (0..=u8::MAX).filter(|byte| wanted(*byte)) {
            set.0[usize::from(byte / 32)] |= 1 << (byte % 32);
        }
        set
    }

    fn bytes(&self) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(|byte| self.contains(*byte))
    }

    fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 32)] & (1 << (byte % 32)) != 0
    }
}

#[derive(Debug, PartialEq)]
pub struct Glob(Vec<Token>);

impl Glob {
    pub fn new(mut pattern: &[u8]) -> Self {
        let mut tokens = Vec::new();
        loop {
            let token;
            (token, pattern) = match pattern {
                [] => return Self(tokens),
                [b'*', rest @ ..] => (Token::Star, rest),
                [b'?', rest @ ..] => (Token::OneOf(ByteSet::of(|_| true)), rest),
                [b'[', b'^', rest @ ..] => class(rest, true),
                [b'[', rest @ ..] => class(rest, false),
                [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (Token::Byte(*byte), rest),
            };
            tokens.push(token);
        }
    }

    /// The bytes before and after the `*`, if that is the only wildcard.
    pub fn around_star(&self) -> Option<[Vec<u8>; 2]> {
        let star = self.0.iter().position(|token| *token == Token::Star)?;
        Some([literal(&self.0[..star])?, literal(&self.0[star + 1..])?])
    }

    /// The runs of bytes between its wildcards.
    pub fn literal_parts(&self) -> Vec<Vec<u8>> {
        let runs = self.0.split(|token| !matches!(token, Token::Byte(_)));
        runs.filter(|run| !run.is_empty()).filter_map(literal).collect()
    }

    /// The one key that it matches, if it has no wildcard.
    pub fn only_key(&self) -> Option<Vec<u8>> {
        literal(&self.0)
    }

    /// Whether `template` gives every matching key its own name.
    pub fn is_spelled_as(&self, template: &KeyTemplate) -> bool {
        let same = |(token, part): (&Token, &Part)| match (token, part) {
            (Token::Byte(ours), Part::Byte(theirs)) => ours == theirs,
            _ => (token, part) == (&Token::Star, &Part::Star),
        };
        self.0.len() == template.parts().len() && self.0.iter().zip(template.parts()).all(same)
    }

    pub fn matches(&self, key: &[u8]) -> bool {
        if key.is_empty() {
            // The server matches the empty key with `*`, but not with `**`.
            return matches!(self.0[..], [] | [Token::Star]);
        }
        match_all(&self.0, key, |token, byte| token.accepts(*byte))
    }

    /// Whether it plainly matches every key that `other` does. It can miss a subtle case.
    pub fn covers(&self, other: &Self) -> bool {
        match_all(&self.0, &other.0, |ours, theirs| match theirs {
            Token::Star => false,
            Token::Byte(byte) => ours.accepts(*byte),
            Token::OneOf(set) => set.bytes().all(|byte| ours.accepts(byte)),
        })
    }

    /// One spelling for all that mean the same.
    pub fn canonical(&self) -> String {
        let spell = |token: &Token| match token {
            Token::Star => "*".to_owned(),
            Token::Byte(byte) => format!("{:?}", [byte]),
            Token::OneOf(set) => format!("{:?}", set.bytes().collect::<Vec<_>>()),
        };
        let mut tokens: Vec<_> = self.0.iter().map(spell).collect();
        tokens.dedup_by(|next, previous| next == "*" && previous == "*");
        tokens.concat()
    }
}

/// Takes O(tokens × items) at worst, because only the latest star is ever retried.
fn match_all<T>(
    mut tokens: &[Token],
    mut items: &[T],
    accepts: impl Fn(&Token, &T) -> bool,
) -> bool {
    let mut after_star = None;
    loop {
        (tokens, items) = match (tokens, items) {
            ([], []) | ([Token::Star], _) => return true,
            ([Token::Star, rest @ ..], _) => *after_star.insert((rest, items)),
            ([token, rest @ ..], [item, tail @ ..]) if accepts(token, item) => (rest, tail),
            _ => match after_star {
                Some((rest, [_, tail @ ..])) => *after_star.insert((rest, tail)),
                _ => return false,
            },
        };
    }
}

/// `None` if there is a wildcard among the tokens.
fn literal(tokens: &[Token]) -> Option<Vec<u8>> {
    tokens
        .iter()
        .map(|token| if let Token::Byte(byte) = token { Some(*byte) } else { None })
        .collect()
}

/// Reads a `[...]` class up to its bracket or, failing that, the end of the pattern.
fn class(mut pattern: &[u8], negated: bool) -> (Token, &[u8]) {
    // The server compares C chars, which are signed on some platforms.
    let mut ranges: Vec<(c_char, c_char)> = Vec::new();
    let rest = loop {
        let (from, to);
        (from, to, pattern) = match pattern {
            [] => break pattern,
            [b']', rest @ ..] => break rest,
            [b'\\', byte, rest @ ..] => (*byte as c_char, *byte as c_char, rest),
            [from, b'-', to, rest @ ..] => (*from as c_char, *to as c_char, rest),
            [byte, rest @ ..] => (*byte as c_char, *byte as c_char, rest),
        };
        ranges.push((from.min(to), from.max(to)));
    };
    let listed =
        |byte: u8| ranges.iter().any(|(from, to)| (from..=to).contains(&&(byte as c_char)));
    (Token::OneOf(ByteSet::of(|byte| listed(byte) != negated)), rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, key: &str) -> bool {
        Glob::new(pattern.as_bytes()).matches(key.as_bytes())
    }

    #[test]
    fn wildcards_classes_and_escapes() {
        assert!(matches("room:*:users", "room:1:2:users"));
        assert!(!matches("room:*:users", "room:1:users:old"));
        assert!(matches("h?[a-c][^x]\\*", "hibo*"));
        assert!(!matches("h?[a-c][^x]\\*", "hibx*"));
        assert!(matches("a**", "a"));
        assert!(matches("*", "") && !matches("**", ""));
    }

    #[test]
    fn a_glob_covers_its_special_cases() {
        let covers = |wide: &str, narrow: &str| {
            Glob::new(wide.as_bytes()).covers(&Glob::new(narrow.as_bytes()))
        };
        assert!(covers("*", "a?[bc]*") && covers("a:*", "a:b:*") && covers("[a-c]?", "[ab]x"));
        assert!(!covers("a:b:*", "a:*") && !covers("a?", "a*") && !covers("[ab]", "?"));
    }

    #[test]
    fn many_stars_do_not_backtrack_exponentially() {
        assert!(!matches(&format!("{}b", "a*".repeat(200)), &"a".repeat(5000)));
    }
}
