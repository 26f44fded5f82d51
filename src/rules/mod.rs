//! The `expset.rules` language: `glob clause...; glob clause...`. No server calls.

mod glob;
pub mod slot;
mod stream_name;

use std::sync::Arc;

use crate::Db;
use crate::args::number::{self, POSITIVE};
use crate::args::{Words, set_once};
use crate::error::{Error, Quoted, Result};
use crate::format::layout::{Kind, Layout};
use crate::format::time::{Millis, Unit};
use glob::Glob;
use stream_name::StreamName;

const MAX_RULES: usize = 256;
const MAX_BYTES: usize = 64 * 1024;
const DEFAULT_MAXLEN: i64 = 1_000_000;

#[derive(Debug, Default)]
pub struct Rules(Vec<Arc<Rule>>);

#[derive(Debug, PartialEq)]
pub struct Rule {
    glob: Glob,
    db: Option<Db>,
    pub adopt: Option<Layout>,
    pub notify: NotifyTargets,
}

/// Who is told of a set's expiries.
#[derive(Debug, PartialEq)]
pub struct NotifyTargets {
    pub publish: bool,
    pub stream: Option<Stream>,
}

impl NotifyTargets {
    pub fn any(&self) -> bool {
        self.publish || self.stream.is_some()
    }
}

#[derive(Debug, PartialEq)]
pub struct Stream {
    pub name: StreamName,
    pub maxlen: i64,
    /// Each entry renews the stream's key TTL to this.
    pub ttl: Option<Millis>,
}

impl Rules {
    /// The error names the rule and the word.
    pub fn parse(text: &[u8], in_cluster: bool) -> std::result::Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!(
                "the rules take {} bytes, and at most 64 KiB are allowed",
                text.len()
            ));
        }
        let rules = split_unescaped(text, |byte| byte == b';')
            .map(|rule| {
                split_unescaped(rule, |byte| byte.is_ascii_whitespace()).collect::<Vec<_>>()
            })
            .filter(|words| !words.is_empty());
        let mut parsed = Vec::new();
        for (position, words) in (1..).zip(rules) {
            let named =
                |why: String| format!("rule {position} {}: {why}", Quoted::new(&words.join(&b' ')));
            if position > MAX_RULES {
                return Err(named(format!("at most {MAX_RULES} rules are allowed")));
            }
            let rule = Rule::parse(Words::new(&words), in_cluster);
            parsed.push(Arc::new(rule.map_err(|error| named(error.to_string()))?));
        }
        Ok(Self(parsed))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn differ_by_db(&self) -> bool {
        self.0.iter().any(|rule| rule.db.is_some())
    }

    /// The first rule that matches decides.
    pub fn for_key(&self, db: Db, key: &[u8]) -> Option<&Arc<Rule>> {
        self.0.iter().find(|rule| rule.db.is_none_or(|only| only == db) && rule.glob.matches(key))
    }
}

/// The non-empty pieces between separators. A separator after a backslash stays in its piece.
fn split_unescaped(text: &[u8], is_separator: fn(u8) -> bool) -> impl Iterator<Item = &[u8]> {
    let mut escaped = false;
    let splits = move |byte: &u8| {
        let splits = !escaped && is_separator(*byte);
        escaped = !escaped && *byte == b'\\';
        splits
    };
    text.split(splits).filter(|piece| !piece.is_empty())
}

impl Rule {
    fn parse(mut words: Words<'_, [u8]>, in_cluster: bool) -> Result<Self> {
        let glob = Glob::new(words.bytes("a key pattern")?);
        let (mut adopt, mut stream, mut db, mut publish, mut ignore) =
            (None, None, None, None, None);
        while !words.is_empty() {
            if words.accept("ADOPT") {
                set_once(&mut adopt, "ADOPT", adopt_clause(&mut words)?)?;
            } else if words.accept("STREAM") {
                set_once(&mut stream, "STREAM", stream_clause(&mut words, in_cluster)?)?;
            } else if words.accept("DB") {
                set_once(&mut db, "DB", words.integer("DB number", 0..=Db::MAX.into())? as Db)?;
            } else if words.accept("PUBLISH") {
                set_once(&mut publish, "PUBLISH", ())?;
            } else if words.accept("IGNORE") {
                set_once(&mut ignore, "IGNORE", ())?;
            } else {
                return Err(words.unexpected("ADOPT, PUBLISH, STREAM, IGNORE, DB or ';'"));
            }
        }
        let notify = NotifyTargets { publish: publish.is_some(), stream };
        match (ignore.is_some(), adopt.is_some() || notify.any()) {
            (true, true) => Err(Error::Syntax("IGNORE cannot go with ADOPT, PUBLISH or STREAM")),
            (false, false) => Err(Error::Missing("ADOPT, PUBLISH, STREAM or IGNORE")),
            _ => Ok(Self { glob, db, adopt, notify }),
        }
    }
}

/// The words after `ADOPT`. Nothing has a default, since a wrong guess would delete data.
pub fn adopt_clause<W: AsRef<[u8]> + ?Sized>(words: &mut Words<'_, W>) -> Result<Layout> {
    let Some(unit) = Unit::ALL.into_iter().find(|unit| words.accept(unit.name())) else {
        return Err(words.unexpected("s, ms or us after ADOPT"));
    };
    let (kind, window) = if words.accept("WINDOW") {
        (Kind::Window, words.parsed("WINDOW", number::window)?)
    } else if !words.accept("DEADLINE") {
        return Err(words.unexpected("DEADLINE or WINDOW after the unit"));
    } else if words.accept("GRACE") {
        (Kind::Deadline, words.parsed("GRACE", number::window)?)
    } else {
        (Kind::Deadline, 0)
    };
    Ok(Layout { kind, unit, window })
}

fn stream_clause(words: &mut Words<'_, [u8]>, in_cluster: bool) -> Result<Stream> {
    let word = words.bytes("a name after STREAM")?;
    let name = StreamName::new(word);
    if in_cluster && !name.follows_slot() {
        let why = "a cluster needs {} as the name's first braces, to keep it in its set's slot";
        return Err(Error::invalid("STREAM name", word, why));
    }
    let (mut maxlen, mut ttl) = (None, None);
    loop {
        if words.accept("MAXLEN") {
            set_once(&mut maxlen, "MAXLEN", words.integer("MAXLEN", POSITIVE)?)?;
        } else if words.accept("TTL") {
            set_once(&mut ttl, "TTL", words.parsed("TTL", number::duration)?)?;
        } else {
            return Ok(Stream { name, maxlen: maxlen.unwrap_or(DEFAULT_MAXLEN), ttl });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn parse(text: &str) -> Rules {
        Rules::parse(text.as_bytes(), false).unwrap()
    }

    fn refusal(text: &str) -> String {
        Rules::parse(text.as_bytes(), false).unwrap_err()
    }

    #[test]
    fn the_first_matching_rule_decides() {
        let rules =
            parse("a:keep IGNORE; a:* DB 1 ADOPT s DEADLINE GRACE 1.5; a:* ADOPT us WINDOW 60;");
        let adopt = |db, key: &str| rules.for_key(db, key.as_bytes()).map(|rule| rule.adopt);
        let layout = |kind, unit, window| Some(Some(Layout { kind, unit, window }));
        assert_eq!(adopt(0, "a:keep"), Some(None));
        assert_eq!(adopt(1, "a:1"), layout(Kind::Deadline, Unit::Seconds, 1500));
        assert_eq!(adopt(0, "a:1"), layout(Kind::Window, Unit::Micros, 60_000));
        assert_eq!(adopt(0, "b"), None);
    }

    #[test]
    fn a_backslash_keeps_a_space_or_a_semicolon_in_the_glob() {
        assert!(parse(r"a\ b\;c\\ PUBLISH").for_key(0, br"a b;c\").is_some());
    }

    #[test]
    fn a_refusal_names_the_rule_and_the_word() {
        for (rule, word) in [
            ("b ADOPT sec DEADLINE", "'sec'"),
            ("b ADOPT ms", "missing DEADLINE or WINDOW"),
            ("b ADOPT ms WINDOW 0", "WINDOW '0'"),
            ("b ADOPT ms WINDOW 5 GRACE 1", "'GRACE'"),
            ("b PUBLISH c PUBLISH", "'c'"),
            ("b PUBLISH publish", "PUBLISH is given twice"),
            ("b STREAM s MAXLEN 0", "MAXLEN '0'"),
            ("b STREAM s TTL 0", "TTL '0'"),
            ("b STREAM s TTL 1 MAXLEN 1 TTL 2", "TTL is given twice"),
            ("b IGNORE PUBLISH", "IGNORE cannot"),
            ("b DB -1 PUBLISH", "'-1'"),
            ("b DB 1", "missing ADOPT"),
        ] {
            let message = refusal(&format!("a PUBLISH; {rule}"));
            assert!(message.starts_with(&format!("rule 2 '{rule}': ")), "{message}");
            assert!(message.contains(word), "{message}");
        }
    }

    #[test]
    fn limits() {
        assert_eq!(parse(&"k IGNORE;".repeat(256)).0.len(), 256);
        assert!(refusal(&"k IGNORE;".repeat(257)).contains("at most 256"));
        assert!(parse(&" ".repeat(MAX_BYTES)).0.is_empty());
        assert!(refusal(&" ".repeat(MAX_BYTES + 1)).contains("64 KiB"));
    }

    #[test]
    fn a_cluster_requires_the_hash_tag() {
        assert!(Rules::parse(b"a STREAM left:{}", true).is_ok());
        assert!(Rules::parse(b"a STREAM left", true).unwrap_err().contains("'left'"));
    }

    const CLAUSES: &[&str] =
        &["ADOPT ms DEADLINE GRACE 2", "PUBLISH", "STREAM out MAXLEN 10", "DB 3"];
    const WORDS: &[&str] = &[
        "*", "[", "\\", ";", "ADOPT", "s", "WINDOW", "DEADLINE", "GRACE", "STREAM", "MAXLEN", "DB",
        "IGNORE", "PUBLISH", "1", "inf", "{}", "\0",
    ];

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn order_case_and_spacing_do_not_matter(
            clauses in Just(CLAUSES.to_vec()).prop_shuffle(),
            space in "[ \t\r\n]{1,3}",
        ) {
            let typed = format!(" ; k* {} ;", clauses.join(" ")).to_lowercase().replace(' ', &space);
            prop_assert_eq!(parse(&typed).0, parse(&format!("k* {}", CLAUSES.join(" "))).0);
        }

        #[test]
        fn any_text_parses_or_names_a_rule(words in prop::collection::vec(prop::sample::select(WORDS), 0..8)) {
            if let Err(message) = Rules::parse(words.join(" ").as_bytes(), false) {
                prop_assert!(message.starts_with("rule ") && !message.contains('\0'));
            }
        }
    }
}
