//! Which server this is.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::{NonNull, null_mut};

/// Redis 7.2 or later, or any Valkey.
pub(super) fn is_7_2_or_later() -> bool {
    server_version() >= 0x07_02_00
}

/// One byte each for major, minor and patch. Valkey gives its own version.
pub(super) fn server_version() -> c_int {
    // SAFETY: the function takes nothing.
    unsafe { api!(RedisModule_GetServerVersion)() }
}

/// A function of the module API that the crate does not know.
pub(super) fn find_api(name: &CStr) -> Option<NonNull<c_void>> {
    let mut function: *mut c_void = null_mut();
    // SAFETY: the server writes one pointer to `function`, if anything.
    unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) };
    NonNull::new(function)
}

/// Version numbers do not tell Valkey from Redis, but only Valkey has this name.
pub(super) fn is_valkey() -> bool {
    find_api(c"ValkeyModule_Alloc").is_some()
}

/// Valkey 8.0 ran handlers on a client of their own, and the fix is in 9.2. Some patch releases in
/// between may have it too, but the workaround does them no harm.
pub(super) fn has_generic_event_bug() -> bool {
    is_valkey() && (0x08_01_00..0x09_02_00).contains(&server_version())
}
