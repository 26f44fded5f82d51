//! An input to a set operation: an expiring set, a plain set, or a missing key.

use super::order::Positions;
use super::view::SetView;
use crate::error::Result;
use crate::format::time::Millis;
use crate::server::{Context, Cursor, Key, KeyType, Mode, Native, OwnedStr, Str, Value};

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
            false => SetView::open(&mut key, now)?.map_or(Ok(0), |mut set| set.live_count())?,
        };
        Ok(Self { name, is_plain, len, now })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// All the live members.
    pub fn members(&self, ctx: &mut Context) -> Result<Vec<OwnedStr>> {
        if self.is_plain {
            let members = ctx.read(Native::SMEMBERS, &[self.name])?;
            return Ok(members
                .value()
                .elements()
                .filter_map(Value::bytes)
                .map(OwnedStr::new)
                .collect());
        }
        self.members_at(ctx, 0..self.len)
    }

    pub fn pages(&self) -> Pages<'_, 'k> {
        let cursor = self.is_plain.then(Cursor::new);
        Pages { operand: self, cursor, position: 0, ended: self.len == 0 }
    }

    fn members_at(&self, ctx: &mut Context, positions: Positions) -> Result<Vec<OwnedStr>> {
        let mut key = Key::new(ctx, self.name, Mode::Read);
        let Some(mut set) = SetView::open(&mut key, self.now)? else {
            return Ok(Vec::new());
        };
        let order = set.order()?;
        let page = set.page(&order, positions)?;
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
            let mut key = Key::new(ctx, self.name, Mode::Read);
            let mut set = SetView::open(&mut key, self.now)?;
            candidates
                .retain(|member| set.as_mut().is_some_and(|set| set.contains(member)) == wanted);
        }
        Ok(())
    }
}

/// An operand's live members, a few at a time.
pub struct Pages<'o, 'k> {
    operand: &'o Operand<'k>,
    /// For a plain set.
    cursor: Option<Cursor>,
    /// For an expiring one.
    position: usize,
    ended: bool,
}

impl Pages<'_, '_> {
    /// About `size` more members, or `None` after the last.
    pub fn next(&mut self, ctx: &mut Context, size: usize) -> Result<Option<Vec<OwnedStr>>> {
        if self.ended {
            return Ok(None);
        }
        let Some(cursor) = &mut self.cursor else {
            self.position += size;
            self.ended = self.position >= self.operand.len;
            return self.operand.members_at(ctx, self.position - size..self.position).map(Some);
        };
        let (mut key, mut page) = (Key::new(ctx, self.operand.name, Mode::Read), Vec::new());
        while !self.ended && page.len() < size {
            self.ended = !cursor.next_members(&mut key, &mut page);
        }
        Ok(Some(page))
    }
}
