//! Telling the module's own writes from other people's, when their events come back.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use crate::server::Str;

/// The very string, not just the same bytes, that the module is raising events for.
static OWN_KEY: AtomicPtr<raw::RedisModuleString> = AtomicPtr::new(null_mut());

/// Our own writes come straight back as events, and tell us nothing new.
pub(in crate::server) fn ignoring_events_on<T>(key: &Str, write: impl FnOnce() -> T) -> T {
    struct Restore(*mut raw::RedisModuleString);
    impl Drop for Restore {
        fn drop(&mut self) {
            OWN_KEY.store(self.0, Relaxed);
        }
    }
    let _restore = Restore(OWN_KEY.load(Relaxed));
    OWN_KEY.store(key.raw(), Relaxed);
    write()
}

pub(in crate::server) fn is_own_write(key: *mut raw::RedisModuleString) -> bool {
    key == OWN_KEY.load(Relaxed)
}
