//! Module configs, which `redis.conf`, `CONFIG` and `MODULE LOADEX` all reach.
//!
//! Each is a static, and the server hands its address back to the callbacks as `config`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::RangeInclusive;
use std::ptr::{from_ref, null_mut};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use redis_module::raw::{REDISMODULE_CONFIG_MEMORY, RedisModuleCtx, RedisModuleString};

use crate::server::{Context, ERR, Event, Global, Loader, Module, OK, OwnedStr, Str, guarded};

type ErrorOut = *mut *mut RedisModuleString;

pub struct FlagConfig {
    name: &'static CStr,
    default: bool,
    value: AtomicBool,
}

impl FlagConfig {
    pub const fn new(name: &'static CStr, default: bool) -> Self {
        Self { name, default, value: AtomicBool::new(default) }
    }

    pub fn get(&self) -> bool {
        self.value.load(Relaxed)
    }

    pub fn register<M: Module>(&'static self, loader: &Loader<M>) -> bool {
        unsafe extern "C" fn get(_name: *const c_char, config: *mut c_void) -> c_int {
            // SAFETY: `config` is the static that was registered.
            unsafe { &*config.cast::<FlagConfig>() }.get().into()
        }
        unsafe extern "C" fn set(
            _name: *const c_char,
            value: c_int,
            config: *mut c_void,
            _: ErrorOut,
        ) -> c_int {
            // SAFETY: `config` is the static that was registered.
            unsafe { &*config.cast::<FlagConfig>() }.value.store(value != 0, Relaxed);
            OK
        }
        let (ctx, name, config) =
            (loader.ctx.raw, self.name.as_ptr(), from_ref(self).cast_mut().cast());
        // SAFETY: this runs inside `OnLoad`, and `self` lives for ever.
        unsafe {
            api!(RedisModule_RegisterBoolConfig)(
                ctx,
                name,
                self.default.into(),
                0,
                Some(get),
                Some(set),
                Some(apply::<M>),
                config,
            ) == OK
        }
    }
}

pub struct NumberConfig {
    name: &'static CStr,
    default: i64,
    range: RangeInclusive<i64>,
    flags: u32,
    value: AtomicI64,
}

impl NumberConfig {
    pub const fn new(name: &'static CStr, default: i64, range: RangeInclusive<i64>) -> Self {
        Self { name, default, range, flags: 0, value: AtomicI64::new(default) }
    }

    /// It can be written with a unit, as `maxmemory` can.
    pub const fn bytes(name: &'static CStr, default: i64, range: RangeInclusive<i64>) -> Self {
        Self { flags: REDISMODULE_CONFIG_MEMORY, ..Self::new(name, default, range) }
    }

    pub fn get(&self) -> i64 {
        self.value.load(Relaxed)
    }

    pub fn register<M: Module>(&'static self, loader: &Loader<M>) -> bool {
        unsafe extern "C" fn get(_name: *const c_char, config: *mut c_void) -> i64 {
            // SAFETY: `config` is the static that was registered.
            unsafe { &*config.cast::<NumberConfig>() }.get()
        }
        unsafe extern "C" fn set(
            _name: *const c_char,
            value: i64,
            config: *mut c_void,
            _: ErrorOut,
        ) -> c_int {
            // SAFETY: `config` is the static that was registered.
            unsafe { &*config.cast::<NumberConfig>() }.value.store(value, Relaxed);
            OK
        }
        let (ctx, name, config) =
            (loader.ctx.raw, self.name.as_ptr(), from_ref(self).cast_mut().cast());
        let (min, max) = self.range.clone().into_inner();
        // SAFETY: this runs inside `OnLoad`, and `self` lives for ever.
        unsafe {
            api!(RedisModule_RegisterNumericConfig)(
                ctx,
                name,
                self.default,
                self.flags,
                min,
                max,
                Some(get),
                Some(set),
                None,
                config,
            ) == OK
        }
    }
}

/// Empty by default.
pub struct TextConfig {
    name: &'static CStr,
    /// Takes the new text into use, or says why not.
    accept: fn(&[u8]) -> Result<(), String>,
    text: Global<Option<OwnedStr>>,
}

impl TextConfig {
    pub const fn new(name: &'static CStr, accept: fn(&[u8]) -> Result<(), String>) -> Self {
        Self { name, accept, text: Global::new(None) }
    }

    pub fn get(&self) -> Vec<u8> {
        self.text.with(|text| text.as_ref().map(|text| text.bytes().to_vec())).unwrap_or_default()
    }

    pub fn set(&self, text: &[u8]) -> Result<(), String> {
        (self.accept)(text)?;
        self.text.with(|kept| *kept = Some(OwnedStr::new(text)));
        Ok(())
    }

    pub fn release(&self) {
        self.text.with(Option::take);
    }

    pub fn register<M: Module>(&'static self, loader: &Loader<M>) -> bool {
        /// The server copies the result and never frees it, so we lend ours.
        unsafe extern "C" fn get(
            _name: *const c_char,
            config: *mut c_void,
        ) -> *mut RedisModuleString {
            // SAFETY: `config` is the static that was registered.
            let text = unsafe { &*config.cast::<TextConfig>() }.text.try_lock();
            text.and_then(|text| Some(text.as_ref()?.raw())).unwrap_or(null_mut())
        }
        unsafe extern "C" fn set(
            _name: *const c_char,
            text: *mut RedisModuleString,
            config: *mut c_void,
            error: ErrorOut,
        ) -> c_int {
            // SAFETY: `config` is the static that was registered, and `text` lives for this call.
            let (config, text) = unsafe { (&*config.cast::<TextConfig>(), Str::from_raw(text)) };
            let status = guarded(|| match config.set(text.bytes()) {
                Ok(()) => OK,
                Err(why) => {
                    // SAFETY: `error` is the server's place for a string, which it frees.
                    unsafe { error.write(OwnedStr::new(why).into_raw()) };
                    ERR
                }
            });
            status.unwrap_or(ERR)
        }
        let (ctx, name, config) =
            (loader.ctx.raw, self.name.as_ptr(), from_ref(self).cast_mut().cast());
        // SAFETY: this runs inside `OnLoad`, and `self` lives for ever.
        unsafe {
            api!(RedisModule_RegisterStringConfig)(
                ctx,
                name,
                c"".as_ptr(),
                0,
                Some(get),
                Some(set),
                Some(apply::<M>),
                config,
            ) == OK
        }
    }
}

/// Called after `CONFIG SET`, and not for the values that the module loads with.
unsafe extern "C" fn apply<M: Module>(
    ctx: *mut RedisModuleCtx,
    _config: *mut c_void,
    _: ErrorOut,
) -> c_int {
    // SAFETY: the server passes this call's context.
    let ctx = unsafe { Context::without_client(ctx) };
    guarded(|| M::on_event(&ctx, Event::ConfigChanged));
    OK
}
