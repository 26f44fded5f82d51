//! Reading the server's sorted set, with no notion of time.
//!
//! Key handles are faster than native commands, but cannot count or go by rank.

use std::ops::Range;

use crate::args::number;
use crate::error::Result;
use crate::format::layout::Scores;
use crate::server::{CallReply, Entry, Key, Native, OwnedStr, Str, Value};

pub type Ranks = Range<usize>;

/// Up to here, stepping over members is cheaper than calling `ZCOUNT`.
const SHORT_WALK: usize = 16;

impl Key<'_> {
    pub fn has_any(&mut self, scores: Scores) -> bool {
        !self.walk(scores).is_done()
    }

    pub fn count(&mut self, scores: Scores) -> Result<usize> {
        let mut walk = self.walk(scores.clone());
        let passed = walk.advance(SHORT_WALK);
        if walk.is_done() {
            return Ok(passed);
        }
        let args = [self.name(), &score_text(*scores.start()), &score_text(*scores.end())];
        self.read(Native::ZCOUNT, &args).map(as_count)
    }

    /// The ranks of the members that have exactly this score.
    pub(super) fn ranks_of_score(&mut self, score: f64) -> Result<Ranks> {
        let end = self.count(f64::NEG_INFINITY..=score)?;
        Ok(end - self.count(score..=score)?..end)
    }

    pub fn rank(&mut self, member: &Str) -> Result<usize> {
        let args = [self.name(), member];
        self.read(Native::ZRANK, &args).map(as_count)
    }

    pub(super) fn entries(&mut self, ranks: Ranks) -> Result<Vec<Entry>> {
        let reply = self.zrange(ranks, Some("WITHSCORES"))?;
        Ok(reply.map_or_else(Vec::new, |reply| scored_members(reply.value())))
    }

    /// The members at these ranks, as a reply that need never be parsed. `None` if there are none.
    pub fn members(&mut self, ranks: Ranks, reversed: bool) -> Result<Option<CallReply>> {
        let len = self.len();
        let ranks = if reversed { len - ranks.end..len - ranks.start } else { ranks };
        self.zrange(ranks, reversed.then_some("REV"))
    }

    fn zrange(&mut self, ranks: Ranks, option: Option<&str>) -> Result<Option<CallReply>> {
        let Some([first, last]) = rank_texts(ranks) else { return Ok(None) };
        let (name, option) = (self.name(), option.map(OwnedStr::new));
        let reply = match &option {
            Some(option) => self.read(Native::ZRANGE, &[name, &first, &last, option]),
            None => self.read(Native::ZRANGE, &[name, &first, &last]),
        };
        reply.map(Some)
    }

    /// One step of `ZSCAN`: the next cursor, and what it found.
    pub(super) fn scan(
        &mut self,
        cursor: &Str,
        count: usize,
        pattern: Option<&Str>,
    ) -> Result<(OwnedStr, Vec<Entry>)> {
        let ([count_word, match_word], count) =
            (["COUNT", "MATCH"].map(OwnedStr::new), OwnedStr::integer(count as i64));
        let mut args = vec![self.name(), cursor, &count_word, &count];
        args.extend(pattern.into_iter().flat_map(|pattern| [&*match_word, pattern]));
        let reply = self.read(Native::ZSCAN, &args)?;
        let (cursor, page) = reply.value().scan_page();
        Ok((cursor, page.map_or_else(Vec::new, scored_members)))
    }
}

/// Text that the server reads back as exactly this score.
pub fn score_text(score: f64) -> OwnedStr {
    let whole = score as i64;
    if whole as f64 == score { OwnedStr::integer(whole) } else { OwnedStr::new(score.to_string()) }
}

/// The first and the last rank. An empty range has none, and -1 would mean the end of the set.
pub fn rank_texts(ranks: Ranks) -> Option<[OwnedStr; 2]> {
    (!ranks.is_empty())
        .then(|| [ranks.start, ranks.end - 1].map(|rank| OwnedStr::integer(rank as i64)))
}

fn as_count(reply: CallReply) -> usize {
    reply.value().integer().try_into().unwrap_or(0)
}

fn scored_members(flat_pairs: Value<'_>) -> Vec<Entry> {
    let mut words = flat_pairs.elements().filter_map(Value::bytes);
    let entry = || {
        Some(Entry { member: OwnedStr::new(words.next()?), score: number::parse(words.next()?)? })
    };
    std::iter::from_fn(entry).collect()
}
