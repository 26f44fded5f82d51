//! One rule: a glob, and the clauses that say what happens to the keys that it matches.

use std::collections::BTreeSet;

use super::glob::Glob;
use super::key_template::{KeyTemplate, Part};
use crate::args::number::{self, POSITIVE};
use crate::args::{Words, set_once};
use crate::db::Db;
use crate::error::{Error, Result};
use crate::format::layout::{Kind, Layout};
use crate::format::time::{Millis, Unit};

const DEFAULT_STREAM_MAXLEN: i64 = 1_000_000;
const DEFAULT_FEED_MAXLEN: i64 = 100_000;
const MAX_LINKS: usize = 4;

#[derive(Debug, PartialEq)]
pub struct Rule {
    /// Its place among the rules, from 1.
    pub number: usize,
    /// Its words, with single spaces.
    pub text: Vec<u8>,
    pub(super) glob: Glob,
    /// The glob's bytes before and after its `*`, if that is its only wildcard.
    around_star: Option<[Vec<u8>; 2]>,
    pub(super) db: Option<Db>,
    pub adopt: Option<Layout>,
    pub notify: NotifyTargets,
}

/// Who hears of the members that leave a set, or for a feed, of every change.
#[derive(Debug, PartialEq)]
pub struct NotifyTargets {
    pub publish: bool,
    pub stream: Option<Stream>,
    pub feed: Option<Feed>,
    pub links: Vec<KeyTemplate>,
}

impl NotifyTargets {
    /// A feed is different: it needs nothing until a reader has created it.
    pub fn always_need_names(&self) -> bool {
        self.publish || self.stream.is_some() || !self.links.is_empty()
    }
}

#[derive(Debug, PartialEq)]
pub struct Stream {
    pub name: KeyTemplate,
    pub maxlen: i64,
    /// Each entry renews the stream's key TTL to this.
    pub ttl: Option<Millis>,
}

#[derive(Debug, PartialEq)]
pub struct Feed {
    pub name: KeyTemplate,
    pub maxlen: i64,
}

impl Rule {
    pub(super) fn parse(number: usize, words: &[&[u8]], in_cluster: bool) -> Result<Self> {
        let (text, mut words) = (words.join(&b' '), Words::new(words));
        let glob = Glob::new(words.bytes("a key pattern")?);
        let (mut adopt, mut db, mut publish, mut ignore) = (None, None, None, None);
        let (mut stream, mut feed, mut links) = (None, None, Vec::new());
        while !words.is_empty() {
            if words.accept("ADOPT") {
                set_once(&mut adopt, "ADOPT", adopt_clause(&mut words)?)?;
            } else if words.accept("STREAM") {
                set_once(&mut stream, "STREAM", stream_clause(&mut words, in_cluster)?)?;
            } else if words.accept("FEED") {
                set_once(&mut feed, "FEED", feed_clause(&mut words, &glob)?)?;
            } else if words.accept("LINK") {
                links.push(related_name(&mut words, "LINK name", &glob)?);
            } else if words.accept("DB") {
                set_once(&mut db, "DB", words.integer("DB number", 0..=Db::MAX.into())? as Db)?;
            } else if words.accept("PUBLISH") {
                set_once(&mut publish, "PUBLISH", ())?;
            } else if words.accept("IGNORE") {
                set_once(&mut ignore, "IGNORE", ())?;
            } else {
                return Err(
                    words.unexpected("ADOPT, PUBLISH, STREAM, FEED, LINK, IGNORE, DB or ';'")
                );
            }
        }
        let notify = NotifyTargets { publish: publish.is_some(), stream, feed, links };
        let rule = Self { number, text, around_star: glob.around_star(), glob, db, adopt, notify };
        rule.validate(ignore.is_some()).map(|()| rule)
    }

    fn validate(&self, ignore: bool) -> Result<()> {
        let NotifyTargets { stream, feed, links, .. } = &self.notify;
        let why = match (ignore, self.has_effect()) {
            (false, false) => {
                return Err(Error::Missing("ADOPT, PUBLISH, STREAM, FEED, LINK or IGNORE"));
            }
            (true, true) => "IGNORE cannot go with ADOPT, PUBLISH, STREAM, FEED or LINK",
            _ if links.len() > MAX_LINKS => "LINK can be given at most four times",
            _ if feed.as_ref().zip(stream.as_ref()).is_some_and(|(a, b)| a.name == b.name) => {
                "FEED and STREAM cannot share a name, as their entries differ"
            }
            _ => return Ok(()),
        };
        Err(Error::Syntax(why))
    }

    /// False for `IGNORE`.
    pub fn has_effect(&self) -> bool {
        self.adopt.is_some() || self.notify.always_need_names() || self.notify.feed.is_some()
    }

    pub(super) fn matches(&self, db: Db, key: &[u8]) -> bool {
        self.db.is_none_or(|only| only == db) && self.glob.matches(key)
    }

    /// Whether `later` plainly can never apply, because this rule comes first.
    pub(super) fn shadows(&self, later: &Self) -> bool {
        (self.db.is_none() || self.db == later.db) && self.glob.covers(&later.glob)
    }

    /// What the rule means, whatever its spelling and the order of its clauses. Nodes compare a
    /// digest of this during an upgrade, so a new clause must add nothing unless it is used.
    pub(super) fn canonical(&self) -> String {
        let NotifyTargets { publish, stream, feed, links } = &self.notify;
        let mut clauses = BTreeSet::new();
        clauses.extend(self.db.map(|db| format!("db {db}")));
        clauses.extend(self.adopt.map(|Layout { kind, unit, window }| {
            format!("adopt {} {} {window}", unit.name(), kind.name())
        }));
        clauses.extend(publish.then(|| "publish".to_owned()));
        clauses.extend(stream.iter().map(|Stream { name, maxlen, ttl }| {
            format!("stream {} {maxlen} {}", name.canonical(), ttl.unwrap_or(0))
        }));
        clauses.extend(
            feed.iter().map(|feed| format!("feed {} {}", feed.name.canonical(), feed.maxlen)),
        );
        clauses.extend(links.iter().map(|link| format!("link {}", link.canonical())));
        format!("{} {};", self.glob.canonical(), Vec::from_iter(clauses).join(" "))
    }

    /// One of this rule's names, for a key that it matches. `None` if the key lacks a hash tag.
    pub fn name_for(&self, template: &KeyTemplate, key: &[u8]) -> Option<Vec<u8>> {
        let between = |[before, after]: &[Vec<u8>; 2]| &key[before.len()..key.len() - after.len()];
        template.expand(key, self.around_star.as_ref().map_or(&[], between))
    }

    pub fn feed_name(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.name_for(&self.notify.feed.as_ref()?.name, key)
    }

    /// The one key that could have `feed` as its feed under this rule, if its name tells.
    pub(super) fn guess_fed_key(&self, feed: &[u8]) -> Option<Vec<u8>> {
        let template = &self.notify.feed.as_ref()?.name;
        let Some([before, after]) = &self.around_star else { return self.glob.only_key() };
        Some([before, template.guess_matched(feed)?, after].concat())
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
    let name = KeyTemplate::without_star(word);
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
            return Ok(Stream { name, maxlen: maxlen.unwrap_or(DEFAULT_STREAM_MAXLEN), ttl });
        }
    }
}

fn feed_clause(words: &mut Words<'_, [u8]>, glob: &Glob) -> Result<Feed> {
    let name = related_name(words, "FEED name", glob)?;
    let maxlen = words.accept("MAXLEN").then(|| words.integer("MAXLEN", POSITIVE)).transpose()?;
    Ok(Feed { name, maxlen: maxlen.unwrap_or(DEFAULT_FEED_MAXLEN) })
}

fn related_name(
    words: &mut Words<'_, [u8]>,
    what: &'static str,
    glob: &Glob,
) -> Result<KeyTemplate> {
    let word = words.bytes(what)?;
    let name = KeyTemplate::new(word);
    let why = if name.parts().contains(&Part::Star) && glob.around_star().is_none() {
        "a * here needs exactly one * in the glob, and no other wildcard"
    } else if glob.is_spelled_as(&name) {
        "that is the set itself"
    } else {
        return Ok(name);
    };
    Err(Error::invalid(what, word, why))
}
