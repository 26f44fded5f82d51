//! Starting and ending a watch.

use super::access::shared;
use crate::error::{Error, Result};
use crate::expiry::tracking;
use crate::follow::slots;
use crate::server::{Context, Key, Mode, Str};
use crate::set::{SetView, Shape};
use crate::state;

pub fn watch(ctx: &mut Context, name: &Str, inbox: &Str) -> Result<()> {
    let id = shared(ctx, inbox)?;
    if !slots::owns(ctx, name.bytes()) {
        return Err(Error::KeyNotServed);
    }
    ctx.report_other_types();
    let (now, mut key) = (ctx.now(), Key::new(ctx, name, Mode::Read));
    let shape = Shape::of(&mut key)?;
    state::with(|state| {
        state.inboxes.watch(id, name.bytes()).map(|()| state.set_waiters_timer(key.context()))
    })?;
    // From now on its members are evicted promptly.
    if let Some(shape) = shape {
        tracking::track_as_found(&mut SetView::new(&mut key, shape, now));
    }
    Ok(())
}

/// False if there was no such watch.
pub fn unwatch(ctx: &Context, name: &Str, inbox: &Str) -> Result<bool> {
    let id = shared(ctx, inbox)?;
    Ok(state::with(|state| {
        let key = state.inboxes.find_key(ctx.db(), name.bytes());
        key.is_some_and(|key| state.inboxes.unwatch(id, key))
    }))
}
