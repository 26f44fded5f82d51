//! Sending a list of members, with what `WITHPTTL`, `WITHPTIME` and `WITHVALUES` add to each.
//!
//! Values are read one at a time as they are sent, and so are names if they look long.

use super::common::COUNT;
use crate::args::set_once;
use crate::error::Result;
use crate::format::time::Deadline;
use crate::server::{Arg, Args, Entry, Replies, Reply};
use crate::set::{Order, Positions, Run, SetView, Values};

/// Past this, walking the set is cheaper than passing on a reply that the server has buffered.
const LONG_LIST: usize = 10_000;
const LONG_NAME: usize = 1024;
/// Of long names.
const PAGE_BYTES: usize = 1024 * 1024;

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

    pub fn cell(self, set: &SetView<'_, '_>, deadline: Deadline) -> Reply {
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

    /// Sends the members at these positions as the whole of a table.
    pub fn send_list(
        self,
        out: &mut Replies,
        set: &mut SetView<'_, '_>,
        order: &Order,
        positions: Positions,
        reversed: bool,
    ) -> Result<()> {
        let page_len = page_len(set, order, positions.len());
        if self == Self::default()
            && let Some(run) = set.run(order, positions.clone(), reversed)?
            && send_run(out, set, run, reversed, page_len)?
        {
            return Ok(());
        }
        out.rows(positions.len(), self.width());
        for done in (0..positions.len()).step_by(page_len) {
            let len = page_len.min(positions.len() - done);
            let start = if reversed { positions.end - done - len } else { positions.start + done };
            let mut page = set.page(order, start..start + len)?;
            if reversed {
                page.reverse();
            }
            if !self.send_rows(out, set, &page)? {
                break;
            }
        }
        Ok(())
    }

    /// Sends rows of a table that has been started. False if the client has been dropped.
    pub fn send_rows(
        self,
        out: &mut Replies,
        set: &mut SetView<'_, '_>,
        members: &[Entry],
    ) -> Result<bool> {
        let mut values = if self.value { set.values_of(members)? } else { Values::default() };
        for (index, Entry { member, score }) in members.iter().enumerate() {
            out.row();
            out.bulk(member);
            if let Some(time) = self.time {
                out.send(time.cell(set, set.layout().deadline(*score)));
            }
            if self.value {
                out.send(values.take(set, index, member).into());
            }
            if out.has_sent_much(member.bytes().len()) && set.key().caller_is_dropped() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// How many of `wanted` members to read at once.
pub fn page_len(set: &mut SetView<'_, '_>, order: &Order, wanted: usize) -> usize {
    /// So few need no second thought.
    const FEW: usize = 16;
    match (wanted > FEW).then(|| set.sample_name_len(order)) {
        Some(len @ LONG_NAME..) => PAGE_BYTES.div_ceil(len),
        _ => wanted.max(1),
    }
}

/// The quick ways to send only names. False if neither suits.
fn send_run(
    out: &mut Replies,
    set: &mut SetView<'_, '_>,
    run: Run,
    reversed: bool,
    page_len: usize,
) -> Result<bool> {
    let (key, count) = (set.key(), run.ranks.len());
    match run.scores {
        Some(scores) if count > LONG_LIST.min(page_len) => {
            out.array(count);
            let walk = if reversed { key.walk_back(scores) } else { key.walk(scores) };
            walk.take(count).for_each(|entry| out.bulk(&entry.member));
        }
        _ if count > page_len => return Ok(false),
        _ => match key.members(run.ranks, reversed)? {
            Some(names) => out.native(names),
            None => out.array(0),
        },
    }
    Ok(true)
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
