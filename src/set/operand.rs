//! An input to a set operation: an expiring set, a plain set, or a missing key.

use super::ExpiringSet;
use crate::model::error::Result;
use crate::model::time::Millis;
use crate::server::{Context, Key, KeyType, Mode, Native, OwnedStr, Str, Value};

/// Only one key can be open at a time, so an operand opens its own for each question.
pub struct Operand<'k> {
    name: &'k Str,
    is_plain: bool,
    len: usize,
    now: Millis,
}

impl<'k> Operand<'k> {
    pub fn new(ctx: &mut Context, name: &'k Str, now: Millis) -> Result<Self> {
        let mut key = Key::new(ctx, name, Mode::Read);
        let is_plain = key.key_type() == KeyType::Set;
        let len = match is_plain {
            true => key.len(),
            false => ExpiringSet::from_key(key, now)?.map_or(Ok(0), |mut set| set.live_count())?,
        };
        Ok(Self { name, is_plain, len, now })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The live members from position `start`: `count` of them or, for a plain set, all.
    pub fn members_from(
        &self,
        ctx: &mut Context,
        start: usize,
        count: usize,
    ) -> Result<Vec<OwnedStr>> {
        if start >= self.len {
            return Ok(Vec::new());
        }
        if self.is_plain {
            let members = ctx.read(Native::SMEMBERS, &[self.name])?;
            return Ok(members
                .value()
                .elements()
                .filter_map(Value::bytes)
                .map(OwnedStr::new)
                .collect());
        }
        let Some(mut set) = ExpiringSet::open(ctx, self.name, Mode::Read, self.now)? else {
            return Ok(Vec::new());
        };
        let order = set.order()?;
        let page = set.page(&order, start..start.saturating_add(count))?;
        Ok(page.into_iter().map(|entry| entry.member).collect())
    }

    /// Keeps the candidates that are in this set if `wanted`, or else those that are not.
    pub fn filter(
        &self,
        ctx: &mut Context,
        candidates: &mut Vec<OwnedStr>,
        wanted: bool,
    ) -> Result<()> {
        if candidates.is_empty() {
            return Ok(());
        }
        if self.is_plain {
            let args: Vec<&Str> =
                [self.name].into_iter().chain(candidates.iter().map(|member| &**member)).collect();
            let reply = ctx.read(Native::SMISMEMBER, &args)?;
            let mut answers = reply.value().elements();
            candidates
                .retain(|_| answers.next().is_some_and(|answer| answer.integer() == 1) == wanted);
        } else {
            let mut set = ExpiringSet::open(ctx, self.name, Mode::Read, self.now)?;
            candidates
                .retain(|member| set.as_mut().is_some_and(|set| set.contains(member)) == wanted);
        }
        Ok(())
    }
}
