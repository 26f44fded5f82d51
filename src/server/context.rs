//! The context of one callback, and what it can say about the server.

use std::ffi::c_int;

use redis_module::raw;

use super::OK;
use crate::db::Db;
use crate::format::time::Millis;

pub type ClientId = u64;

pub struct Context {
    pub(super) raw: *mut raw::RedisModuleCtx,
    has_client: bool,
}

impl Context {
    /// # Safety
    ///
    /// `raw` must be the running callback's context, and the result must not outlive it.
    pub(super) unsafe fn new(raw: *mut raw::RedisModuleCtx) -> Self {
        Self { raw, has_client: true }
    }

    /// For a callback that may have no client. Lend it only as `&Context`, which cannot reach the keyspace.
    ///
    /// # Safety
    ///
    /// As for [`Self::new`].
    pub(super) unsafe fn without_client(raw: *mut raw::RedisModuleCtx) -> Self {
        Self { raw, has_client: false }
    }

    /// From 7.2 on, this stands still for a whole command, `MULTI`, script or timer callback.
    pub fn now(&self) -> Millis {
        // SAFETY: the pointer is only written at load, and neither function takes anything.
        unsafe {
            match raw::RedisModule_CachedMicroseconds {
                Some(cached) => cached() / 1000,
                None => self.live_time(),
            }
        }
    }

    pub fn live_time(&self) -> Millis {
        // SAFETY: the function takes nothing.
        unsafe { api!(RedisModule_Milliseconds)() }
    }

    pub fn db(&self) -> Db {
        assert!(self.has_client, "no database is selected here");
        // SAFETY: the context is valid, and has a client.
        unsafe { api!(RedisModule_GetSelectedDb)(self.raw) }
    }

    /// False if there is no such database. In a command it moves the client, until it is moved back.
    pub fn select(&mut self, db: Db) -> bool {
        // SAFETY: the context is valid, and the server checks the number.
        unsafe { api!(RedisModule_SelectDb)(self.raw, db) == OK }
    }

    pub fn is_primary(&self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_MASTER)
    }

    pub fn is_loading(&self) -> bool {
        self.has_any_flag(
            raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING,
        )
    }

    pub fn in_cluster(&self) -> bool {
        self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
    }

    /// False in `MULTI` and in a script.
    pub fn may_block(&self) -> bool {
        !self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING)
    }

    pub fn client_id(&self) -> ClientId {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetClientId)(self.raw) }
    }

    /// Replicating anything during a pause fails an assertion in the server.
    pub fn writes_paused(&self) -> bool {
        // SAFETY: the function takes nothing.
        unsafe { api!(RedisModule_AvoidReplicaTraffic)() != 0 }
    }

    pub(super) fn has_any_flag(&self, flags: u32) -> bool {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetContextFlags)(self.raw) & flags as c_int != 0 }
    }
}
