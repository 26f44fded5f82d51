//! Scanning a database for sorted sets, and a plain set for its members.

use std::ffi::c_void;

use redis_module::raw;

use crate::server::{Context, Key, KeyType, OwnedStr, Str, guarded};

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

    /// Adds the members in a plain set's next bucket to `members`. False at the end.
    pub fn next_members(&mut self, key: &mut Key<'_>, members: &mut Vec<OwnedStr>) -> bool {
        let members = std::ptr::from_mut(members).cast();
        // SAFETY: the handle is open, the server checks its type, and only `collect_member` uses
        // `members` meanwhile.
        key.open().is_some_and(|key| unsafe {
            api!(RedisModule_ScanKey)(key, self.0, Some(collect_member), members) != 0
        })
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

unsafe extern "C" fn collect_member(
    _: *mut raw::RedisModuleKey,
    member: *mut raw::RedisModuleString,
    _: *mut raw::RedisModuleString,
    members: *mut c_void,
) {
    // SAFETY: `member` lives for this call, and `members` is the vector that `next_members` passed.
    guarded(|| unsafe { (*members.cast::<Vec<OwnedStr>>()).push(Str::from_raw(member).hold()) });
}
