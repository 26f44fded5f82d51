//! Subscribing to a server event.

use redis_module::raw;

use crate::server::Context;

/// No callback ends the subscription. A server that lacks the event refuses, which does no harm.
pub(super) fn listen(ctx: &Context, id: u64, callback: raw::RedisModuleEventCallback) {
    let event = raw::RedisModuleEvent { id, dataver: 1 };
    // SAFETY: the context is valid.
    unsafe { api!(RedisModule_SubscribeToServerEvent)(ctx.raw, event, callback) };
}
