//! Server events and keyspace events, reduced to what the module cares about.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use super::valkey::{is_valkey, rename_target, take_arrivals, watch_for_arrivals};
use super::{Context, Global, Module, OK, OwnedStr, Str, guarded};
use crate::Db;

pub enum Event {
    /// The role has changed, or a load has begun or ended.
    RoleChanged,
    ConfigChanged,
    /// One database, or all.
    Flushed(Option<Db>),
    Swapped(Db, Db),
    /// Values may have come to these names, in any database, with no keyspace event.
    NamesUsed(Vec<Box<[u8]>>),
    /// An atomic slot import has ended. A scan made during it did not see its keys.
    SlotsArrived,
    /// Whole slots may have gone, with no event for each key.
    SlotsLeft,
}

/// What somebody else's command did to a key. It may not have finished yet.
#[derive(Clone, Copy)]
pub enum KeyEvent<'a> {
    /// `ZADD`.
    Added,
    /// `ZINCRBY`.
    Incremented,
    /// `ZPOPMIN` and the like, and any sorted-set event that is new to us.
    Popped,
    /// `ZREM`.
    Removed,
    /// `ZREMRANGEBY*`.
    RangeRemoved,
    /// A `Z*STORE` or `GEO*STORE` replaced the value with its result.
    Stored,
    /// Another value took the place of this one. It comes before `Stored`, if at all.
    Overwritten,
    /// A value of any type came to this name.
    Arrived,
    /// `RENAME` is taking the value to this name. `Gone` follows.
    Renamed(&'a [u8]),
    Gone,
}

/// Redis and Valkey give the same ids to different events from here on.
const REDIS_SLOT_MIGRATION: u64 = 18;
const VALKEY_SLOT_MIGRATION: u64 = 19;
const VALKEY_IMPORT_COMPLETED: u64 = 4;

pub(super) fn subscribe<M: Module>(ctx: &Context) {
    // LOADING's callback removes KEY, which must not be next in the list that the server is walking.
    let mut ids = vec![
        raw::REDISMODULE_EVENT_CRON_LOOP,
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
        raw::REDISMODULE_EVENT_LOADING,
        raw::REDISMODULE_EVENT_FLUSHDB,
        raw::REDISMODULE_EVENT_SWAPDB,
    ];
    let mut classes = raw::REDISMODULE_NOTIFY_ZSET;
    if is_valkey() {
        ids.extend([VALKEY_SLOT_MIGRATION, raw::REDISMODULE_EVENT_KEY]);
        watch_for_arrivals(ctx);
    } else {
        ids.push(REDIS_SLOT_MIGRATION);
        classes |= raw::REDISMODULE_NOTIFY_GENERIC
            | raw::REDISMODULE_NOTIFY_EXPIRED
            | raw::REDISMODULE_NOTIFY_EVICTED;
    }
    for id in ids {
        listen(ctx, id, Some(on_server_event::<M>));
    }
    // SAFETY: this runs inside `OnLoad`.
    unsafe {
        api!(RedisModule_SubscribeToKeyspaceEvents)(ctx.raw, classes, Some(on_key_event::<M>))
    };
}

/// No callback ends the subscription. A server that lacks the event refuses, which does no harm.
pub(super) fn listen(ctx: &Context, id: u64, callback: raw::RedisModuleEventCallback) {
    let event = raw::RedisModuleEvent { id, dataver: 1 };
    // SAFETY: the context is valid, and the server drops the callback when it unloads us.
    unsafe { api!(RedisModule_SubscribeToServerEvent)(ctx.raw, event, callback) };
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
                let name = Str::from_raw(api!(RedisModule_GetKeyNameFromModuleKey)(key).cast_mut());
                let name = name.hold();
                if subevent == raw::REDISMODULE_SUBEVENT_KEY_OVERWRITTEN {
                    return M::on_key_event(&mut ctx, KeyEvent::Overwritten, &name);
                }
                if let Some(target) = rename_target(name.bytes()) {
                    M::on_key_event(&mut ctx, KeyEvent::Renamed(&target), &name);
                }
                return M::on_key_event(&mut ctx, KeyEvent::Gone, &name);
            }
            (raw::REDISMODULE_EVENT_CRON_LOOP, _) => {
                let names = take_arrivals();
                if !names.is_empty() {
                    M::on_event(&ctx, Event::NamesUsed(names));
                }

                let hz = (*data.cast::<raw::RedisModuleCronLoopInfo>()).hz;
                return M::on_heartbeat(&mut ctx, (1000 / hz.max(1)).into());
            }
            (raw::REDISMODULE_EVENT_LOADING, _) => {
                // With any subscriber to KEY, a load that replaces a key aborts the server.
                if is_valkey() {
                    let callback: raw::RedisModuleEventCallback = Some(on_server_event::<M>);
                    listen(
                        &ctx,
                        raw::REDISMODULE_EVENT_KEY,
                        callback.filter(|_| !ctx.is_loading()),
                    );
                }
                Event::RoleChanged
            }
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
            _ => return,
        };
        M::on_event(&ctx, event);
    });
}

unsafe extern "C" fn on_key_event<M: Module>(
    ctx: *mut raw::RedisModuleCtx,
    class: c_int,
    name: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    if key == OWN_KEY.load(Relaxed) {
        return OK;
    }
    // SAFETY: the server passes this call's context, a C string and a key name that lives for the call.
    let (mut ctx, name, key) =
        unsafe { (Context::new(ctx), CStr::from_ptr(name), Str::from_raw(key)) };
    let event = match name.to_bytes() {
        b"zadd" => KeyEvent::Added,
        b"zincr" => KeyEvent::Incremented,
        b"zrem" => KeyEvent::Removed,
        name if class & raw::REDISMODULE_NOTIFY_ZSET != 0 => match name {
            _ if name.starts_with(b"zremrange") => KeyEvent::RangeRemoved,
            _ if name.ends_with(b"store") => KeyEvent::Stored,
            _ => KeyEvent::Popped,
        },
        b"rename_from" => {
            guarded(|| RENAME_SOURCE.with(|source| *source = Some(key.hold())));
            return OK;
        }
        b"rename_to" | b"move_to" | b"copy_to" | b"restore" => KeyEvent::Arrived,
        b"del" | b"move_from" | b"expired" | b"evicted" => KeyEvent::Gone,
        _ => return OK,
    };
    guarded(|| {
        // The name may live on the server's stack, and opening a key with such a name is fatal.
        let key = key.hold();
        if name != c"rename_to" {
            return M::on_key_event(&mut ctx, event, &key);
        }
        M::on_key_event(&mut ctx, KeyEvent::Gone, &key);
        if let Some(source) = RENAME_SOURCE.with(Option::take) {
            M::on_key_event(&mut ctx, KeyEvent::Renamed(key.bytes()), &source);
            M::on_key_event(&mut ctx, KeyEvent::Gone, &source);
        }
        M::on_key_event(&mut ctx, event, &key);
    });
    OK
}

/// From `rename_from` until the `rename_to` that follows it.
static RENAME_SOURCE: Global<Option<OwnedStr>> = Global::new(None);

/// The very string, not just the same bytes, that the module is raising events for.
static OWN_KEY: AtomicPtr<raw::RedisModuleString> = AtomicPtr::new(null_mut());

/// Our own writes come straight back as events, and tell us nothing new.
pub(super) fn ignoring_events_on<T>(key: &Str, write: impl FnOnce() -> T) -> T {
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
