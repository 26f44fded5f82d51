//! Writing the server's sorted set, with no notion of time. Each write here has every effect of the
//! native command that it replicates as.

use crate::error::Result;
use crate::format::layout::Scores;
use crate::format::record::Record;
use crate::server::{CallReply, Native, OwnedStr, Str, WritableKey};
use crate::set::{Ranks, rank_texts, score_text};

/// A value's record with a longer name than this is removed without naming it to replicas.
const LONGEST_NAMED_VALUE: usize = 128;

fn is_bulky(name: &&Str) -> bool {
    name.bytes().len() > LONGEST_NAMED_VALUE && Record::could_be_a_value(name.bytes())
}

impl<'c> WritableKey<'c> {
    pub(super) fn start_zadd<'m>(&mut self) -> Zadd<'_, 'c, 'm> {
        Zadd { key: self, first: None, others: Vec::new() }
    }

    pub(super) fn remove<'m>(&mut self, names: impl Iterator<Item = &'m Str> + Clone)
    where
        'c: 'm,
    {
        if self.remove_quietly(names) {
            self.signal(c"zrem");
        }
    }

    /// [`Self::remove`] for entries whose replacements follow, and will raise the events. Returns
    /// whether any was there.
    pub(super) fn remove_quietly<'m>(
        &mut self,
        names: impl Iterator<Item = &'m Str> + Clone,
    ) -> bool
    where
        'c: 'm,
    {
        // These go first, while a replica still has every entry at the same rank.
        let unnamed =
            names.clone().filter(is_bulky).filter(|name| self.remove_unnamed(name)).count();
        let mut args = vec![self.name()];
        args.extend(names.filter(|name| self.zrem(name)));
        if args.len() > 1 {
            self.replicate(Native::ZREM, &args);
        }
        unnamed > 0 || args.len() > 1
    }

    /// Replicates as a removal of the entry's score or, if another entry shares that, of its rank.
    fn remove_unnamed(&mut self, name: &Str) -> bool {
        let Some(score) = self.score(name) else { return false };
        let (command, place) = match self.walk(score..=score).advance(2) {
            1 => (Native::ZREMRANGEBYSCORE, score_text(score)),
            _ => match self.rank(name) {
                Ok(rank) => (Native::ZREMRANGEBYRANK, OwnedStr::integer(rank as i64)),
                Err(_) => return false,
            },
        };
        let removed = self.zrem(name);
        if removed {
            self.replicate(command, &[self.name(), &place, &place]);
        }
        removed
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
    key: &'k mut WritableKey<'c>,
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

fn as_count(reply: CallReply) -> usize {
    reply.value().integer().try_into().unwrap_or(0)
}
