//! A thin safe layer over `redis_module::raw`, and the only unsafe code in the crate.
//!
//! The crate's own wrappers are not used: they have no sorted-set API, panic on NUL bytes and
//! unknown key types, and pass log messages as printf formats.
//!
//! | Folder | Job |
//! |---|---|
//! | `loading/` | loading, configs and `INFO` |
//! | `events/` | what the server tells the module, and timers |
//! | `commands/` | declaring commands, their replies, ACL checks and blocked clients |
//! | `keyspace/` | keys, walks, scans and native commands |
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

mod commands;
mod context;
mod events;
mod global;
mod guard;
mod keyspace;
mod loading;
mod log;
mod module;
mod shared;
mod status;
mod string;
mod version;

pub use commands::acl::{Caller, User};
pub use commands::blocking::{Ticket, next_ticket};
pub use commands::declare::{Access, Arg, Command, Keys};
pub use commands::dispatch::{Args, EntryPoint, Handler};
pub use commands::reply::{Replies, Reply};
pub use context::{ClientId, Context};
pub use events::arrivals::{MAX_ARRIVAL_BYTES, running_commands_arrivals, take_arrivals};
pub use events::kinds::{Event, KeyEvent, Timer};
pub use global::Global;
pub use guard::guarded;
pub use keyspace::call::{CallReply, Value};
pub use keyspace::key::{Key, KeyType, Mode};
pub use keyspace::native::Native;
pub use keyspace::scan::Cursor;
pub use keyspace::walk::{Entry, Walk};
pub use keyspace::writable::WritableKey;
pub use loading::config::{FlagConfig, NumberConfig, TextConfig};
pub use loading::info::server_info;
pub use loading::load::{on_load, on_unload};
pub use log::{log_notice, log_warning, record_latency};
pub use module::{Loader, Module};
pub use shared::{Shared, header_name};
use status::{ERR, OK};
pub use string::{OwnedStr, Str, Suffix};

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
            extern "C" fn RedisModule_OnUnload(_: *mut RedisModuleCtx) -> c_int {
                $crate::server::on_unload::<$module>()
            }
        };
    };
}
pub(crate) use export_module;
