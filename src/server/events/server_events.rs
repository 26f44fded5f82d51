//! Server events, reduced to what the module cares about.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw;

use super::arrivals::{self, watch_for_arrivals};
use super::key_events::{self, LOAD_IS_UNSEEN};
use super::listen::listen;
use crate::server::loading::unload;
use crate::server::version::{has_generic_event_bug, is_valkey};
use crate::server::{Context, Event, KeyType, Module, Str, guarded};

/// Redis and Valkey give the same ids to different events from here on.
const REDIS_SLOT_MIGRATION: u64 = 18;
const REDIS_SLOT_TRIM: u64 = 19;
const VALKEY_SLOT_MIGRATION: u64 = 19;
const VALKEY_IMPORT_COMPLETED: u64 = 4;

pub(in crate::server) fn subscribe<M: Module>(ctx: &Context) {
    // LOADING's callback removes KEY, which must not be next in the list that the server is walking.
    let mut ids = vec![
        raw::REDISMODULE_EVENT_CRON_LOOP,
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
        raw::REDISMODULE_EVENT_LOADING,
        raw::REDISMODULE_EVENT_FLUSHDB,
        raw::REDISMODULE_EVENT_SWAPDB,
        raw::REDISMODULE_EVENT_REPL_ASYNC_LOAD,
        raw::REDISMODULE_EVENT_REPLICA_CHANGE,
        raw::REDISMODULE_EVENT_CONFIG,
    ];
    match is_valkey() {
        true => ids.push(VALKEY_SLOT_MIGRATION),
        false => ids.extend([REDIS_SLOT_MIGRATION, REDIS_SLOT_TRIM]),
    }
    if has_generic_event_bug() {
        watch_for_arrivals(ctx);
    }
    for id in ids {
        listen(ctx, id, Some(on_server_event::<M>));
    }
    LISTENING_FOR_UNLINKS.store(false, Relaxed);
    listen_for_unlinks::<M>(ctx, has_generic_event_bug());
    key_events::subscribe::<M>(ctx);
}

static LISTENING_FOR_UNLINKS: AtomicBool = AtomicBool::new(false);

/// Ending a subscription that does not exist would make the server call a null pointer.
fn listen_for_unlinks<M: Module>(ctx: &Context, listening: bool) {
    if LISTENING_FOR_UNLINKS.swap(listening, Relaxed) != listening {
        listen(ctx, raw::REDISMODULE_EVENT_KEY, listening.then_some(on_server_event::<M>));
    }
}

unsafe extern "C" fn on_server_event<M: Module>(
    ctx: *mut raw::RedisModuleCtx,
    event: raw::RedisModuleEvent,
    subevent: u64,
    data: *mut c_void,
) {
    // SAFETY: the server passes this call's context, and the data that goes with the event's id.
    guarded(|| unsafe {
        let mut ctx = Context::new(ctx);
        let event = match (event.id, subevent) {
            (raw::REDISMODULE_EVENT_KEY, _) => {
                let key = (*data.cast::<raw::RedisModuleKeyInfo>()).key;
                // Every SET over a string comes this way.
                let key_type = KeyType::from_raw(api!(RedisModule_KeyType)(key));
                if !matches!(key_type, KeyType::SortedSet | KeyType::Stream) {
                    return;
                }
                let name = Str::from_raw(api!(RedisModule_GetKeyNameFromModuleKey)(key).cast_mut());
                return key_events::on_key_unlinked::<M>(&mut ctx, subevent, name);
            }
            (raw::REDISMODULE_EVENT_CRON_LOOP, _) => {
                unload::on_cron(&ctx);
                arrivals::on_cron(ctx.writes_paused());
                let hz = (*data.cast::<raw::RedisModuleCronLoopInfo>()).hz;
                return M::on_heartbeat(&mut ctx, (1000 / hz.max(1)).into());
            }
            (raw::REDISMODULE_EVENT_LOADING, _) => {
                if has_generic_event_bug() {
                    // With any subscriber to KEY, a load that replaces a key aborts the server.
                    listen_for_unlinks::<M>(&ctx, !ctx.is_loading());
                    // Nor does the filter see an AOF's commands, so nothing says where keys go.
                    let is_aof = subevent == raw::REDISMODULE_SUBEVENT_LOADING_AOF_START;
                    LOAD_IS_UNSEEN.fetch_or(is_aof, Relaxed);
                }
                if !ctx.is_loading() && LOAD_IS_UNSEEN.swap(false, Relaxed) {
                    M::on_unseen_load(&mut ctx);
                }
                Event::RoleChanged
            }
            // `repl-diskless-load swapdb` loads into databases that a module cannot open.
            (
                raw::REDISMODULE_EVENT_REPL_ASYNC_LOAD,
                raw::REDISMODULE_SUBEVENT_REPL_ASYNC_LOAD_STARTED,
            ) => return LOAD_IS_UNSEEN.store(true, Relaxed),
            (
                raw::REDISMODULE_EVENT_REPLICA_CHANGE,
                raw::REDISMODULE_SUBEVENT_REPLICA_CHANGE_ONLINE,
            ) => Event::ReplicaAttached,
            (raw::REDISMODULE_EVENT_CONFIG, _) => Event::ServerConfigChanged,
            (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, _) => Event::RoleChanged,
            (raw::REDISMODULE_EVENT_FLUSHDB, raw::REDISMODULE_SUBEVENT_FLUSHDB_END) => {
                Event::Flushed(
                    Some((*data.cast::<raw::RedisModuleFlushInfo>()).dbnum).filter(|db| *db >= 0),
                )
            }
            (raw::REDISMODULE_EVENT_SWAPDB, _) => {
                let swap = *data.cast::<raw::RedisModuleSwapDbInfo>();
                Event::Swapped(swap.dbnum_first, swap.dbnum_second)
            }
            (VALKEY_SLOT_MIGRATION, VALKEY_IMPORT_COMPLETED)
            | (
                REDIS_SLOT_MIGRATION,
                raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_IMPORT_COMPLETED,
            ) => Event::SlotsArrived,
            (
                REDIS_SLOT_MIGRATION,
                raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_IMPORT_FAILED
                | raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_MIGRATE_COMPLETED,
            ) => Event::SlotsLeft,
            // A replica hears only of this.
            (REDIS_SLOT_TRIM, raw::REDISMODULE_SUBEVENT_CLUSTER_SLOT_MIGRATION_TRIM_BACKGROUND)
                if !is_valkey() =>
            {
                Event::SlotsLeft
            }
            _ => return,
        };
        M::on_event(&ctx, event);
    });
}
