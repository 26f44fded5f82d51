//! The module's section of `INFO`.

use std::ffi::c_int;

use redis_module::raw::RedisModuleInfoCtx;

use crate::server::{Module, OK, guarded};

/// The server names the section after the module, and prefixes each field with that name.
pub(in crate::server) unsafe extern "C" fn on_info<M: Module>(
    ctx: *mut RedisModuleInfoCtx,
    _for_crash_report: c_int,
) {
    // SAFETY: the server passes this call's context, and copies the names.
    guarded(|| unsafe {
        if api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr()) == OK {
            for (name, value) in M::info(api!(RedisModule_Milliseconds)()) {
                api!(RedisModule_InfoAddFieldULongLong)(ctx, name.as_ptr(), value);
            }
        }
    });
}
