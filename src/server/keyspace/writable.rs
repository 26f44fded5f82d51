//! A key that may be written. Code that has only a [`Key`] cannot change anything.

use std::ffi::CStr;
use std::ops::{Deref, DerefMut};

use redis_module::raw;

use super::key::{Key, Mode};
use super::native::{Native, Writes};
use super::own_writes::ignoring_events_on;
use crate::server::{Context, OK, Str};

pub struct WritableKey<'c>(Key<'c>);

impl<'c> WritableKey<'c> {
    pub fn new(ctx: &'c mut Context, name: &'c Str, mode: Mode) -> Self {
        Self(Key::new(ctx, name, mode))
    }

    pub fn context_mut(&mut self) -> &mut Context {
        self.lend_context()
    }

    /// `Some(true)` if the member is new, `Some(false)` if its score changed, else `None`.
    pub fn zadd(&mut self, score: f64, member: &Str) -> Option<bool> {
        let (key, mut flags) = (self.open()?, 0);
        // SAFETY: the handle is open and no `Walk` borrows it. The server checks type and mode.
        let status = ignoring_events_on(self.name(), || unsafe {
            api!(RedisModule_ZsetAdd)(key, score, member.raw(), &mut flags)
        });
        let flags = if status == OK { flags as u32 } else { 0 };
        let added = flags & raw::REDISMODULE_ZADD_ADDED != 0;
        (added || flags & raw::REDISMODULE_ZADD_UPDATED != 0).then_some(added)
    }

    /// Deletes the key with its last member.
    pub fn zrem(&mut self, member: &Str) -> bool {
        let Some(key) = self.open() else { return false };
        let mut removed = 0;
        // SAFETY: the handle is open and no `Walk` borrows it. The server checks type and mode.
        ignoring_events_on(self.name(), || unsafe {
            api!(RedisModule_ZsetRem)(key, member.raw(), &mut removed) == OK && removed != 0
        })
    }

    /// A large value is freed in the background.
    pub fn unlink(&mut self) -> bool {
        let Some(key) = self.open() else { return false };
        // SAFETY: the handle is open and no `Walk` borrows it. The server checks the mode.
        ignoring_events_on(self.name(), || unsafe { api!(RedisModule_UnlinkKey)(key) == OK })
    }

    /// Sends replicas and the AOF the `command` that does what the low-level writes have done.
    pub fn replicate(&self, command: Native<Writes>, args: &[&Str]) {
        self.context().replicate(command, args);
    }

    /// Does the rest of what the low-level writes leave out: breaks `WATCH`, invalidates
    /// client-side caches and raises keyspace events.
    pub fn signal(&mut self, event: &CStr) {
        let (name, len) = (self.name(), self.len());
        self.close();
        self.len_at_commit = Some(len);
        let ctx = self.context();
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

    pub fn commit(&mut self, command: Native<Writes>, args: &[&Str], event: &CStr) {
        self.replicate(command, args);
        self.signal(event);
    }
}

impl<'c> Deref for WritableKey<'c> {
    type Target = Key<'c>;

    fn deref(&self) -> &Key<'c> {
        &self.0
    }
}

impl DerefMut for WritableKey<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}
