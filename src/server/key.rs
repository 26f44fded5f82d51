//! A key, and the server's low-level sorted-set functions on it.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use redis_module::raw;

use super::key_events::ignoring_events_on;
use super::{Context, Native, OK, Str, Walk};
use crate::format::layout::Scores;

#[derive(Clone, Copy)]
pub enum Mode {
    Read,
    Write,
    /// For work that no client asked for: it leaves LRU, LFU and hit counts alone. It must never
    /// add, because an expired key can look missing to it.
    Background,
}

/// Redis 7.0 honours only the first, but counts no hits for a write handle.
const UNNOTICED: u32 = raw::REDISMODULE_OPEN_KEY_NOTOUCH
    | raw::REDISMODULE_OPEN_KEY_NONOTIFY
    | raw::REDISMODULE_OPEN_KEY_NOSTATS;

#[derive(Clone, Copy, PartialEq)]
pub enum KeyType {
    Missing,
    SortedSet,
    Set,
    Hash,
    Stream,
    Other,
}

impl KeyType {
    /// Compares integers, since servers keep adding types.
    pub(super) fn from_raw(key_type: c_int) -> Self {
        match key_type as isize {
            raw::REDISMODULE_KEYTYPE_EMPTY => Self::Missing,
            raw::REDISMODULE_KEYTYPE_ZSET => Self::SortedSet,
            raw::REDISMODULE_KEYTYPE_SET => Self::Set,
            raw::REDISMODULE_KEYTYPE_HASH => Self::Hash,
            raw::REDISMODULE_KEYTYPE_STREAM => Self::Stream,
            _ => Self::Other,
        }
    }
}

/// A handle caches a pointer to the value, so it is opened on demand and closed whenever the
/// context is lent out.
pub struct Key<'c> {
    ctx: &'c mut Context,
    name: &'c Str,
    flags: u32,
    /// Null while closed, and for a missing key in [`Mode::Read`].
    handle: *mut raw::RedisModuleKey,
    len_at_commit: Option<usize>,
}

impl<'c> Key<'c> {
    pub fn new(ctx: &'c mut Context, name: &'c Str, mode: Mode) -> Self {
        let flags = match mode {
            Mode::Read => raw::REDISMODULE_READ,
            Mode::Write => raw::REDISMODULE_WRITE,
            Mode::Background => {
                raw::REDISMODULE_WRITE | UNNOTICED | raw::REDISMODULE_OPEN_KEY_NOEXPIRE
            }
        };
        Self { ctx, name, flags, handle: null_mut(), len_at_commit: None }
    }

    pub fn name(&self) -> &'c Str {
        self.name
    }

    pub fn context(&self) -> &Context {
        self.ctx
    }

    pub fn context_mut(&mut self) -> &mut Context {
        self.close();
        self.len_at_commit = None;
        self.ctx
    }

    pub(super) fn open(&mut self) -> Option<*mut raw::RedisModuleKey> {
        if self.handle.is_null() {
            // SAFETY: the context and the name outlive the handle, and no other handle is open.
            self.handle = unsafe {
                api!(RedisModule_OpenKey)(self.ctx.raw, self.name.raw(), self.flags as c_int)
            };
            // One command is one access, however often it reopens the key.
            self.flags |= UNNOTICED;
        }
        (!self.handle.is_null()).then_some(self.handle)
    }

    fn close(&mut self) {
        let handle = std::mem::replace(&mut self.handle, null_mut());
        if !handle.is_null() {
            // SAFETY: the handle is open, and now forgotten.
            unsafe { api!(RedisModule_CloseKey)(handle) }
        }
    }

    pub fn key_type(&mut self) -> KeyType {
        let Some(key) = self.open() else { return KeyType::Missing };
        // SAFETY: the handle is open.
        KeyType::from_raw(unsafe { api!(RedisModule_KeyType)(key) })
    }

    pub fn len(&mut self) -> usize {
        // SAFETY: the handle is open.
        self.open().map_or(0, |key| unsafe { api!(RedisModule_ValueLength)(key) })
    }

    pub fn has_ttl(&mut self) -> bool {
        // SAFETY: the handle is open.
        self.open().is_some_and(|key| unsafe { api!(RedisModule_GetAbsExpire)(key) >= 0 })
    }

    /// Saves opening the key again after a commit. Another module's handler may have changed it since.
    pub fn probable_len(&mut self) -> usize {
        self.len_at_commit.filter(|_| self.handle.is_null()).unwrap_or_else(|| self.len())
    }

    pub fn score(&mut self, member: &Str) -> Option<f64> {
        let mut score = 0.0;
        // SAFETY: the handle is open, and the server checks the type.
        let status = unsafe { api!(RedisModule_ZsetScore)(self.open()?, member.raw(), &mut score) };
        (status == OK).then_some(score)
    }

    /// The members with these scores, lowest first.
    pub fn walk(&mut self, scores: Scores) -> Walk<'_> {
        Walk::start(self, scores, false)
    }

    pub fn walk_back(&mut self, scores: Scores) -> Walk<'_> {
        Walk::start(self, scores, true)
    }

    /// `Some(true)` if the member is new, `Some(false)` if its score changed, else `None`.
    pub fn zadd(&mut self, score: f64, member: &Str) -> Option<bool> {
        let mut flags = 0;
        // SAFETY: the handle is open and no `Walk` borrows it. The server checks type and mode.
        let status =
            unsafe { api!(RedisModule_ZsetAdd)(self.open()?, score, member.raw(), &mut flags) };
        let flags = if status == OK { flags as u32 } else { 0 };
        let added = flags & raw::REDISMODULE_ZADD_ADDED != 0;
        (added || flags & raw::REDISMODULE_ZADD_UPDATED != 0).then_some(added)
    }

    /// Deletes the key with its last member.
    pub fn zrem(&mut self, member: &Str) -> bool {
        let Some(key) = self.open() else { return false };
        let mut removed = 0;
        // SAFETY: the handle is open and no `Walk` borrows it. The server checks type and mode.
        ignoring_events_on(self.name, || unsafe {
            api!(RedisModule_ZsetRem)(key, member.raw(), &mut removed) == OK && removed != 0
        })
    }

    /// A large value is freed in the background.
    pub fn unlink(&mut self) -> bool {
        let Some(key) = self.open() else { return false };
        // SAFETY: the handle is open and no `Walk` borrows it. The server checks the mode.
        ignoring_events_on(self.name, || unsafe { api!(RedisModule_UnlinkKey)(key) == OK })
    }

    /// Only replicates. For a write that a [`Self::commit`] is about to follow.
    pub fn replicate(&self, command: Native, args: &[&Str]) {
        self.ctx.replicate(command, args);
    }

    /// Does what the low-level writes leave out: replicates the change as `command`, breaks
    /// `WATCH`, invalidates client-side caches and raises keyspace events.
    pub fn commit(&mut self, command: Native, args: &[&Str], event: &CStr) {
        let (name, len) = (self.name, self.len());
        self.close();
        self.len_at_commit = Some(len);
        let ctx = &*self.ctx;
        ctx.replicate(command, args);
        // SAFETY: the context and the name are valid, and the handle is closed, so other modules'
        // handlers may do as they like.
        ignoring_events_on(name, || unsafe {
            api!(RedisModule_SignalModifiedKey)(ctx.raw, name.raw());
            let notify = api!(RedisModule_NotifyKeyspaceEvent);
            notify(ctx.raw, raw::REDISMODULE_NOTIFY_ZSET, event.as_ptr(), name.raw());
            if len == 0 {
                notify(ctx.raw, raw::REDISMODULE_NOTIFY_GENERIC, c"del".as_ptr(), name.raw());
            }
        });
    }
}

impl Drop for Key<'_> {
    fn drop(&mut self) {
        self.close();
    }
}
