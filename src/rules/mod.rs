//! The `expset.rules` language: `glob clause...; glob clause...`. No server calls.

mod glob;
mod index;
mod key_template;
mod rule;
pub mod slot;

use std::sync::Arc;

pub use glob::Glob;
use index::{Index, MAX_RULES};
pub use key_template::KeyTemplate;
use key_template::Part;
pub use rule::{Feed, Rule, Stream, adopt_clause};

use siphasher::sip::SipHasher24;

use crate::db::Db;
use crate::error::Quoted;

const MAX_BYTES: usize = 64 * 1024;

#[derive(Debug, Default)]
pub struct Rules {
    rules: Vec<Arc<Rule>>,
    index: Index,
}

impl Rules {
    /// The error names the rule and the word.
    pub fn parse(text: &[u8], in_cluster: bool) -> Result<Self, String> {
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
            let rule = Rule::parse(position, &words, in_cluster);
            parsed.push(Arc::new(rule.map_err(|error| named(error.to_string()))?));
        }
        let index = Index::new(&parsed.iter().map(|rule| &rule.glob).collect::<Vec<_>>());
        Ok(Self { rules: parsed, index })
    }

    pub fn len(&self) -> usize {
        self.rules.len()
    }

    pub fn differ_by_db(&self) -> bool {
        self.rules.iter().any(|rule| rule.db.is_some())
    }

    /// The first rule that matches decides.
    pub fn for_key(&self, db: Db, key: &[u8]) -> Option<&Arc<Rule>> {
        self.index
            .candidates(key)
            .map(|place| &self.rules[place])
            .find(|rule| rule.matches(db, key))
    }

    /// Equal for rules that differ only in spelling. It has 53 bits, so that a monitoring system's
    /// doubles hold it exactly.
    pub fn digest(&self) -> u64 {
        let meaning: String = self.rules.iter().map(|rule| rule.canonical()).collect();
        SipHasher24::new().hash(meaning.as_bytes()) >> (u64::BITS - f64::MANTISSA_DIGITS)
    }

    /// Each rule that plainly can never apply, and the earlier one that takes its keys.
    fn shadowed(&self) -> impl Iterator<Item = (&Rule, &Rule)> {
        self.rules.iter().enumerate().filter_map(|(index, rule)| {
            Some((&**rule, &**self.rules[..index].iter().find(|earlier| earlier.shadows(rule))?))
        })
    }

    /// What is legal in the rules, but probably not what was meant.
    pub fn warnings(&self) -> Vec<String> {
        let named = |rule: &Rule| format!("rule {} {}", rule.number, Quoted::new(&rule.text));
        let mut warnings = Vec::new();
        for (rule, earlier) in self.shadowed() {
            let (rule, earlier) = (named(rule), named(earlier));
            warnings.push(format!(
                "{rule} is shadowed and never applies: {earlier} matches all its keys first"
            ));
        }
        for rule in &self.rules {
            let Some(stream) = &rule.notify.stream else { continue };
            if stream.name.parts().contains(&Part::Byte(b'*')) {
                warnings.push(format!(
                    "{} has a * in its STREAM name, where it is only a character: \
                     all its keys share one stream. Use {{}} for a stream for each hash tag",
                    named(rule)
                ));
            }
            let has_it_as_feed = |other: &&Arc<Rule>| {
                (other.db.is_none() || rule.db.is_none() || other.db == rule.db)
                    && other.notify.feed.as_ref().is_some_and(|feed| feed.name == stream.name)
            };
            warnings.extend(self.rules.iter().find(has_it_as_feed).map(|other| {
                format!(
                    "{} has the same name for its STREAM as {} has for its FEED, \
                     so two kinds of entry will be mixed",
                    named(rule),
                    named(other)
                )
            }));
        }
        warnings
    }

    pub fn have_feed(&self) -> bool {
        self.rules.iter().any(|rule| rule.notify.feed.is_some())
    }

    /// The keys whose feed this is, as far as its name tells.
    pub fn keys_fed_to(&self, db: Db, feed: &[u8]) -> Vec<Vec<u8>> {
        let is_fed = |key: &Vec<u8>| {
            self.for_key(db, key).and_then(|rule| rule.feed_name(key)).as_deref() == Some(feed)
        };
        self.rules.iter().filter_map(|rule| rule.guess_fed_key(feed)).filter(is_fed).collect()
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::format::layout::{Kind, Layout};
    use crate::format::time::Unit;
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
            ("b*:* FEED f:*", "exactly one *"),
            ("b?* LINK f:*", "exactly one *"),
            ("b:* LINK b:*", "the set itself"),
            ("b FEED b", "the set itself"),
            ("b FEED f STREAM f", "cannot share"),
            ("b LINK 1 LINK 2 LINK 3 LINK 4 LINK 5", "at most four"),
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
    fn a_feeds_name_leads_back_to_its_key() {
        let rules = parse("room:0 IGNORE; room:*:on FEED feed:{*}; one FEED f; * FEED all");
        assert_eq!(rules.keys_fed_to(0, b"feed:{17}"), [b"room:17:on"]);
        assert_eq!(rules.keys_fed_to(0, b"f"), [b"one"]);
        assert!(rules.keys_fed_to(0, b"food:{17}").is_empty());
    }

    #[test]
    fn the_digest_follows_meaning() {
        assert_eq!(parse(r"\a[b]** FEED f MAXLEN 1e5").digest(), parse("ab* FEED f").digest());
        let different = [
            "",
            "a IGNORE",
            "A IGNORE",
            "a IGNORE DB 0",
            "a PUBLISH",
            "a STREAM s",
            "a STREAM s TTL 1",
            "a STREAM s MAXLEN 1",
            "a FEED s",
            "a FEED s MAXLEN 1",
            "a LINK s",
            "a* LINK s*",
            r"a* LINK s\*",
            "a ADOPT s DEADLINE GRACE 1",
            "a ADOPT s WINDOW 1",
            "a ADOPT ms WINDOW 1",
            "a IGNORE; * PUBLISH",
            "* PUBLISH; a IGNORE",
        ];
        let digests: std::collections::HashSet<_> =
            different.map(|text| parse(text).digest()).into();
        assert_eq!(digests.len(), different.len());
    }

    #[test]
    fn limits() {
        assert_eq!(parse(&"k IGNORE;".repeat(256)).rules.len(), 256);
        assert!(refusal(&"k IGNORE;".repeat(257)).contains("at most 256"));
        assert!(parse(&" ".repeat(MAX_BYTES)).rules.is_empty());
        assert!(refusal(&" ".repeat(MAX_BYTES + 1)).contains("64 KiB"));
    }

    #[test]
    fn a_cluster_requires_the_hash_tag() {
        assert!(Rules::parse(b"a STREAM left:{}", true).is_ok());
        assert!(Rules::parse(b"a STREAM left", true).unwrap_err().contains("'left'"));
    }

    const CLAUSES: &[&str] = &[
        "ADOPT ms DEADLINE GRACE 2",
        "PUBLISH",
        "STREAM out MAXLEN 10",
        "DB 3",
        "LINK a:*",
        "LINK b",
    ];
    const WORDS: &[&str] = &[
        "*", "[", "\\", ";", "ADOPT", "s", "WINDOW", "DEADLINE", "GRACE", "STREAM", "MAXLEN", "DB",
        "IGNORE", "PUBLISH", "FEED", "LINK", "TTL", "1", "inf", "{}", "\0",
    ];

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn order_case_and_spacing_do_not_matter(
            clauses in Just(CLAUSES.to_vec()).prop_shuffle(),
            space in "[ \t\r\n]{1,3}",
        ) {
            let typed = format!(" ; k* {} ;", clauses.join(" ")).to_lowercase().replace(' ', &space);
            prop_assert_eq!(parse(&typed).digest(), parse(&format!("k* {}", CLAUSES.join(" "))).digest());
        }

        #[test]
        fn any_text_parses_or_names_a_rule(words in prop::collection::vec(prop::sample::select(WORDS), 0..8)) {
            if let Err(message) = Rules::parse(words.join(" ").as_bytes(), false) {
                prop_assert!(message.starts_with("rule ") && !message.contains('\0'));
            }
        }
    }
}
