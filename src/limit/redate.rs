//! Calls that were recorded while the clock was ahead.
//!
//! Left as they are, they would count until the clock had caught up with them. They were made no
//! later than now, so they are given that time: the limit holds, and the step costs one window.

use crate::error::Result;
use crate::format::time::{Deadline, Millis};
use crate::plan::{Change, Write};
use crate::server::{Context, Mode, OwnedStr};
use crate::set::SetView;
use crate::state;
use crate::write::SetWriter;

/// One `COST` can be as many.
const BATCH_FOR_A_COMMAND: usize = 10_000;
const BATCH_FOR_THE_TIMER: usize = 256;

/// A smaller step costs less than a window anyway. In an adopted set the times are its owner's.
pub(super) fn is_needed(set: &SetView<'_, '_>, newest: Option<Millis>, window: Millis) -> bool {
    newest.is_some_and(|newest| newest - set.now() > window) && set.header().is_some()
}

/// Does one batch at once if `may_write`, and leaves the rest to the timer.
pub(super) fn begin(set: &mut SetWriter<'_>, may_write: bool) -> Result<()> {
    if !may_write || batch(set, BATCH_FOR_A_COMMAND)? {
        state::with(|state| state.redates.insert(set.context().db(), set.name().bytes(), ()));
    }
    Ok(())
}

/// For the timer. False if there was nothing to do.
pub fn step(ctx: &mut Context) -> bool {
    let turn = state::with(|state| state.has_redates().then(|| state.redates.take_next())?);
    let Some((db, key, ())) = turn else { return false };
    ctx.select(db);
    let (name, now) = (OwnedStr::new(&key), ctx.now());
    if let Ok(Some(mut set)) = SetWriter::open(ctx, &name, Mode::Background, now)
        && set.view().header().is_some_and(|header| header.layout().window > 0)
        && set.check_writable().and_then(|()| batch(&mut set, BATCH_FOR_THE_TIMER)) == Ok(true)
    {
        state::with(|state| state.redates.insert(db, &key, ()));
    }
    true
}

/// The oldest go first, so that weighted calls stay in order. Returns whether there may be more.
fn batch(set: &mut SetWriter<'_>, size: usize) -> Result<bool> {
    let mut view = set.view();
    let (now, times) = (view.layout().score(Deadline::At(view.now())), view.layout().times());
    let ahead: Vec<_> = view.key().walk(now.next_up()..=*times.end()).take(size).collect();
    let writes = ahead.iter().map(|call| Write::new(&call.member, now)).collect();
    set.make(&mut Change { writes, ..Change::default() }).map(|_| ahead.len() == size)
}
