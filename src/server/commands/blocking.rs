//! Blocked clients. The server only parks them: the module decides when each wait ends. The server is
//! given no timeout, since its own are as coarse as `hz`.
//!
//! A client that waits for a grant blocks on one key that never exists, in the slot of its real keys.
//! So a cluster still redirects it when that slot moves, and no write makes the server call back for
//! every waiter. An inbox's reader blocks on no key.
//!
//! | The wait ends by | Callback | The module hears |
//! |---|---|---|
//! | [`Context::unblock`] | timeout or, without a key, reply | `on_unblocked` |
//! | `CLIENT UNBLOCK` | timeout | `on_unblocked` or, without a key, `on_blocked_client_gone` |
//! | a closed connection, `CLIENT UNBLOCK ... ERROR`, a demotion, a slot that moved | disconnect | `on_blocked_client_gone` |
//!
//! The layers above know a client by its [`Ticket`]. The server's handle stays here, and is
//! forgotten by the first callback that ends the wait, so none is used after it has been freed.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, without_provenance_mut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::reply::Replies;
use crate::error::Error;
use crate::rules::slot::name_in_slot_of;
use crate::server::events::callbacks::callbacks;
use crate::server::version::is_7_2_or_later;
use crate::server::{Context, ERR, Global, OK, OwnedStr, guarded};

/// Names one wait. A later one has a higher ticket, and none has 0.
pub type Ticket = u64;

pub fn next_ticket() -> Ticket {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Handle(NonNull<RedisModuleBlockedClient>);

// SAFETY: the module starts no thread, so a handle is only used under the server's lock.
unsafe impl Send for Handle {}

struct Blocked {
    handles: BTreeMap<Ticket, Handle>,
    /// Those that blocked on no key. The server keeps no private data for them until they are
    /// unblocked, and frees them only then, however their wait ended.
    keyless: BTreeMap<Handle, Ticket>,
    deferred: Vec<Ticket>,
}

static BLOCKED: Global<Blocked> = Global::new(Blocked {
    handles: BTreeMap::new(),
    keyless: BTreeMap::new(),
    deferred: Vec::new(),
});

impl Replies {
    /// Blocks the client in place of a reply. False if it cannot block, as in `MULTI` or a script.
    pub fn block_on_slot(&mut self, ctx: &Context, ticket: Ticket, key: &[u8]) -> bool {
        let stand_in = OwnedStr::new(name_in_slot_of(b"__expset__:waiting:", key));
        // SAFETY: a command is running, may block and has not yet. The server takes its own reference
        // to the key, and only passes the private data back.
        let block = |ctx| unsafe {
            api!(RedisModule_BlockClientOnKeys)(
                ctx,
                Some(keep_waiting),
                Some(on_unblocked),
                Some(on_free),
                0,
                &mut stand_in.raw(),
                1,
                as_private_data(ticket),
            )
        };
        self.block_by(ctx, ticket, block).is_some()
    }

    /// The same, on no key. `CLIENT UNBLOCK` gives such a client an empty list.
    pub fn block(&mut self, ctx: &Context, ticket: Ticket) -> bool {
        // SAFETY: a command is running, may block and has not yet.
        let block = |ctx| unsafe {
            api!(RedisModule_BlockClient)(
                ctx,
                Some(on_unblocked),
                Some(on_interrupted),
                Some(on_free),
                0,
            )
        };
        let handle = self.block_by(ctx, ticket, block);
        handle
            .inspect(|handle| _ = BLOCKED.with(|blocked| blocked.keyless.insert(*handle, ticket)))
            .is_some()
    }

    fn block_by(
        &mut self,
        ctx: &Context,
        ticket: Ticket,
        block: impl FnOnce(*mut RedisModuleCtx) -> *mut RedisModuleBlockedClient,
    ) -> Option<Handle> {
        // Trying where the client may not block would send an error, and leak a handle.
        let handle = Handle(NonNull::new(ctx.may_block().then(|| block(self.ctx))?)?);
        self.owed = 0;
        // SAFETY: the handle has just been made.
        unsafe { api!(RedisModule_SetDisconnectCallback)(handle.0.as_ptr(), Some(on_disconnect)) };
        BLOCKED.with(|blocked| blocked.handles.insert(ticket, handle));
        Some(handle)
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
        // SAFETY: it was still in the table, so it is live and has not been unblocked.
        unsafe { api!(RedisModule_UnblockClient)(handle.0.as_ptr(), as_private_data(ticket)) };
    }
}

fn forget(ticket: Ticket) -> Option<Handle> {
    BLOCKED.with(|blocked| blocked.handles.remove(&ticket))
}

fn as_private_data(ticket: Ticket) -> *mut c_void {
    without_provenance_mut(ticket as usize)
}

/// For a callback that ends a wait. Returns the ticket.
fn end_wait(ctx: &Context, handle: *mut RedisModuleBlockedClient) -> Ticket {
    let keyless = NonNull::new(handle)
        .and_then(|handle| BLOCKED.with(|blocked| blocked.keyless.remove(&Handle(handle))));
    if let Some(ticket) = keyless {
        unblock(ticket);
        return ticket;
    }
    // SAFETY: the context is valid.
    let ticket = unsafe { api!(RedisModule_GetBlockedClientPrivateData)(ctx.raw) }.addr() as Ticket;
    forget(ticket);
    ticket
}

/// Somebody has created the key that never exists.
extern "C" fn keep_waiting(
    _: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    ERR
}

unsafe extern "C" fn on_unblocked(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the server passes this call's context, which has the handle.
    let (mut ctx, handle) =
        unsafe { (Context::new(ctx), api!(RedisModule_GetBlockedClientHandle)(ctx)) };
    let mut out = Replies::to(&ctx);
    let outcome = guarded(|| {
        let ticket = end_wait(&ctx, handle);
        (callbacks().on_unblocked)(&mut ctx, &mut out, ticket)
    });
    if let Some(outcome) = outcome.unwrap_or(Some(Err(Error::Internal))) {
        out.finish(outcome);
    }
    OK
}

/// This can run inside another client's `MULTI`, where a cluster's node sees only one slot. So the
/// module is not asked for a reply.
unsafe extern "C" fn on_interrupted(
    ctx: *mut RedisModuleCtx,
    _: *mut *mut RedisModuleString,
    _: c_int,
) -> c_int {
    // SAFETY: the server passes this call's context, which has the handle.
    unsafe {
        on_disconnect(ctx, api!(RedisModule_GetBlockedClientHandle)(ctx));
        api!(RedisModule_ReplyWithArray)(ctx, 0)
    }
}

unsafe extern "C" fn on_disconnect(
    ctx: *mut RedisModuleCtx,
    handle: *mut RedisModuleBlockedClient,
) {
    // SAFETY: the server passes this call's context.
    let ctx = unsafe { Context::without_client(ctx) };
    guarded(|| (callbacks().on_blocked_client_gone)(&ctx, end_wait(&ctx, handle)));
}

/// The last callback of every wait. The server frees the handle next.
unsafe extern "C" fn on_free(ctx: *mut RedisModuleCtx, ticket: *mut c_void) {
    // SAFETY: the server passes this call's context.
    let (ctx, ticket) = (unsafe { Context::without_client(ctx) }, ticket.addr() as Ticket);
    guarded(|| {
        forget(ticket);
        (callbacks().on_blocked_client_gone)(&ctx, ticket);
    });
}
