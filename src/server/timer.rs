//! The module's one timer. It calls [`Module::on_timer`](super::Module::on_timer).

use std::ffi::c_void;
use std::ptr::null_mut;

use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::callbacks::callbacks;
use super::{Context, Global, guarded};
use crate::format::time::Millis;

static PENDING: Global<Option<RedisModuleTimerID>> = Global::new(None);

impl Context {
    /// Replaces any earlier start. Not for use in `OnLoad`: a failed load would leave it running.
    pub fn start_timer(&self, delay: Millis) {
        self.stop_timer();
        // SAFETY: the context is valid, and the server will not unload us with a timer pending.
        let id = unsafe {
            api!(RedisModule_CreateTimer)(self.raw, delay.max(0), Some(fire), null_mut())
        };
        PENDING.with(|pending| *pending = Some(id));
    }

    pub fn stop_timer(&self) {
        if let Some(id) = PENDING.with(Option::take) {
            // SAFETY: the timer is not firing, because `fire` forgets its id first.
            unsafe { api!(RedisModule_StopTimer)(self.raw, id, null_mut()) };
        }
    }
}

unsafe extern "C" fn fire(ctx: *mut RedisModuleCtx, _: *mut c_void) {
    // SAFETY: the server passes this call's context.
    let mut ctx = unsafe { Context::new(ctx) };
    guarded(|| {
        // Stopping the timer that is firing frees it twice.
        PENDING.with(Option::take);
        (callbacks().on_timer)(&mut ctx);
    });
}
