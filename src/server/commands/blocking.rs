//! Blocked clients. The server only parks them: the module decides when each wait ends.
//!
//! A client blocks on one key that never exists, in the slot of its real keys. So a cluster still
//! redirects it when that slot moves, and no write makes the server call back for every waiter. The
//! server is given no timeout either, since its own are as coarse as `hz`.
//!
//! | The wait ends by | Callback | The module hears |
//! |---|---|---|
//! | [`Context::unblock`], `CLIENT UNBLOCK` | timeout | `on_unblocked` |
//! | a closed connection, `CLIENT UNBLOCK ... ERROR`, a demotion, a slot that moved | disconnect | `on_client_gone` |
//!
//! The layers above know a client by its [`Ticket`]. The server's handle stays here, and is
//! forgotten by the first callback that ends the wait, so none is used after it has been freed.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null_mut, without_provenance_mut};

use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::reply::Replies;
use crate::error::Error;
use crate::rules::slot::name_in_slot_of;
use crate::server::events::callbacks::callbacks;
use crate::server::version::is_7_2_or_later;
use crate::server::{Context, ERR, Global, OK, OwnedStr, Str, guarded};

/// A later client has a higher one. It is never 0.
pub type Ticket = u64;

struct Handle {
    raw: NonNull<RedisModuleBlockedClient>,
    client_id: u64,
}

// SAFETY: the module starts no thread, so a handle is only used under the server's lock.
unsafe impl Send for Handle {}

struct Blocked {
    last_ticket: Ticket,
    handles: BTreeMap<Ticket, Handle>,
    deferred: Vec<Ticket>,
}

const NONE_BLOCKED: Blocked =
    Blocked { last_ticket: 0, handles: BTreeMap::new(), deferred: Vec::new() };

static BLOCKED: Global<Blocked> = Global::new(NONE_BLOCKED);

impl Replies {
    /// Blocks the client in place of a reply. `None` if it cannot block, as in `MULTI` or a script.
    pub fn block(&mut self, ctx: &Context, key: &Str) -> Option<Ticket> {
        // Trying all the same would send an error, and leak a handle.
        if !ctx.may_block() {
            return None;
        }
        let ticket = BLOCKED.with(|blocked| blocked.last_ticket + 1);
        let stand_in = OwnedStr::new(name_in_slot_of(b"__expset__:waiting:", key.bytes()));
        // SAFETY: a command is running and has not blocked yet. The server takes its own reference to
        // the key, only passes the private data back, and will not unload us while a client is blocked.
        let raw = NonNull::new(unsafe {
            api!(RedisModule_BlockClientOnKeys)(
                self.ctx,
                Some(keep_waiting),
                Some(on_timeout),
                Some(on_free),
                0,
                &mut stand_in.raw(),
                1,
                without_provenance_mut(ticket as usize),
            )
        })?;
        self.owed = 0;
        // SAFETY: the handle has just been made.
        unsafe { api!(RedisModule_SetDisconnectCallback)(raw.as_ptr(), Some(on_disconnect)) };
        BLOCKED.with(|blocked| {
            blocked.last_ticket = ticket;
            blocked.handles.insert(ticket, Handle { raw, client_id: ctx.client_id() });
        });
        Some(ticket)
    }
}

impl Context {
    /// Leads to `on_unblocked`, on some servers before it returns, so no [`Global`] may be in use.
    ///
    /// Call it only from a timer. No command then runs before the server has let the client go, and
    /// so `CLIENT UNBLOCK` cannot give it a second reply.
    pub fn unblock(&self, ticket: Ticket) {
        if is_7_2_or_later() {
            return unblock(ticket);
        }
        // On 7.0 the cron could still redirect a client that has had its reply.
        BLOCKED.with(|blocked| blocked.deferred.push(ticket));
        self.call_back_before_sleep();
    }
}

/// For right before the server lets unblocked clients go.
pub(in crate::server) fn unblock_deferred() {
    BLOCKED.with(|blocked| std::mem::take(&mut blocked.deferred)).into_iter().for_each(unblock);
}

fn unblock(ticket: Ticket) {
    if let Some(handle) = forget(ticket) {
        // SAFETY: no callback has ended the wait, so the handle is live. It is not used again.
        unsafe { api!(RedisModule_UnblockClient)(handle.raw.as_ptr(), null_mut()) };
    }
}

pub(super) fn client_id(ticket: Ticket) -> Option<u64> {
    BLOCKED.with(|blocked| Some(blocked.handles.get(&ticket)?.client_id))
}

fn forget(ticket: Ticket) -> Option<Handle> {
    BLOCKED.with(|blocked| blocked.handles.remove(&ticket))
}

pub(in crate::server) fn forget_blocked_clients() {
    BLOCKED.with(|blocked| *blocked = NONE_BLOCKED);
}

fn ticket_of(ctx: &Context) -> Ticket {
    // SAFETY: the context is valid.
    unsafe { api!(RedisModule_GetBlockedClientPrivateData)(ctx.raw) }.addr() as Ticket
}

/// Somebody has created the key that never exists.
extern "C" fn keep_waiting(
    _: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    ERR
}

unsafe extern "C" fn on_timeout(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the server passes this call's context.
    let mut ctx = unsafe { Context::new(ctx) };
    let mut out = Replies::to(&ctx);
    let outcome = guarded(|| {
        let ticket = ticket_of(&ctx);
        forget(ticket);
        Some((callbacks().on_unblocked)(&mut ctx, ticket)?.map(|reply| out.send(reply)))
    });
    if let Some(outcome) = outcome.unwrap_or(Some(Err(Error::Internal))) {
        out.finish(outcome);
    }
    OK
}

unsafe extern "C" fn on_disconnect(ctx: *mut RedisModuleCtx, _: *mut RedisModuleBlockedClient) {
    // SAFETY: the server passes this call's context.
    let ctx = unsafe { Context::without_client(ctx) };
    guarded(|| on_gone(&ctx, ticket_of(&ctx)));
}

/// The last callback of every wait. The server frees the handle next.
unsafe extern "C" fn on_free(ctx: *mut RedisModuleCtx, ticket: *mut c_void) {
    // SAFETY: the server passes this call's context.
    let ctx = unsafe { Context::without_client(ctx) };
    guarded(|| on_gone(&ctx, ticket.addr() as Ticket));
}

fn on_gone(ctx: &Context, ticket: Ticket) {
    forget(ticket);
    (callbacks().on_client_gone)(ctx, ticket);
}
