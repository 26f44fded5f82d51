//! A one-shot server timer.

use std::ffi::c_void;
use std::ptr::{from_ref, null_mut};

use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::{Context, Global, guarded};
use crate::model::time::Millis;

pub struct Timer {
    callback: fn(&mut Context),
    pending: Global<Option<RedisModuleTimerID>>,
}

impl Timer {
    pub const fn new(callback: fn(&mut Context)) -> Self {
        Self { callback, pending: Global::new(None) }
    }

    /// Replaces any earlier start. Not for use in `OnLoad`: a failed load would leave it running.
    pub fn start(&'static self, ctx: &Context, delay: Millis) {
        self.stop(ctx);
        let timer = from_ref(self).cast_mut().cast();
        // SAFETY: `self` lives for ever, and the server will not unload us with a timer pending.
        let id = unsafe { api!(RedisModule_CreateTimer)(ctx.raw, delay.max(0), Some(fire), timer) };
        self.pending.with(|pending| *pending = Some(id));
    }

    pub fn stop(&self, ctx: &Context) {
        if let Some(id) = self.pending.with(Option::take) {
            // SAFETY: the timer is not firing, because `fire` forgets its id first.
            unsafe { api!(RedisModule_StopTimer)(ctx.raw, id, null_mut()) };
        }
    }
}

unsafe extern "C" fn fire(ctx: *mut RedisModuleCtx, timer: *mut c_void) {
    // SAFETY: the server passes this call's context, and the static that `start` gave it.
    let (mut ctx, timer) = unsafe { (Context::new(ctx), &*timer.cast::<Timer>()) };
    guarded(|| {
        // Stopping the timer that is firing frees it twice.
        timer.pending.with(Option::take);
        (timer.callback)(&mut ctx);
    });
}
