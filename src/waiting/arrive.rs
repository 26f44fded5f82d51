//! A new call for a lease or a budget. Earlier waiters get their turn first. It is then answered,
//! or starts to wait.

use super::lines::{
    Budget, CallName, InboxId, Lease, NEWCOMER, Obstacle, Recipient, Refusal, Request, Waiter,
};
use super::serve::{Grants, serve_ahead};
use super::turn;
use crate::budget::Clause;
use crate::clock::{self, MICROS_PER_MILLI};
use crate::error::Result;
use crate::format::time::{Deadline, Millis};
use crate::lease::{self, Outcome};
use crate::limit::{self, Mode, Verdict};
use crate::server::{Command, Context, Replies, Reply, Str, next_ticket};
use crate::state::{self, Role};
use crate::stats::{LEASE_GRANTS, LEASE_REFUSALS, LIMIT_GRANTS, LIMIT_REFUSALS};

/// How a call wants to wait.
#[derive(Clone, Copy)]
pub struct Wait {
    pub command: &'static Command,
    /// `None` is for ever.
    pub timeout: Option<Millis>,
    /// `None` blocks the client.
    pub inbox: Option<InboxId>,
}

pub fn acquire(
    ctx: &mut Context,
    out: &mut Replies,
    request: &lease::Request<'_>,
    wait: Option<Wait>,
) -> Result<()> {
    let &lease::Request { key, member, holder, value, ttl, maxcard } = request;
    let (member, now) = (member.bytes(), ctx.now());
    let rivals = serve_ahead(ctx, &[key], Grants::Allowed).then(|| {
        state::with(|state| {
            state.waiters.rivals(state.waiters.find_key(ctx.db(), key.bytes())?, member, now)
        })
    });
    if is_resend(ctx, key, Some(CallName::Holder { member, holder }), wait) {
        return reply_waiting(out);
    }
    let refusal = match lease::acquire(ctx, request, now, rivals.flatten())? {
        Outcome::Granted(token) => {
            LEASE_GRANTS.add(1);
            out.send(Reply::Integer(token));
            return Ok(());
        }
        Outcome::Refused(refusal) => refusal,
    };
    if let Some(wait) = wait {
        let (key, value) = (key.bytes().into(), value.map(|value| value.bytes().into()));
        let lease =
            Lease { key, member: member.into(), holder: holder.into(), value, ttl, maxcard };
        if begin(ctx, out, wait, Request::Lease(lease), refusal)? {
            return Ok(());
        }
    }
    LEASE_REFUSALS.add(1);
    out.send(Reply::Nil);
    Ok(())
}

/// For a call that cannot wait.
pub fn check_limits(ctx: &mut Context, request: &limit::Request<'_>) -> Result<Verdict> {
    let has_waiters = serve_ahead(ctx, request.keys, grants_for(request));
    judge(ctx, request, has_waiters).inspect(|verdict| count(request, verdict))
}

pub fn mallow(
    ctx: &mut Context,
    out: &mut Replies,
    request: &limit::Request<'_>,
    wait: Option<Wait>,
) -> Result<()> {
    let &limit::Request { keys, clauses, id, .. } = request;
    let has_waiters = serve_ahead(ctx, keys, grants_for(request));
    if is_resend(ctx, keys[0], id.map(CallName::Id), wait) {
        return reply_waiting(out);
    }
    let verdict = judge(ctx, request, has_waiters)?;
    if let (Some(wait), Some(refusal)) = (wait, verdict.refusal)
        && !clauses.iter().any(Clause::could_never_pass)
    {
        let keys = keys.iter().map(|key| key.bytes().into()).collect();
        let budget = Budget { keys, clauses: clauses.into(), id: id.map(Into::into) };
        if begin(ctx, out, wait, Request::Budget(budget), refusal)? {
            return Ok(());
        }
    }
    count(request, &verdict);
    out.send(verdict.into());
    Ok(())
}

fn grants_for(request: &limit::Request<'_>) -> Grants {
    if request.mode == Mode::Peek { Grants::Postponed } else { Grants::Allowed }
}

fn judge(ctx: &mut Context, request: &limit::Request<'_>, has_waiters: bool) -> Result<Verdict> {
    match has_waiters && request.mode != Mode::Force {
        true => turn::check_in_line(ctx, request, NEWCOMER),
        false => limit::check(ctx, request, &[]),
    }
}

fn count(request: &limit::Request<'_>, verdict: &Verdict) {
    match (request.mode, verdict.allowed) {
        (Mode::Peek, _) => {}
        (_, true) => LIMIT_GRANTS.add(1),
        (_, false) => LIMIT_REFUSALS.add(1),
    }
}

/// Whether the call's inbox is waiting for it already.
fn is_resend(ctx: &Context, key: &Str, name: Option<CallName<'_>>, wait: Option<Wait>) -> bool {
    let (Some(name), Some(Wait { inbox: Some(inbox), .. })) = (name, wait) else { return false };
    state::with(|state| {
        let key = state.waiters.find_key(ctx.db(), key.bytes());
        key.is_some_and(|key| state.waiters.is_waiting(key, name, inbox))
    })
}

/// Not `QUEUED`, which Lettuce drops.
fn reply_waiting(out: &mut Replies) -> Result<()> {
    out.send(Reply::Status("WAITING".into()));
    Ok(())
}

/// Replies or blocks the client. False if the call cannot wait, and must be refused at once.
fn begin(
    ctx: &mut Context,
    out: &mut Replies,
    Wait { command, timeout, inbox }: Wait,
    request: Request,
    refusal: Refusal,
) -> Result<bool> {
    // A writable replica takes the command, but grants nothing by itself.
    if Role::of(ctx) != Role::Expiring || !ctx.may_block() {
        return Ok(false);
    }
    let alarm = match (refusal.obstacle, refusal.until) {
        // Only waiters that have yet to be tried keep it out.
        (Obstacle::Member, Deadline::At(time)) if time <= ctx.now() => time,
        _ => turn::alarm_for(ctx, &request, refusal),
    };
    let ticket = next_ticket();
    let caller = match inbox {
        Some(inbox) => {
            let owner =
                state::with(|state| state.inboxes.add_wait(inbox, ticket, request.bytes()))?;
            reply_waiting(out)?;
            owner
        }
        None if out.block_on_slot(ctx, ticket, &request.keys()[0]) => ctx.caller().into(),
        None => return Ok(false),
    };
    let (recipient, arrived) = (Recipient { caller, command, inbox }, clock::monotonic());
    let timeout = timeout.map(|timeout| arrived + timeout * MICROS_PER_MILLI);
    state::with(|state| {
        state.waiters.insert(ticket, Waiter::new(request, recipient, ctx.db(), arrived, timeout));
        state.waiters.refused(ticket, refusal, alarm);
        state.set_waiters_timer(ctx);
    });
    Ok(true)
}
