//! The module's timers. They call [`Module::on_timer`](crate::server::Module::on_timer).

use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};

use redis_module::raw::{RedisModuleCtx, RedisModuleTimerID};

use super::callbacks::callbacks;
use super::kinds::Timer;
use crate::format::time::Millis;
use crate::server::{Context, Global, guarded};

const TIMERS: [Timer; 3] = [Timer::Expiry, Timer::Waiters, Timer::Rules];

static PENDING: Global<[Option<RedisModuleTimerID>; TIMERS.len()]> =
    Global::new([None; TIMERS.len()]);

impl Context {
    /// Replaces any earlier start. Not for use in `OnLoad`: a failed load would leave it running.
    pub fn start_timer(&self, timer: Timer, delay: Millis) {
        self.stop_timer(timer);
        let index = without_provenance_mut(timer as usize);
        // SAFETY: the context is valid.
        let id =
            unsafe { api!(RedisModule_CreateTimer)(self.raw, delay.max(0), Some(fire), index) };
        PENDING.with(|pending| pending[timer as usize] = Some(id));
    }

    pub fn stop_timer(&self, timer: Timer) {
        if let Some(id) = PENDING.with(|pending| pending[timer as usize].take()) {
            // SAFETY: the timer is not firing, because `fire` forgets its id first.
            unsafe { api!(RedisModule_StopTimer)(self.raw, id, null_mut()) };
        }
    }
}

unsafe extern "C" fn fire(ctx: *mut RedisModuleCtx, index: *mut c_void) {
    // SAFETY: the server passes this call's context.
    let mut ctx = unsafe { Context::new(ctx) };
    guarded(|| {
        // Stopping the timer that is firing frees it twice.
        PENDING.with(|pending| pending[index.addr()].take());
        (callbacks().on_timer)(&mut ctx, TIMERS[index.addr()]);
    });
}
