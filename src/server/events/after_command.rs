//! Writing in answer to a keyspace event.
//!
//! A write inside the event's handler would replicate before the command that raised the event, so
//! it has to wait. From 7.2 on the server runs it after the command, `EXEC` or script, in the same
//! transaction. On 7.0 it runs before the event loop sleeps, which is before replies are sent.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw;

use super::callbacks::callbacks;
use super::listen::listen;
use crate::server::{Context, OK, guarded};

static REQUESTED: AtomicBool = AtomicBool::new(false);
/// A module has one callback for the event loop, so this shares it.
static REQUESTED_BEFORE_SLEEP: AtomicBool = AtomicBool::new(false);

pub(in crate::server) fn job_is_queued() -> bool {
    REQUESTED.load(Relaxed)
}

impl Context {
    /// Asks for one call of [`Module::after_command`](crate::server::Module::after_command).
    pub fn call_back_after_command(&self) {
        if job_is_queued() {
            return;
        }
        // SAFETY: the pointer is only written at load, and the context is valid.
        let queued = unsafe {
            raw::RedisModule_AddPostNotificationJob
                .map(|add_job| add_job(self.raw, Some(on_job), null_mut(), None) == OK)
        };
        if queued.is_none() {
            listen(self, raw::REDISMODULE_EVENT_EVENTLOOP, Some(on_event_loop));
        }
        REQUESTED.store(queued.unwrap_or(true), Relaxed);
    }

    /// Asks for one call of the `before_sleep` callback.
    pub(in crate::server) fn call_back_before_sleep(&self) {
        if !REQUESTED_BEFORE_SLEEP.swap(true, Relaxed) {
            listen(self, raw::REDISMODULE_EVENT_EVENTLOOP, Some(on_event_loop));
        }
    }
}

unsafe extern "C" fn on_job(ctx: *mut raw::RedisModuleCtx, _: *mut c_void) {
    REQUESTED.store(false, Relaxed);
    // SAFETY: the server passes this call's context.
    let mut ctx = unsafe { Context::new(ctx) };
    guarded(|| (callbacks().after_command)(&mut ctx));
}

/// The subscription stays: ending it from here would free what the server is still using.
unsafe extern "C" fn on_event_loop(
    ctx: *mut raw::RedisModuleCtx,
    _: raw::RedisModuleEvent,
    subevent: u64,
    _: *mut c_void,
) {
    if subevent == raw::REDISMODULE_SUBEVENT_EVENTLOOP_BEFORE_SLEEP
        && REQUESTED_BEFORE_SLEEP.swap(false, Relaxed)
    {
        guarded(|| (callbacks().before_sleep)());
    }
    // After the sleep too: a client that was blocked runs its commands later than the first hook.
    if job_is_queued() {
        // SAFETY: the server passes this call's context.
        unsafe { on_job(ctx, null_mut()) }
    }
}
