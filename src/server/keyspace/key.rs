//! A key, and the server's low-level functions that read it.

use std::ffi::c_int;
use std::ptr::null_mut;

use redis_module::raw;

use super::call::CallReply;
use super::native::{Native, Reads};
use crate::error::Result;
use crate::format::time::Millis;
use crate::server::{Context, OK, OwnedStr, Str};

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
    pub(in crate::server) fn from_raw(key_type: c_int) -> Self {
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
    pub(super) len_at_commit: Option<usize>,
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

    /// Runs a command that only reads.
    pub fn read(&mut self, command: Native<Reads>, args: &[&Str]) -> Result<CallReply> {
        self.lend_context().read(command, args)
    }

    /// Whether the server is dropping the running command's client, as it does at its output limit.
    pub fn caller_is_dropped(&mut self) -> bool {
        let id = self.ctx.client_id().to_string();
        let [list, by, id] = ["LIST", "ID", &id].map(OwnedStr::new);
        self.read(Native::CLIENT, &[&list, &by, &id]).is_ok_and(|line| {
            let mut fields = line.value().bytes().unwrap_or_default().split(|byte| *byte == b' ');
            fields.any(|field| field.starts_with(b"flags=") && field.contains(&b'A'))
        })
    }

    pub(super) fn lend_context(&mut self) -> &mut Context {
        self.close();
        self.len_at_commit = None;
        self.ctx
    }

    pub(in crate::server) fn open(&mut self) -> Option<*mut raw::RedisModuleKey> {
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

    pub(super) fn close(&mut self) {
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

    /// When the key's own TTL runs out.
    pub fn expires_at(&mut self) -> Option<Millis> {
        if self.key_type() == KeyType::Missing {
            return None;
        }
        // SAFETY: the handle is open, and has a value. Redis 8 reads it without a check.
        Some(unsafe { api!(RedisModule_GetAbsExpire)(self.open()?) }).filter(|time| *time >= 0)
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
}

impl Drop for Key<'_> {
    fn drop(&mut self) {
        self.close();
    }
}
