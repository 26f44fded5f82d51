//! The server's sorted set, with no notion of time. Each write here has every effect of the native
//! command that it replicates as.
//!
//! Key handles are faster than native commands, but cannot count or go by rank.

use std::ops::Range;

use crate::args::number;
use crate::error::Result;
use crate::format::layout::Scores;
use crate::server::{CallReply, Entry, Key, Native, OwnedStr, Reply, Str, Value};

pub type Ranks = Range<usize>;

/// Up to here, stepping over members is cheaper than calling `ZCOUNT`.
const SHORT_WALK: usize = 16;

impl<'c> Key<'c> {
    pub(super) fn has_any(&mut self, scores: Scores) -> bool {
        !self.walk(scores).is_done()
    }

    pub(super) fn count(&mut self, scores: Scores) -> Result<usize> {
        let mut walk = self.walk(scores.clone());
        let passed = walk.advance(SHORT_WALK);
        if walk.is_done() {
            return Ok(passed);
        }
        let args = [self.name(), &score_text(*scores.start()), &score_text(*scores.end())];
        self.context_mut().read(Native::ZCOUNT, &args).map(as_count)
    }

    /// The ranks of the members that have exactly this score.
    pub(super) fn ranks_of_score(&mut self, score: f64) -> Result<Ranks> {
        let end = self.count(f64::NEG_INFINITY..=score)?;
        Ok(end - self.count(score..=score)?..end)
    }

    pub(super) fn rank(&mut self, member: &Str) -> Result<usize> {
        let args = [self.name(), member];
        self.context_mut().read(Native::ZRANK, &args).map(as_count)
    }

    pub(super) fn entries(&mut self, ranks: Ranks) -> Result<Vec<Entry>> {
        let reply = self.zrange(ranks, Some("WITHSCORES"))?;
        Ok(reply.map_or_else(Vec::new, |reply| scored_members(reply.value())))
    }

    /// The members at these ranks, as a reply that is never parsed.
    pub(super) fn members_reply(&mut self, ranks: Ranks, reversed: bool) -> Result<Reply> {
        let len = self.len();
        let ranks = if reversed { len - ranks.end..len - ranks.start } else { ranks };
        Ok(self
            .zrange(ranks, reversed.then_some("REV"))?
            .map_or(Reply::Array(Vec::new()), Reply::Native))
    }

    fn zrange(&mut self, ranks: Ranks, option: Option<&str>) -> Result<Option<CallReply>> {
        let Some([first, last]) = rank_texts(ranks) else { return Ok(None) };
        let (name, option) = (self.name(), option.map(OwnedStr::new));
        let reply = match &option {
            Some(option) => self.context_mut().read(Native::ZRANGE, &[name, &first, &last, option]),
            None => self.context_mut().read(Native::ZRANGE, &[name, &first, &last]),
        };
        reply.map(Some)
    }

    /// One step of `ZSCAN`: the next cursor, and what it found.
    pub(super) fn scan(&mut self, options: &[OwnedStr]) -> Result<(OwnedStr, Vec<Entry>)> {
        let args: Vec<&Str> =
            [self.name()].into_iter().chain(options.iter().map(|word| &**word)).collect();
        let reply = self.context_mut().read(Native::ZSCAN, &args)?;
        let (cursor, page) = reply.value().scan_page();
        Ok((cursor, page.map_or_else(Vec::new, scored_members)))
    }

    pub(super) fn start_zadd<'m>(&mut self) -> Zadd<'_, 'c, 'm> {
        Zadd { key: self, first: None, others: Vec::new() }
    }

    /// Returns how many of the members were there.
    pub(super) fn remove<'m>(&mut self, members: impl IntoIterator<Item = &'m Str>) -> usize
    where
        'c: 'm,
    {
        let mut args = vec![self.name()];
        args.extend(members.into_iter().filter(|member| self.zrem(member)));
        if args.len() > 1 {
            self.commit(Native::ZREM, &args, c"zrem");
        }
        args.len() - 1
    }

    /// [`Self::remove`] for entries whose replacements follow, and will raise the events.
    pub(super) fn remove_replaced(&mut self, names: &[OwnedStr]) {
        let mut args = vec![self.name()];
        args.extend(names.iter().map(|name| &**name).filter(|name| self.zrem(name)));
        if args.len() > 1 {
            self.replicate(Native::ZREM, &args);
        }
    }

    pub(super) fn remove_scores(&mut self, scores: Scores) -> Result<usize> {
        let args = [self.name(), &score_text(*scores.start()), &score_text(*scores.end())];
        self.context_mut().write(Native::ZREMRANGEBYSCORE, &args).map(as_count)
    }

    /// [`Self::remove_scores`] where `members` are all that have them. It saves running a command.
    pub(super) fn remove_few(&mut self, scores: Scores, members: &[OwnedStr]) -> usize {
        let removed = members.iter().filter(|member| self.zrem(member)).count();
        let args = [self.name(), &score_text(*scores.start()), &score_text(*scores.end())];
        self.commit(Native::ZREMRANGEBYSCORE, &args, c"zremrangebyscore");
        removed
    }

    pub(super) fn remove_ranks(&mut self, ranks: Ranks) -> Result<usize> {
        let Some([first, last]) = rank_texts(ranks) else { return Ok(0) };
        let args = [self.name(), &first, &last];
        self.context_mut().write(Native::ZREMRANGEBYRANK, &args).map(as_count)
    }

    pub(super) fn remove_all(&mut self) {
        if self.unlink() {
            self.commit(Native::UNLINK, &[self.name()], c"zremrangebyscore");
        }
    }
}

/// Writes that replicate as one `ZADD`.
#[must_use]
pub struct Zadd<'k, 'c, 'm> {
    key: &'k mut Key<'c>,
    /// Most have one entry, and need no vector.
    first: Option<(OwnedStr, &'m Str)>,
    others: Vec<(OwnedStr, &'m Str)>,
}

impl<'m> Zadd<'_, '_, 'm> {
    /// True if the member is new.
    pub fn add(&mut self, score: f64, member: &'m Str) -> bool {
        let Some(is_new) = self.key.zadd(score, member) else { return false };
        match self.first {
            None => self.first = Some((score_text(score), member)),
            Some(_) => self.others.push((score_text(score), member)),
        }
        is_new
    }

    pub fn commit(self) {
        let Some((score, member)) = &self.first else { return };
        let start = [self.key.name(), score, member];
        if self.others.is_empty() {
            return self.key.commit(Native::ZADD, &start, c"zadd");
        }
        let rest = self.others.iter().flat_map(|(score, member)| [&**score, *member]);
        self.key.commit(Native::ZADD, &start.into_iter().chain(rest).collect::<Vec<_>>(), c"zadd");
    }
}

/// Text that the server reads back as exactly this score.
fn score_text(score: f64) -> OwnedStr {
    let whole = score as i64;
    if whole as f64 == score { OwnedStr::integer(whole) } else { OwnedStr::new(score.to_string()) }
}

/// The first and the last rank. An empty range has none, and -1 would mean the end of the set.
fn rank_texts(ranks: Ranks) -> Option<[OwnedStr; 2]> {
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
