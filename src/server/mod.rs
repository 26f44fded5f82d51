//! A thin safe layer over `redis_module::raw`, and the only unsafe code in the crate.
//!
//! The crate's own wrappers are not used: they have no sorted-set API, panic on NUL bytes and
//! unknown key types, and pass log messages as printf formats.
//!
//! The safety comments lean on three things:
//!
//! - The server runs one callback at a time, under its own lock.
//! - A [`Context`] is valid for the callback that made it. Neither it nor anything tied to it is
//!   `Send`, so none can be kept in a static. The crate must have no thread-locals, which could.
//! - A [`Key`] borrows the context mutably, so no handle is open while a native command or
//!   another module's event handler could free the value behind it.

#![allow(unsafe_code)]

/// A function that every supported server has. `load` refuses older ones.
macro_rules! api {
    ($name:ident) => {
        redis_module::raw::$name.expect(concat!("the server lacks ", stringify!($name)))
    };
}

mod acl;
// Unit tests have no server to allocate from.
mod after_command;
#[cfg(not(test))]
mod allocator;
mod call;
mod callbacks;
mod command;
mod config;
mod context;
mod dispatch;
mod events;
mod global;
mod info;
mod key;
mod key_events;
mod log;
mod module;
mod register;
mod reply;
mod scan;
mod shared;
mod string;
mod timer;
mod valkey;
mod walk;

pub use call::{CallReply, Native, Value};
pub use command::{Access, Arg, Args, Command, Keys};
pub use config::{FlagConfig, NumberConfig, TextConfig};
pub use context::Context;
pub use dispatch::{EntryPoint, Handler};
pub use events::Event;
pub use global::Global;
pub use key::{Key, KeyType, Mode};
pub use key_events::KeyEvent;
pub use log::{log_notice, log_warning, record_latency};
pub use module::{Loader, Module, on_load, on_unload};
pub use reply::Reply;
pub use scan::Cursor;
pub use shared::{Shared, header_name};
pub use string::{OwnedStr, Str, Suffix};
pub use valkey::{rename_targets, take_arrivals, take_rename_targets};
pub use walk::{Entry, Walk};

const OK: std::ffi::c_int = redis_module::raw::REDISMODULE_OK as _;
const ERR: std::ffi::c_int = redis_module::raw::REDISMODULE_ERR as _;

/// Exports the two symbols that the server looks for.
macro_rules! export_module {
    ($module:ty) => {
        #[allow(unsafe_code)]
        const _: () = {
            use std::ffi::c_int;

            use redis_module::raw::{RedisModuleCtx, RedisModuleString};

            #[unsafe(no_mangle)]
            unsafe extern "C" fn RedisModule_OnLoad(
                ctx: *mut RedisModuleCtx,
                _argv: *mut *mut RedisModuleString,
                argc: c_int,
            ) -> c_int {
                // SAFETY: the server passes the context of this load.
                unsafe { $crate::server::on_load::<$module>(ctx, argc) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn RedisModule_OnUnload(_ctx: *mut RedisModuleCtx) -> c_int {
                // SAFETY: the server makes no further callback.
                unsafe { $crate::server::on_unload::<$module>() }
            }
        };
    };
}
pub(crate) use export_module;

/// `None` if `body` panicked. A panic that unwound into C would abort the server.
pub fn guarded<T>(body: impl FnOnce() -> T) -> Option<T> {
    let report = |panic: Box<dyn std::any::Any + Send>| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        log_warning(&format!("recovered from a panic, which is a bug: {message:?}"));
    };
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)).map_err(report).ok()
}
