//! Keyspace events, reduced to what the module cares about. The whole server pays for each class
//! that has a subscriber, so there are as few as each server allows.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw;

use super::arrivals::running_command_has_arrivals;
use crate::server::keyspace::own_writes::is_own_write;
use crate::server::version::{has_generic_event_bug, is_valkey};
use crate::server::{Context, Global, KeyEvent, Module, OK, OwnedStr, Str, guarded};

/// From Redis 8.2 on. The crate lacks the constant.
const REDIS_NOTIFY_TYPE_CHANGED: c_int = 1 << 16;

/// The handler for [`Context::watch_overwrites`] to subscribe, where that is needed and not yet done.
static OVERWRITE_HANDLER: Global<raw::RedisModuleNotificationFunc> = Global::new(None);

/// The same, for [`Context::report_other_types`].
static OTHER_TYPES_HANDLER: Global<raw::RedisModuleNotificationFunc> = Global::new(None);

/// During a load whose events do not tell what the databases will hold.
pub(super) static LOAD_IS_UNSEEN: AtomicBool = AtomicBool::new(false);

pub(in crate::server) fn subscribe<M: Module>(ctx: &Context) {
    let handler: raw::RedisModuleNotificationFunc = Some(on_key_event::<M>);
    // SAFETY: the function takes nothing.
    let known = unsafe { api!(RedisModule_GetKeyspaceNotificationFlagsAll)() };
    let type_changed = if is_valkey() { 0 } else { known & REDIS_NOTIFY_TYPE_CHANGED };
    let mut classes = raw::REDISMODULE_NOTIFY_ZSET | raw::REDISMODULE_NOTIFY_LOADED | type_changed;
    if !has_generic_event_bug() {
        classes |= raw::REDISMODULE_NOTIFY_GENERIC
            | raw::REDISMODULE_NOTIFY_EXPIRED
            | raw::REDISMODULE_NOTIFY_EVICTED;
    }
    ctx.subscribe_to(classes, handler);
    let sees_overwrites = type_changed != 0 || has_generic_event_bug();
    OVERWRITE_HANDLER.with(|kept| *kept = handler.filter(|_| !sees_overwrites));
    OTHER_TYPES_HANDLER.with(|kept| *kept = Some(on_other_type::<M>));
}

impl Context {
    /// Makes sure of [`KeyEvent::Overwritten`]. On some servers that taxes every write to a string,
    /// set or list, until the server stops.
    pub fn watch_overwrites(&self) {
        if let Some(handler) = OVERWRITE_HANDLER.with(Option::take) {
            let classes = raw::REDISMODULE_NOTIFY_STRING
                | raw::REDISMODULE_NOTIFY_SET
                | raw::REDISMODULE_NOTIFY_LIST;
            self.subscribe_to(classes, Some(handler));
        }
    }

    /// Makes sure of an event whenever a key comes to hold anything but a sorted set. That taxes the
    /// creation of every key, until the server stops.
    pub fn report_other_types(&self) {
        let Some(handler) = OTHER_TYPES_HANDLER.with(Option::take) else { return };
        self.watch_overwrites();
        // `MOVE` raises `new` in another database, which would set off the bug.
        let classes = match has_generic_event_bug() {
            false => raw::REDISMODULE_NOTIFY_NEW,
            true => {
                raw::REDISMODULE_NOTIFY_STRING
                    | raw::REDISMODULE_NOTIFY_LIST
                    | raw::REDISMODULE_NOTIFY_SET
                    | raw::REDISMODULE_NOTIFY_HASH
                    | raw::REDISMODULE_NOTIFY_STREAM
            }
        };
        self.subscribe_to(classes, Some(handler));
    }

    fn subscribe_to(&self, classes: c_int, handler: raw::RedisModuleNotificationFunc) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_SubscribeToKeyspaceEvents)(self.raw, classes, handler) };
    }
}

/// Valkey's event for a value that is about to be freed. See [`super::arrivals`].
pub(in crate::server) fn on_key_unlinked<M: Module>(ctx: &mut Context, subevent: u64, key: &Str) {
    match subevent {
        raw::REDISMODULE_SUBEVENT_KEY_OVERWRITTEN => {
            M::on_key_event(ctx, KeyEvent::Overwritten, key)
        }
        raw::REDISMODULE_SUBEVENT_KEY_DELETED if is_own_write(key.raw()) => {}
        _ => {
            if running_command_has_arrivals() {
                M::on_key_event(ctx, KeyEvent::MaybeMoved, key);
            }
            M::on_key_event(ctx, KeyEvent::Gone, key);
        }
    }
}

unsafe extern "C" fn on_other_type<M: Module>(
    ctx: *mut raw::RedisModuleCtx,
    _: c_int,
    _: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    if !is_own_write(key) {
        // SAFETY: the server passes this call's context, and a key name that lives for the call.
        let (mut ctx, key) = unsafe { (Context::new(ctx), Str::from_raw(key)) };
        guarded(|| {
            if M::is_watched(key.bytes()) {
                M::on_key_event(&mut ctx, KeyEvent::MaybeOtherType, key);
            }
        });
    }
    OK
}

unsafe extern "C" fn on_key_event<M: Module>(
    ctx: *mut raw::RedisModuleCtx,
    class: c_int,
    name: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    // A key's own TTL can run out in the middle of our write.
    if is_own_write(key) && class != raw::REDISMODULE_NOTIFY_EXPIRED {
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
        b"loaded" if !LOAD_IS_UNSEEN.load(Relaxed) => KeyEvent::Loaded,
        b"move_from" => KeyEvent::MaybeMoved,
        b"del" | b"expired" | b"evicted" => KeyEvent::Gone,
        b"expire" => KeyEvent::TtlSet,
        b"type_changed" if guarded(|| ends_an_arrival(key)) == Some(true) => return OK,
        b"type_changed" | b"set" | b"sortstore" | b"sinterstore" | b"sunionstore"
        | b"sdiffstore" => KeyEvent::Overwritten,
        _ => return OK,
    };
    guarded(|| {
        if class == raw::REDISMODULE_NOTIFY_ZSET {
            return M::on_key_event(&mut ctx, event, key);
        }
        // Unlike a command's argument, this name may live on the server's stack, and opening a key
        // with such a name is fatal.
        let key = key.hold();
        match event {
            KeyEvent::Arrived => on_arrived::<M>(&mut ctx, key),
            KeyEvent::MaybeMoved => {
                M::on_key_event(&mut ctx, event, &key);
                M::on_key_event(&mut ctx, KeyEvent::Gone, &key);
            }
            _ => M::on_key_event(&mut ctx, event, &key),
        }
    });
    OK
}

fn on_arrived<M: Module>(ctx: &mut Context, key: OwnedStr) {
    // No event says that the value which was here has gone.
    M::on_key_event(ctx, KeyEvent::Gone, &key);
    if let Some(source) = RENAME_SOURCE.with(Option::take) {
        M::on_key_event(ctx, KeyEvent::Renamed(key.bytes()), &source);
        M::on_key_event(ctx, KeyEvent::Gone, &source);
    }
    M::on_key_event(ctx, KeyEvent::Arrived, &key);
    LAST_ARRIVED.with(|last| *last = Some(key));
}

/// Redis raises `type_changed` after the event of an arrival, and it is then about the value that
/// made way. Both events carry the command's very argument, which no later command can share
/// while it is held here.
fn ends_an_arrival(key: &Str) -> bool {
    LAST_ARRIVED.with(Option::take).is_some_and(|last| last.raw() == key.raw())
}

static LAST_ARRIVED: Global<Option<OwnedStr>> = Global::new(None);

/// From `rename_from` until the `rename_to` that follows it.
static RENAME_SOURCE: Global<Option<OwnedStr>> = Global::new(None);
