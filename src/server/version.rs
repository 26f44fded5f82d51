//! Which server this is.

use std::ffi::c_int;
use std::ptr::null_mut;

use super::OK;

/// Redis 7.2 or later, or any Valkey.
pub(super) fn is_7_2_or_later() -> bool {
    server_version() >= 0x07_02_00
}

/// One byte each for major, minor and patch. Valkey gives its own version.
pub(super) fn server_version() -> c_int {
    // SAFETY: the function takes nothing.
    unsafe { api!(RedisModule_GetServerVersion)() }
}

/// Version numbers do not tell Valkey from Redis, but only Valkey has this name.
pub(super) fn is_valkey() -> bool {
    let mut function: *mut std::ffi::c_void = null_mut();
    // SAFETY: the server writes one pointer to `function`, if anything.
    unsafe {
        api!(RedisModule_GetApi)(c"ValkeyModule_Alloc".as_ptr(), (&raw mut function).cast()) == OK
    }
}

/// Valkey 8.0 ran handlers on a client of their own, and the fix is in 9.2. Some patch releases in
/// between may have it too, but the workaround does them no harm.
pub(super) fn has_generic_event_bug() -> bool {
    is_valkey() && (0x08_01_00..0x09_02_00).contains(&server_version())
}
