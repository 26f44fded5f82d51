//! Takes one key apart at its separators, and puts a `*` for what is plainly an id.

use super::glob::{Token, literal};

const SEPARATORS: &[u8] = b":/|";
/// What follows this many parts, or a part this long, is data.
const MOST_PARTS: usize = 12;
const LONGEST_PART: usize = 100;

/// A part of a key, with the separator before it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    pub separator: Option<u8>,
    pub tokens: Vec<Token>,
}

impl Part {
    pub fn wildcard(separator: Option<u8>) -> Self {
        Self { separator, tokens: vec![Token::Star] }
    }

    pub fn is_wildcard(&self) -> bool {
        self.tokens == [Token::Star]
    }
}

pub fn parts(key: &[u8]) -> Vec<Part> {
    let (mut parts, mut separator, mut end) = (Vec::new(), None, 0);
    for text in key.split(|byte| SEPARATORS.contains(byte)) {
        // A binary id can have separators in it. A binary prefix is some serializer's.
        let is_binary = separator.is_some() && is_binary(text);
        if is_binary || text.len() > LONGEST_PART || parts.len() == MOST_PARTS {
            parts.push(Part::wildcard(separator));
            break;
        }
        parts.push(Part { separator, tokens: without_id(text) });
        separator = key.get(end + text.len()).copied();
        end += text.len() + 1;
    }
    parts
}

fn is_binary(text: &[u8]) -> bool {
    str::from_utf8(text).is_err() || text.iter().any(u8::is_ascii_control)
}

/// One `*` stands for all from the first id to the last, as in `day_*_total` for a date.
fn without_id(text: &[u8]) -> Vec<Token> {
    let (mut id, mut start) = (None::<(usize, usize)>, 0);
    for word in text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric()) {
        if is_id(word) {
            id =
                Some((id.map_or(start + label_length(word), |(from, _)| from), start + word.len()));
        }
        start += word.len() + 1;
    }
    let is_address = text.contains(&b'@') && text.contains(&b'.');
    match id {
        _ if is_address => vec![Token::Star],
        Some((from, to)) => {
            [literal(&text[..from]), vec![Token::Star], literal(&text[to..])].concat()
        }
        None => literal(text),
    }
}

fn is_id(word: &[u8]) -> bool {
    let count = |is_counted: fn(&u8) -> bool| word.iter().filter(|byte| is_counted(byte)).count();
    let is_version = matches!(word, [b'v' | b'V', b'0'..=b'9']);
    let is_hex = word.len() >= 8 && count(u8::is_ascii_hexdigit) == word.len();
    let is_random = count(u8::is_ascii_uppercase).min(count(u8::is_ascii_lowercase)) >= 5;
    (count(u8::is_ascii_digit) > 0 && !is_version) || is_hex || is_random
}

/// Of `user` in `user17`.
fn label_length(word: &[u8]) -> usize {
    let (label, number) =
        word.split_at(word.iter().take_while(|byte| byte.is_ascii_lowercase()).count());
    let is_label = label.len() >= 3 && !label.iter().all(u8::is_ascii_hexdigit);
    if is_label && number.iter().all(u8::is_ascii_digit) { label.len() } else { 0 }
}
