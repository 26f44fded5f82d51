//! Hearing of connections that close.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw;

use super::callbacks::callbacks;
use super::listen::listen;
use crate::server::{Context, guarded};

impl Context {
    /// The subscription is never ended: it costs next to nothing, and ending it has traps that crash
    /// the server.
    pub fn report_disconnections(&self) {
        static LISTENING: AtomicBool = AtomicBool::new(false);
        if !LISTENING.swap(true, Relaxed) {
            listen(self, raw::REDISMODULE_EVENT_CLIENT_CHANGE, Some(on_client_change));
        }
    }
}

unsafe extern "C" fn on_client_change(
    ctx: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    subevent: u64,
    data: *mut c_void,
) {
    if subevent == raw::REDISMODULE_SUBEVENT_CLIENT_CHANGE_DISCONNECTED {
        // SAFETY: the server passes this call's context, and the version of the client's info that
        // `listen` asked for.
        let (ctx, client) = unsafe {
            (Context::without_client(ctx), (*data.cast::<raw::RedisModuleClientInfo>()).id)
        };
        guarded(|| (callbacks().on_disconnected)(&ctx, client));
    }
}
