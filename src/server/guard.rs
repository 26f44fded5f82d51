//! Keeping panics out of the server.

use super::log::log_warning;

/// `None` if `body` panicked. A panic that unwound into C would abort the server.
pub fn guarded<T>(body: impl FnOnce() -> T) -> Option<T> {
    let report = |panic: Box<dyn std::any::Any + Send>| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        log_warning(&format!("recovered from a panic, which is a bug: {message:?}"));
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).map_err(report).ok()
}
