//! A panic on demand, for the tests of recovery: `EXPSET_PANIC_ON_KEY` names the set that causes it.

use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::server::{Global, Str};

static KEY: Global<Option<Vec<u8>>> = Global::new(None);
static ENABLED: AtomicBool = AtomicBool::new(false);

pub fn read_environment() {
    let key = std::env::var_os("EXPSET_PANIC_ON_KEY").map(OsStringExt::into_vec);
    ENABLED.store(key.is_some(), Relaxed);
    KEY.with(|kept| *kept = key);
}

pub fn on_opened(set: &Str) {
    if ENABLED.load(Relaxed) && KEY.with(|key| key.as_deref() == Some(set.bytes())) {
        panic!("EXPSET_PANIC_ON_KEY names this key");
    }
}

pub fn reset() {
    KEY.with(Option::take);
}
