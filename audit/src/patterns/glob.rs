//! The globs that a rule can start with, as far as `*` and `?` go.

use std::fmt;

use crate::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Token {
    Byte(u8),
    AnyByte,
    Star,
}

/// It is always printable: a byte that is not becomes a `?`, in what it matches as in its spelling.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Glob(Vec<Token>);

impl Glob {
    pub fn new(tokens: Vec<Token>) -> Self {
        Self(tokens)
    }

    pub fn everything() -> Self {
        Self(vec![Token::Star])
    }

    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (mut tokens, mut characters) = (Vec::new(), text.chars());
        while let Some(character) = characters.next() {
            match character {
                '*' => tokens.push(Token::Star),
                '?' => tokens.push(Token::AnyByte),
                '[' => return Err(r"only * and ? are supported: write \[ for a bracket"),
                '\\' => {
                    tokens.extend(literal(characters.next().unwrap_or('\\').to_string().as_bytes()))
                }
                _ => tokens.extend(literal(character.to_string().as_bytes())),
            }
        }
        if tokens.is_empty() { Err("a glob cannot be empty") } else { Ok(Self(tokens)) }
    }

    pub fn matches(&self, mut key: &[u8]) -> bool {
        let (mut tokens, mut after_star) = (&self.0[..], None);
        loop {
            (tokens, key) = match (tokens, key) {
                ([], []) | ([Token::Star], _) => return true,
                ([Token::Star, rest @ ..], _) => *after_star.insert((rest, key)),
                ([Token::AnyByte, rest @ ..], [_, tail @ ..]) => (rest, tail),
                ([Token::Byte(wanted), rest @ ..], [byte, tail @ ..]) if wanted == byte => {
                    (rest, tail)
                }
                _ => match after_star {
                    Some((rest, [_, tail @ ..])) => *after_star.insert((rest, tail)),
                    _ => return false,
                },
            };
        }
    }

    /// Of two globs that share keys, the one with more of this goes first.
    pub fn narrowness(&self) -> (bool, usize) {
        let bytes = self.0.iter().filter(|token| matches!(token, Token::Byte(_))).count();
        (!self.0.contains(&Token::Star), bytes)
    }

    /// The runs of letters in it, in lower case, with `camelCase` taken apart.
    pub fn words(&self) -> Vec<String> {
        let (mut spaced, mut previous) = (String::new(), ' ');
        for character in self.to_string().chars() {
            if previous.is_lowercase() && character.is_uppercase() {
                spaced.push(' ');
            }
            spaced.push(if character.is_alphabetic() { character } else { ' ' });
            previous = character;
        }
        spaced.split_whitespace().map(str::to_lowercase).collect()
    }
}

/// Tokens that match these bytes.
pub fn literal(bytes: &[u8]) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            let token = |byte| {
                if printable::is_plain(character) { Token::Byte(byte) } else { Token::AnyByte }
            };
            tokens.extend(character.encode_utf8(&mut [0; 4]).bytes().map(token));
        }
        tokens.extend(chunk.invalid().iter().map(|_| Token::AnyByte));
    }
    tokens
}

/// As the first word of a rule.
impl fmt::Display for Glob {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bytes = Vec::new();
        for token in &self.0 {
            match *token {
                Token::Star => bytes.push(b'*'),
                Token::AnyByte => bytes.push(b'?'),
                Token::Byte(byte) if br"*?[]\; ".contains(&byte) => bytes.extend([b'\\', byte]),
                Token::Byte(byte) => bytes.push(byte),
            }
        }
        out.write_str(&String::from_utf8_lossy(&bytes))
    }
}
