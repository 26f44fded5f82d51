//! One waiter's turn. The server checks nothing again for a call that has waited, so this does.

use super::lines::{Budget, Lease, Obstacle, Recipient, Refusal, Request};
use crate::budget::Ahead;
use crate::clock::Now;
use crate::error::{Error, Result};
use crate::follow::{discover, repair};
use crate::format::time::{Deadline, Millis};
use crate::lease::{self, Outcome};
use crate::limit::{self, Verdict};
use crate::server::{Context, Key, Mode, OwnedStr, Reply, Str, Ticket, guarded};
use crate::set::SetView;
use crate::state::{self, may_write};
use crate::tables::KeyId;
use crate::{config, inbox};

pub enum Turn {
    Granted(Reply),
    /// With the time of its next try.
    Refused(Refusal, Millis),
    /// It could pass, but nothing may be written now.
    Postponed,
}

/// The context must be in the waiter's database.
pub fn take(
    ctx: &mut Context,
    ticket: Ticket,
    request: &Request,
    recipient: &Recipient,
    may_grant: bool,
) -> Result<Turn> {
    with_keys(ctx, request, |ctx, keys| {
        if may_grant {
            repair::run_for(ctx, keys);
        }
        if keys.iter().any(|key| discover::pending_repair(ctx, key.bytes()).is_some()) {
            return Ok(Turn::Postponed);
        }
        let check_grant = |ctx: &mut Context| {
            check_recipient(ctx, recipient, keys)?;
            Ok(may_grant && check_writable(ctx, keys)?)
        };
        let outcome = match request {
            Request::Lease(lease) => try_lease(ctx, keys[0], lease, check_grant)?,
            Request::Budget(budget) => try_budget(ctx, keys, budget, ticket, check_grant)?,
        };
        Ok(match outcome {
            Some(Ok(reply)) => Turn::Granted(reply),
            Some(Err(refusal)) => Turn::Refused(refusal, alarm_for(ctx, request, refusal)),
            None => Turn::Postponed,
        })
    })
}

/// A grant or a refusal. `None` if the grant has to be postponed.
type Tried = Option<std::result::Result<Reply, Refusal>>;

fn try_lease(
    ctx: &mut Context,
    key: &Str,
    lease: &Lease,
    check_grant: impl FnOnce(&mut Context) -> Result<bool>,
) -> Result<Tried> {
    let (&Lease { ref holder, ttl, maxcard, .. }, now) = (lease, ctx.now());
    let member = OwnedStr::new(&lease.member);
    let request = lease::Request { key, member: &member, holder, value: None, ttl, maxcard };
    if let Some(refusal) = lease::look(ctx, &request, now)? {
        return Ok(Some(Err(refusal)));
    }
    if !check_grant(ctx)? {
        return Ok(None);
    }
    let value = lease.value.as_ref().map(OwnedStr::new);
    let request = lease::Request { value: value.as_deref(), ..request };
    Ok(Some(match lease::acquire(ctx, &request, now, None)? {
        Outcome::Granted(token) => Ok(Reply::Integer(token)),
        Outcome::Refused(refusal) => Err(refusal),
    }))
}

fn try_budget(
    ctx: &mut Context,
    keys: &[&Str],
    budget: &Budget,
    ticket: Ticket,
    check_grant: impl FnOnce(&mut Context) -> Result<bool>,
) -> Result<Tried> {
    let request = peek_at(keys, budget);
    if let Some(refusal) = check_in_line(ctx, &request, ticket)?.refusal {
        return Ok(Some(Err(refusal)));
    }
    if !check_grant(ctx)? {
        return Ok(None);
    }
    let verdict = limit::check(ctx, &limit::Request { mode: limit::Mode::Charge, ..request }, &[])?;
    Ok(Some(verdict.refusal.map_or_else(|| Ok(verdict.into()), Err)))
}

/// The reply for a wait that has ended without a grant. Only reads.
pub fn refusal(
    ctx: &mut Context,
    ticket: Ticket,
    request: &Request,
    recipient: &Recipient,
) -> Result<Reply> {
    with_keys(ctx, request, |ctx, keys| {
        let Request::Budget(budget) = request else { return Ok(Reply::Nil) };
        // It tells what the keys hold.
        check_recipient(ctx, recipient, keys)?;
        let verdict = check_in_line(ctx, &peek_at(keys, budget), ticket)?;
        // It can have room and still not have been served, as in a write pause.
        let soon = Refusal { obstacle: Obstacle::Budget(0), until: Deadline::At(verdict.now + 1) };
        Ok(Verdict { allowed: false, refusal: verdict.refusal.or(Some(soon)), ..verdict }.into())
    })
}

/// Fails unless this node serves the keys: one that has left would look as if it were free.
fn with_keys<T>(
    ctx: &mut Context,
    request: &Request,
    body: impl FnOnce(&mut Context, &[&Str]) -> Result<T>,
) -> Result<T> {
    let names = Vec::from_iter(request.keys().iter().map(OwnedStr::new));
    let keys = Vec::from_iter(names.iter().map(|name| &**name));
    if config::in_cluster() && !ctx.serves(&keys) {
        return Err(Error::KeyNotServed);
    }
    body(ctx, &keys)
}

fn peek_at<'a>(keys: &'a [&'a Str], budget: &'a Budget) -> limit::Request<'a> {
    let (clauses, id) = (&budget.clauses, budget.id.as_deref());
    limit::Request { keys, clauses, id, mode: limit::Mode::Peek, wants_oldest: true }
}

/// Checks a call against its limits, and against the waiters that came before `ticket`.
pub fn check_in_line(
    ctx: &mut Context,
    request: &limit::Request<'_>,
    ticket: Ticket,
) -> Result<Verdict> {
    let (db, now) = (ctx.db(), Now::at(ctx.now()));
    let ahead: Vec<_> = state::with(|state| {
        let keys = request.keys.iter().map(|key| state.waiters.find_key(db, key.bytes()));
        keys.map(|key| key.map_or_else(Ahead::default, |key| state.waiters.ahead(key, ticket, now)))
            .collect()
    });
    limit::check(ctx, request, &ahead)
}

fn check_recipient(ctx: &Context, recipient: &Recipient, keys: &[&Str]) -> Result<()> {
    let user = match recipient.inbox {
        Some(id) => inbox::user_of(ctx, id)?,
        None => ctx.user_of(&recipient.caller).ok_or(Error::PermissionLost)?,
    };
    user.check(recipient.command, keys)
}

/// Fails as the command would if it arrived now. False while writes are paused.
fn check_writable(ctx: &mut Context, keys: &[&Str]) -> Result<bool> {
    if !may_write(ctx) {
        return Ok(false);
    }
    // The keys are all served here, so what holds for one holds for all.
    match ctx.check_writable(keys[0]) {
        Ok(()) => ctx.check_memory(keys[0]).map(|()| true),
        Err(error) if error.is_refusal("NOREPLICAS") => Err(Error::NoReplicas),
        Err(error) if error.is_refusal("MISCONF") => Err(Error::CannotPersist),
        Err(error) => Err(error),
    }
}

/// When to try a refused waiter again.
pub fn alarm_for(ctx: &mut Context, request: &Request, refusal: Refusal) -> Millis {
    let index = if let Obstacle::Budget(index) = refusal.obstacle { index.into() } else { 0 };
    let name = OwnedStr::new(&request.keys()[index]);
    next_change(&mut Key::new(ctx, &name, Mode::Background), refusal.until)
}

/// The key's own TTL makes room too, and the server may be slow to say so.
fn next_change(key: &mut Key<'_>, deadline: Deadline) -> Millis {
    let gone_at = key.expires_at().map_or(Millis::MAX, |time| time.saturating_add(1));
    deadline.or_max().min(gone_at).max(key.context().now() + 1)
}

/// Wakes those for whose `MAXCARD` the key has room. If it cannot be counted, it wakes all, and
/// their own turns find out why.
pub fn count_room(ctx: &mut Context, id: KeyId) {
    let name = state::with(|state| Some(OwnedStr::new(state.waiters.key_name(id)?.1)));
    let count = || {
        let (name, now) = (name?, ctx.now());
        let mut key = Key::new(ctx, &name, Mode::Background);
        let mut set = SetView::open(&mut key, now).ok()??;
        let (live, deadline) = (set.live_count().ok()?, set.next_deadline());
        Some((live, next_change(&mut key, deadline)))
    };
    let (live, next_change) = guarded(count).flatten().unwrap_or((0, Millis::MAX));
    state::with(|state| state.waiters.room_counted(id, live, next_change));
}
