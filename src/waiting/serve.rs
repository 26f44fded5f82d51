//! Giving waiters their turns, for as long as a slice: in a command, or from the timer.

use std::time::Instant;

use super::ending::{self, Ending};
use super::lines::Step;
use super::turn::{self, Turn};
use crate::error::Error;
use crate::server::{Context, Key, Mode, Str, Ticket, guarded};
use crate::state::{self, may_write};
use crate::{clock, config};

/// A command may always do this many cheap steps. Going by time alone, a process that lost the CPU
/// for a moment would refuse a call although only a handful were waiting.
const STEPS_WITHOUT_A_CLOCK: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Grants {
    Allowed,
    /// The command must not write, so it only brings the waiters' times up to date.
    Postponed,
}

/// For a command that must not overtake: first serves the waiters on its keys that can pass now.
/// Returns whether anyone was waiting on them.
pub fn serve_ahead(ctx: &mut Context, names: &[&Str], grants: Grants) -> bool {
    if !state::has_waiters() {
        return false;
    }
    let (db, now) = (ctx.db(), ctx.now());
    let keys: Vec<_> = state::with(|state| {
        names.iter().filter_map(|name| state.waiters.find_key(db, name.bytes())).collect()
    });
    if keys.is_empty() {
        return false;
    }
    // A key whose own TTL has run out goes when it is opened, and that must come before its waiters' turn.
    names.iter().for_each(|name| _ = Key::new(ctx, name, Mode::Write).key_type());
    let (started, mut work) = (Instant::now(), 0);
    while (work < STEPS_WITHOUT_A_CLOCK || started.elapsed() < config::slice())
        && let Some(step) = state::with(|state| {
            keys.iter().find_map(|key| state.waiters.step_ahead_of_command(*key, now))
        })
        && let Some(done) = take(ctx, step, grants)
    {
        work += done;
    }
    state::with(|state| state.set_waiters_timer(ctx));
    true
}

/// For a command that has made room. In `MULTI` or a script, the commands that follow come first.
pub fn hand_over(ctx: &mut Context, key: &Str) {
    if state::has_waiters() && ctx.may_block() {
        serve_ahead(ctx, &[key], Grants::Allowed);
    }
}

/// Grants get a slice, and timeouts another.
pub fn on_timer(ctx: &mut Context) {
    let (now, started) = (ctx.now(), Instant::now());
    let may_write = may_write(ctx);
    while may_write && let Some(step) = state::with(|state| state.waiters.next_step(now)) {
        select_for(ctx, &step);
        take(ctx, step, Grants::Allowed);
        if started.elapsed() >= config::slice() {
            break;
        }
    }
    let (now, started) = (clock::monotonic(), Instant::now());
    while let Some(ticket) = state::with(|state| state.waiters.first_timed_out(now)) {
        select_for(ctx, &Step::Try(ticket));
        ending::end(ctx, ticket, Ending::TimedOut);
        if started.elapsed() >= config::slice() {
            break;
        }
    }
}

fn select_for(ctx: &mut Context, step: &Step) {
    let db = state::with(|state| match *step {
        Step::Try(ticket) => Some(state.waiters.get(ticket)?.db),
        Step::CountRoom(key) => Some(state.waiters.key_name(key)?.0),
        Step::Done => None,
    });
    db.into_iter().for_each(|db| _ = ctx.select(db));
}

/// Returns how much work the step was, in members written. `None` if a grant has been postponed,
/// so that nobody behind it may go on.
fn take(ctx: &mut Context, step: Step, grants: Grants) -> Option<usize> {
    match step {
        Step::Try(ticket) => return try_waiter(ctx, ticket, grants),
        Step::CountRoom(key) => turn::count_room(ctx, key),
        Step::Done => {}
    }
    Some(1)
}

fn try_waiter(ctx: &mut Context, ticket: Ticket, grants: Grants) -> Option<usize> {
    let (request, recipient) = ending::find(ticket)?;
    let may_grant = grants == Grants::Allowed;
    let turn = guarded(|| turn::take(ctx, ticket, &request, &recipient, may_grant));
    match turn.unwrap_or(Err(Error::Internal)) {
        Ok(Turn::Refused(refusal, alarm)) => {
            state::with(|state| state.waiters.refused(ticket, refusal, alarm));
        }
        Ok(Turn::Postponed) => {
            state::with(|state| state.waiters.postpone(ticket, ctx.now()));
            return None;
        }
        Ok(Turn::Granted(reply)) => {
            ending::end(ctx, ticket, Ending::Granted(reply));
            return Some(request.members_to_write().max(1));
        }
        Err(error) => ending::end(ctx, ticket, Ending::Failed(error)),
    }
    Some(1)
}
