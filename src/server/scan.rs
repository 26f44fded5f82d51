//! Scanning a database for sorted sets.

use std::ffi::c_void;

use redis_module::raw;

use super::{Context, KeyType, OwnedStr, Str, guarded};

pub struct Cursor(*mut raw::RedisModuleScanCursor);

// SAFETY: a cursor is a plain allocation that belongs to no context and no thread.
unsafe impl Send for Cursor {}

impl Cursor {
    pub fn new() -> Self {
        // SAFETY: the function takes nothing.
        Self(unsafe { api!(RedisModule_ScanCursorCreate)() })
    }

    /// Adds the sorted sets in the selected database's next bucket to `names`. False at the end.
    pub fn step(&mut self, ctx: &mut Context, names: &mut Vec<OwnedStr>) -> bool {
        // SAFETY: the context and the cursor are valid, and only `collect` uses `names` meanwhile.
        unsafe {
            api!(RedisModule_Scan)(ctx.raw, self.0, Some(collect), std::ptr::from_mut(names).cast())
                != 0
        }
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        // SAFETY: the cursor is ours, and not used again.
        unsafe { api!(RedisModule_ScanCursorDestroy)(self.0) }
    }
}

/// Only collects names: opening a key could expire it in the middle of the server's iteration.
unsafe extern "C" fn collect(
    _: *mut raw::RedisModuleCtx,
    name: *mut raw::RedisModuleString,
    key: *mut raw::RedisModuleKey,
    names: *mut c_void,
) {
    // SAFETY: `name` and `key` live for this call, and `names` is the vector that `step` passed.
    guarded(|| unsafe {
        // The server may leave the handle out, and then any key could be a sorted set.
        if key.is_null() || KeyType::from_raw(api!(RedisModule_KeyType)(key)) == KeyType::SortedSet
        {
            (*names.cast::<Vec<OwnedStr>>()).push(Str::from_raw(name).hold());
        }
    });
}
