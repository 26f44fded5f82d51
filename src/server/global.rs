//! State that outlives a callback.

use std::sync::{Mutex, MutexGuard, TryLockError};

/// The server's lock already keeps threads apart, so a busy `Global` means that a callback has
/// re-entered the module. That must not deadlock the server, so nothing here waits.
#[derive(Default)]
pub struct Global<T>(Mutex<T>);

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// `body` must not touch the keyspace, which can raise events. Nor must it use `self` again.
    pub fn with<R>(&self, body: impl FnOnce(&mut T) -> R) -> R {
        body(&mut self.try_lock().expect("a global is in use further up the stack"))
    }

    /// For crash reports, which can interrupt anything.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        match self.0.try_lock() {
            Ok(guard) => Some(guard),
            Err(TryLockError::Poisoned(after_panic)) => Some(after_panic.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}
