//! `INFO`: the module's own section, and the server's.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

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

/// One field of one of the server's sections. It works whatever `rename-command` has done to `INFO`.
pub fn server_info(section: &CStr, field: &CStr) -> Option<String> {
    // SAFETY: with no context the data is ours to free. The value is null, or a C string inside it.
    unsafe {
        let data = api!(RedisModule_GetServerInfo)(null_mut(), section.as_ptr());
        let value = api!(RedisModule_ServerInfoGetFieldC)(data, field.as_ptr());
        let value =
            (!value.is_null()).then(|| CStr::from_ptr(value).to_string_lossy().into_owned());
        api!(RedisModule_FreeServerInfo)(null_mut(), data);
        value
    }
}
