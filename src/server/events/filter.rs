//! A command filter. Every command on the server pays for one, so it is there only while it is needed.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use crate::server::Context;

type Callback = unsafe extern "C" fn(*mut raw::RedisModuleCommandFilterCtx);

pub(in crate::server) struct Filter {
    callback: Callback,
    /// Null while it is off.
    handle: AtomicPtr<raw::RedisModuleCommandFilter>,
}

impl Filter {
    pub const fn new(callback: Callback) -> Self {
        Self { callback, handle: AtomicPtr::new(null_mut()) }
    }

    /// Not for use inside a filter.
    pub fn switch(&self, ctx: &Context, on: bool) {
        let (handle, not_ours) = (self.handle.load(Relaxed), raw::REDISMODULE_CMDFILTER_NOSELF);
        if on && handle.is_null() {
            // SAFETY: the context is valid.
            let handle = unsafe {
                let register = api!(RedisModule_RegisterCommandFilter);
                register(ctx.raw, Some(self.callback), not_ours as c_int)
            };
            self.handle.store(handle, Relaxed);
        } else if !on && !handle.is_null() {
            self.forget();
            // SAFETY: the context is valid, and the handle is live and not used again.
            unsafe { api!(RedisModule_UnregisterCommandFilter)(ctx.raw, handle) };
        }
    }

    /// For when the server has dropped the filter by itself.
    pub fn forget(&self) {
        self.handle.store(null_mut(), Relaxed);
    }
}
