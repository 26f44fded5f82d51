//! The server's log and latency monitor.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::time::Duration;

pub fn log_notice(message: &str) {
    log(c"notice", message);
}

pub fn log_warning(message: &str) {
    log(c"warning", message);
}

/// Users' bytes must be escaped first.
fn log(level: &CStr, message: &str) {
    let len = c_int::try_from(message.len()).unwrap_or(c_int::MAX);
    // SAFETY: the context may be null, and the format reads at most `len` bytes of the message.
    unsafe {
        api!(RedisModule_Log)(
            null_mut(),
            level.as_ptr(),
            c"expset: %.*s".as_ptr(),
            len,
            message.as_ptr(),
        );
    }
}

/// The server drops samples under `latency-monitor-threshold`.
pub fn record_latency(event: &CStr, took: Duration) {
    // SAFETY: the server copies the name.
    unsafe { api!(RedisModule_LatencyAddSample)(event.as_ptr(), took.as_millis() as i64) }
}
