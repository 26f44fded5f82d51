//! Ending a wait, and delivering its outcome to a blocked client or an inbox.

use std::sync::Arc;

use super::lines::{CallName, Recipient, Request, Waiter};
use super::turn;
use crate::clock::{self, MICROS_PER_MILLI};
use crate::error::{Error, Result};
use crate::server::{Context, Reply, Str, Ticket, guarded};
use crate::state;
use crate::stats::{
    LEASE_GRANTS, LEASE_REFUSALS, LEASE_TIMEOUTS, LIMIT_GRANTS, LIMIT_REFUSALS, LIMIT_TIMEOUTS,
};

pub enum Ending {
    Granted(Reply),
    Failed(Error),
    TimedOut,
    /// A client has called it off.
    Withdrawn,
}

pub(super) fn find(ticket: Ticket) -> Option<(Arc<Request>, Recipient)> {
    state::with(|state| {
        state.waiters.get(ticket).map(|waiter| (waiter.request.clone(), waiter.recipient.clone()))
    })
}

/// The context must be in the waiter's database. The caller sets the timer, which wakes the recipient.
pub(super) fn end(ctx: &mut Context, ticket: Ticket, ending: Ending) {
    let Some((request, recipient)) = find(ticket) else { return };
    count(&request, &ending);
    let reply = match ending {
        Ending::Granted(reply) => Ok(reply),
        Ending::Failed(error) => Err(error),
        Ending::TimedOut | Ending::Withdrawn => {
            let refusal = guarded(|| turn::refusal(ctx, ticket, &request, &recipient));
            refusal.unwrap_or(Err(Error::Internal))
        }
    };
    state::with(|state| {
        let Some(waiter) = state.waiters.remove(ticket) else { return };
        match recipient.inbox {
            Some(inbox) => {
                let message = message(ctx, &waiter, reply);
                state.inboxes.end_wait(inbox, ticket, message, request.bytes());
            }
            None => {
                state.answers.insert(ticket, reply);
                state.to_unblock.push(ticket);
            }
        }
    });
}

fn count(request: &Request, ending: &Ending) {
    let [grants, refusals, timeouts] = match request {
        Request::Lease(_) => [&LEASE_GRANTS, &LEASE_REFUSALS, &LEASE_TIMEOUTS],
        Request::Budget(_) => [&LIMIT_GRANTS, &LIMIT_REFUSALS, &LIMIT_TIMEOUTS],
    };
    match ending {
        Ending::Granted(_) => grants.add(1),
        Ending::Withdrawn => refusals.add(1),
        Ending::TimedOut => timeouts.add(1),
        Ending::Failed(_) => {}
    }
}

fn message(ctx: &Context, waiter: &Waiter, reply: Result<Reply>) -> Reply {
    let words: &[&[u8]] = match &*waiter.request {
        Request::Lease(lease) => &[b"acquire", &lease.key, &lease.member, &lease.holder],
        Request::Budget(call) => {
            &[b"mallow", &call.keys[0], call.id.as_deref().unwrap_or_default()]
        }
    };
    // A lease runs from the time at which the command or timer began, so the wait ended then.
    let since_grant = (ctx.live_time() - ctx.now()).max(0);
    let waited = (clock::monotonic() - waiter.arrived) / MICROS_PER_MILLI - since_grant;
    let outcome = [reply.unwrap_or_else(Reply::error_as_text), Reply::Integer(waited.max(0))];
    Reply::Array(words.iter().map(Reply::bytes).chain(outcome).collect())
}

/// Ends the waits that have this name on the key, with the ordinary refusal.
pub fn withdraw(ctx: &mut Context, key: &Str, name: CallName<'_>) {
    while state::has_waiters()
        && let Some(ticket) = state::with(|state| {
            state.waiters.named(state.waiters.find_key(ctx.db(), key.bytes())?, name)
        })
    {
        end(ctx, ticket, Ending::Withdrawn);
        state::with(|state| state.set_waiters_timer(ctx));
    }
}

/// The reply for a blocked client whose wait the module or `CLIENT UNBLOCK` has ended. `None` if
/// it has had one.
pub fn on_unblocked(ctx: &mut Context, ticket: Ticket) -> Option<Result<Reply>> {
    end(ctx, ticket, Ending::Withdrawn);
    state::with(|state| {
        state.set_waiters_timer(ctx);
        state.answers.remove(&ticket)
    })
}

/// For a blocked client that has gone.
pub fn leave(ctx: &Context, ticket: Ticket) {
    state::with(|state| {
        state.answers.remove(&ticket);
        if state.waiters.remove(ticket).is_some() {
            state.set_waiters_timer(ctx);
        }
    });
}
