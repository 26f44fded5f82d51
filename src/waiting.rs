//! `WAIT`: serving blocked clients in the order of their arrival.
//!
//! A waiter is its command's arguments, and serving it is running the command again. That happens
//! from the waiters' timer, or first thing in a later command that could otherwise overtake it. It
//! never happens in the server's own reply callback, where Redis 7.0 would split the transaction.
//! `state/waiters.rs` knows whose turn it is.
//!
//! The server checks nothing again for a blocked client, so [`check_grant`] does.

use std::time::{Duration, Instant};

use crate::config;
use crate::error::{Error, Result};
use crate::follow::{discover, repair};
use crate::format::time::{Deadline, Millis};
use crate::server::{Args, Context, Key, Mode, OwnedStr, Replies, Reply, Str, Ticket, guarded};
use crate::state::{self, Outlook, Place, Retry, Role, Twin, Waiter, may_write};

/// The place of a command that is not waiting: behind everyone.
pub const NEWCOMER: Ticket = Ticket::MAX;

/// For grants, and again for timeouts, in one run of the timer.
const SLICE: Duration = Duration::from_millis(1);
/// A command tries at most this many waiters before it gives way to the rest.
const MAX_TRIES_FOR_A_COMMAND: usize = 1024;

/// A refused command that may wait.
pub struct Wait<'a> {
    pub retry: &'static Retry,
    pub args: &'a [&'a Str],
    pub timeout: Deadline,
    pub twins: Vec<Twin>,
    pub place: Place,
    pub passes_at: Deadline,
}

/// Blocks the client in place of a reply. False if it cannot wait, and must be refused at once.
pub fn begin(ctx: &mut Context, out: &mut Replies, wait: Wait<'_>) -> bool {
    let Wait { retry, args, timeout, twins, place, passes_at } = wait;
    // A writable replica takes the command, but grants nothing by itself.
    let can_serve = config::blocking() && Role::of(ctx) == Role::Expiring;
    let Some(key) = retry.command.keys.find(args).first().filter(|_| can_serve) else {
        return false;
    };
    let wake_at = wake_time(ctx, &place, passes_at);
    let waiter =
        Waiter::new(ctx.db(), retry, args.iter().map(|arg| arg.hold()).collect(), timeout, twins);
    let Some(ticket) = out.block(ctx, key) else { return false };
    state::with(|state| {
        state.waiters.insert(ticket, waiter);
        state.waiters.refused(ticket, place, passes_at, wake_at);
        state.set_waiters_timer(ctx);
    });
    true
}

/// The key's own TTL makes room too, and the server may be slow to say so.
fn wake_time(ctx: &mut Context, place: &Place, passes_at: Deadline) -> Millis {
    let (name, now) = (OwnedStr::new(&place.key), ctx.now());
    let expires_at = Key::new(ctx, &name, Mode::Background).expires_at();
    passes_at
        .or_max()
        .min(expires_at.map_or(Millis::MAX, |time| time.saturating_add(1)))
        .max(now + 1)
}

/// For a command that must not overtake: first serves the waiters on its keys that can pass now.
/// Without `may_grant` it only brings their times up to date.
pub fn serve_ahead(ctx: &mut Context, keys: &[&Str], may_grant: bool) {
    if !state::has_waiters() {
        return;
    }
    let (db, now) = (ctx.db(), ctx.now());
    if !state::with(|state| keys.iter().any(|key| state.waiters.has_lines(db, key.bytes()))) {
        return;
    }
    // A key whose own TTL has run out goes when it is opened, and that must come before its waiters' turn.
    keys.iter().for_each(|key| _ = Key::new(ctx, key, Mode::Write).key_type());
    let keys: Vec<_> = keys.iter().map(|key| key.bytes()).collect();
    state::with(|state| {
        state.waiters.wake_due(now);
        state.waiters.retry_postponed_on(db, &keys);
    });
    for _ in 0..MAX_TRIES_FOR_A_COMMAND {
        match state::with(|state| state.waiters.first_ready_on(db, &keys)) {
            Some(ticket) => try_waiter(ctx, ticket, may_grant && config::blocking()),
            None => break,
        }
    }
    state::with(|state| {
        // Nothing but this command has put them off, so the timer is to serve them at once.
        if !may_grant {
            state.waiters.retry_postponed_on(db, &keys);
        }
        state.set_waiters_timer(ctx);
    });
}

/// For a command that has made room. In `MULTI` or a script, the commands that follow come first.
pub fn hand_over(ctx: &mut Context, key: &Str) {
    if state::has_waiters() && ctx.may_block() {
        serve_ahead(ctx, &[key], true);
    }
}

/// Ends the waits of this holder on this member, with the ordinary refusal.
pub fn withdraw(ctx: &Context, key: &Str, member: &Str, holder: &[u8]) {
    if state::has_waiters() {
        let twin = Twin::new(ctx.db(), key, Some(member), holder);
        state::with(|state| {
            state
                .waiters
                .twins_of(&twin)
                .into_iter()
                .for_each(|ticket| state.waiters.answer(ticket, None));
            state.set_waiters_timer(ctx);
        });
    }
}

pub fn on_timer(ctx: &mut Context) {
    let now = ctx.now();
    state::with(|state| {
        state.stop_waiters_timer(ctx);
        state.waiters.wake_due(now);
        state.waiters.retry_postponed(now);
    });
    let started = Instant::now();
    while config::blocking()
        && started.elapsed() < SLICE
        && let Some((ticket, db)) = state::with(|state| {
            let ticket = state.waiters.first_ready()?;
            Some((ticket, state.waiters.get(ticket)?.db))
        })
    {
        ctx.select(db);
        try_waiter(ctx, ticket, true);
    }
    unblock_answered(ctx);
    let (started, over_at) = (Instant::now(), if config::blocking() { now } else { Millis::MAX });
    while started.elapsed() < SLICE
        && let Some(ticket) = state::with(|state| state.waiters.first_timed_out(over_at))
    {
        state::with(|state| state.waiters.answer(ticket, None));
        unblock_answered(ctx);
    }
    state::with(|state| state.set_waiters_timer(ctx));
}

fn unblock_answered(ctx: &Context) {
    for ticket in state::with(|state| state.waiters.take_answered()) {
        ctx.unblock(ticket);
    }
}

/// The reply for a client whose wait the module or `CLIENT UNBLOCK` has ended.
pub fn on_unblocked(ctx: &mut Context, ticket: Ticket) -> Option<Result<Reply>> {
    let Waiter { retry, args, answer, .. } = leave(ctx, ticket)?;
    let args: Vec<&Str> = args.iter().map(|arg| &**arg).collect();
    Some(answer.unwrap_or_else(|| (retry.refuse)(ctx, Args::new(&args), ticket)))
}

pub fn leave(ctx: &Context, ticket: Ticket) -> Option<Waiter> {
    state::with(|state| {
        let waiter = state.waiters.remove(ticket)?;
        state.set_waiters_timer(ctx);
        Some(waiter)
    })
}

enum Turn {
    Granted(Reply),
    Refused(Place, Deadline),
    /// It could pass, but the server may not write its keys now, or someone else comes first.
    Postponed,
}

/// The context must be in the waiter's database.
fn try_waiter(ctx: &mut Context, ticket: Ticket, may_grant: bool) {
    let found =
        state::with(|state| state.waiters.get(ticket).map(|one| (one.retry, one.args.clone())));
    let Some((retry, args)) = found else { return };
    let args: Vec<&Str> = args.iter().map(|arg| &**arg).collect();
    let turn = guarded(|| take_turn(ctx, ticket, retry, &args, may_grant));
    match turn.unwrap_or(Err(Error::Internal)) {
        Ok(Turn::Refused(place, passes_at)) => {
            let wake_at = wake_time(ctx, &place, passes_at);
            state::with(|state| state.waiters.refused(ticket, place, passes_at, wake_at));
        }
        Ok(Turn::Postponed) => state::with(|state| state.waiters.postpone(ticket, ctx.now())),
        Ok(Turn::Granted(reply)) => {
            state::with(|state| state.waiters.answer(ticket, Some(Ok(reply))))
        }
        Err(error) => state::with(|state| state.waiters.answer(ticket, Some(Err(error)))),
    }
}

fn take_turn(
    ctx: &mut Context,
    ticket: Ticket,
    retry: &Retry,
    args: &[&Str],
    may_grant: bool,
) -> Result<Turn> {
    let keys = retry.command.keys.find(args);
    if may_grant {
        repair::run_for(ctx, keys);
    }
    if keys.iter().any(|key| discover::pending_repair(ctx, key.bytes()).is_some()) {
        return Ok(Turn::Postponed);
    }
    match (retry.look)(ctx, Args::new(args), ticket)? {
        Outlook::Refused(place, passes_at) => return Ok(Turn::Refused(place, passes_at)),
        Outlook::Free if may_grant && check_grant(ctx, keys)? => {}
        Outlook::Free | Outlook::Behind => return Ok(Turn::Postponed),
    }
    ctx.check_blocked_client(ticket, retry.command, args)?;
    (retry.grant)(ctx, Args::new(args), ticket).map(Turn::Granted)
}

/// Fails as the command would if it arrived now. False if it has to wait: writes are paused, or the
/// keys may have left this node, and the server will redirect the client once that is settled.
fn check_grant(ctx: &mut Context, keys: &[&Str]) -> Result<bool> {
    if !may_write(ctx) {
        return Ok(false);
    }
    // Outside a cluster, what holds for one key holds for all.
    for key in keys.iter().take(if config::in_cluster() { keys.len() } else { 1 }) {
        match ctx.check_writable(key) {
            Ok(()) => ctx.check_memory(key)?,
            Err(error) if error.is_refusal("NOREPLICAS") => return Err(Error::NoReplicas),
            Err(error) if error.is_refusal("MISCONF") => return Err(Error::CannotPersist),
            Err(_) => return Ok(false),
        }
    }
    Ok(true)
}
