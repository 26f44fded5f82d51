//! `WITHPTTL`, `WITHPTIME` and `WITHVALUES`: what a listing says beside each member.

use super::COUNT;
use crate::args::set_once;
use crate::error::Result;
use crate::format::time::Deadline;
use crate::server::{Arg, Args, Entry, Reply};
use crate::set::ExpiringSet;

pub const WITH_TIME: Arg =
    Arg::one_of(c"with", &[Arg::token(c"WITHPTTL"), Arg::token(c"WITHPTIME")]).optional();
pub const WITH_VALUES: Arg = Arg::token(c"WITHVALUES").optional();
pub const COUNT_WITH_VALUES: Arg = Arg::block(c"options", &[COUNT, WITH_VALUES]).optional();

#[derive(Clone, Copy, PartialEq)]
pub enum TimeColumn {
    Ttl,
    StoredTime,
}

impl TimeColumn {
    /// Reads the next word into `column`, if it is one of these options.
    pub fn accept(args: &mut Args<'_>, column: &mut Option<Self>) -> Result<bool> {
        let options = [("WITHPTTL", Self::Ttl), ("WITHPTIME", Self::StoredTime)];
        match options.into_iter().find(|(option, _)| args.accept(option)) {
            Some((_, found)) => set_once(column, "WITHPTTL or WITHPTIME", found).map(|()| true),
            None => Ok(false),
        }
    }

    pub fn cell(self, set: &ExpiringSet<'_>, deadline: Deadline) -> Reply {
        Reply::Integer(deadline.counted_from(match self {
            Self::Ttl => set.now(),
            // A deadline is the stored time plus the window.
            Self::StoredTime => set.layout().window,
        }))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Columns {
    pub time: Option<TimeColumn>,
    pub value: bool,
}

impl Columns {
    pub fn values_if(value: bool) -> Self {
        Self { time: None, value }
    }

    pub fn width(self) -> usize {
        1 + usize::from(self.time.is_some()) + usize::from(self.value)
    }

    pub fn reply(self, set: &mut ExpiringSet<'_>, members: Vec<Entry>) -> Result<Reply> {
        let mut values =
            self.value.then(|| set.values_of(&members)).transpose()?.map(Vec::into_iter);
        let mut cells = Vec::with_capacity(members.len() * self.width());
        for Entry { member, score } in members {
            cells.push(Reply::Bulk(member));
            cells.extend(self.time.map(|time| time.cell(set, set.layout().deadline(score))));
            cells.extend(values.as_mut().and_then(Iterator::next).map(Reply::from));
        }
        Ok(Reply::Rows { width: self.width(), cells })
    }
}

/// The `[count [WITHVALUES]]` that ends `POP` and `RANDMEMBER`.
pub fn count_with_values(
    mut args: Args<'_>,
    range: std::ops::RangeInclusive<i64>,
) -> Result<(Option<i64>, bool)> {
    if args.is_empty() {
        return Ok((None, false));
    }
    let count = args.integer("count", range)?;
    let with_values = args.accept("WITHVALUES");
    match args.is_empty() {
        true => Ok((Some(count), with_values)),
        false => Err(args.unexpected("WITHVALUES or no more arguments")),
    }
}
