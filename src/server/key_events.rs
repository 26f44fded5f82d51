//! Keyspace events, reduced to what the module cares about. The whole server pays for each class
//! that has a subscriber, so there are as few as each server allows.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw;

use super::valkey::{has_generic_event_bug, is_valkey, may_be_renamed};
use super::{Context, Global, Module, OK, OwnedStr, Str, guarded};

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
    /// Another value takes the place of any that was here. It comes before `Stored`, if at all.
    /// The key must not be opened.
    Overwritten,
    /// A value of any type came to this name.
    Arrived,
    /// `RENAME` is taking the value to this name. `Gone` follows.
    Renamed(&'a [u8]),
    /// It may be taking it to one of its [`super::rename_targets`], and no `Arrived` will say.
    /// `Gone` follows.
    MaybeRenamed,
    /// The key must not be opened.
    Gone,
}

/// From Redis 8.2 on. The crate lacks the constant.
const REDIS_NOTIFY_TYPE_CHANGED: c_int = 1 << 16;

/// The handler for [`Context::watch_overwrites`] to subscribe, where that is needed and not yet done.
static OVERWRITE_HANDLER: Global<raw::RedisModuleNotificationFunc> = Global::new(None);

pub(super) fn subscribe<M: Module>(ctx: &Context) {
    let handler: raw::RedisModuleNotificationFunc = Some(on_key_event::<M>);
    // SAFETY: the function takes nothing.
    let known = unsafe { api!(RedisModule_GetKeyspaceNotificationFlagsAll)() };
    let type_changed = if is_valkey() { 0 } else { known & REDIS_NOTIFY_TYPE_CHANGED };
    let mut classes = raw::REDISMODULE_NOTIFY_ZSET | type_changed;
    if !has_generic_event_bug() {
        classes |= raw::REDISMODULE_NOTIFY_GENERIC
            | raw::REDISMODULE_NOTIFY_EXPIRED
            | raw::REDISMODULE_NOTIFY_EVICTED;
    }
    ctx.subscribe_to(classes, handler);
    let sees_overwrites = type_changed != 0 || has_generic_event_bug();
    OVERWRITE_HANDLER.with(|kept| *kept = handler.filter(|_| !sees_overwrites));
}

impl Context {
    /// Makes sure of [`KeyEvent::Overwritten`]. On some servers that taxes every write to a string,
    /// set or list, until the module is unloaded.
    pub fn watch_overwrites(&self) {
        if let Some(handler) = OVERWRITE_HANDLER.with(Option::take) {
            let classes = raw::REDISMODULE_NOTIFY_STRING
                | raw::REDISMODULE_NOTIFY_SET
                | raw::REDISMODULE_NOTIFY_LIST;
            self.subscribe_to(classes, Some(handler));
        }
    }

    fn subscribe_to(&self, classes: c_int, handler: raw::RedisModuleNotificationFunc) {
        // SAFETY: the context is valid, and the server drops the handler when it unloads us.
        unsafe { api!(RedisModule_SubscribeToKeyspaceEvents)(self.raw, classes, handler) };
    }
}

/// Valkey's event for a value that is about to be freed. See [`super::valkey`].
pub(super) fn on_key_unlinked<M: Module>(ctx: &mut Context, subevent: u64, key: &Str) {
    match subevent {
        raw::REDISMODULE_SUBEVENT_KEY_OVERWRITTEN => {
            M::on_key_event(ctx, KeyEvent::Overwritten, key)
        }
        raw::REDISMODULE_SUBEVENT_KEY_DELETED if key.raw() == OWN_KEY.load(Relaxed) => {}
        _ => {
            if may_be_renamed(key.bytes()) {
                M::on_key_event(ctx, KeyEvent::MaybeRenamed, key);
            }
            M::on_key_event(ctx, KeyEvent::Gone, key);
        }
    }
}

unsafe extern "C" fn on_key_event<M: Module>(
    ctx: *mut raw::RedisModuleCtx,
    class: c_int,
    name: *const c_char,
    key: *mut raw::RedisModuleString,
) -> c_int {
    // A key's own TTL can run out in the middle of our write.
    if key == OWN_KEY.load(Relaxed) && class != raw::REDISMODULE_NOTIFY_EXPIRED {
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
        if !matches!(event, KeyEvent::Arrived) {
            return M::on_key_event(&mut ctx, event, &key);
        }
        // No event says that the value which was here has gone.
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
