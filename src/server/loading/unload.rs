//! Refusing to unload.
//!
//! The servers keep pointers to a module's commands in idle connections, in transactions and in
//! commands that a pause holds back. They would crash after an unload, and no module can see them all.
//!
//! But a load can still fail after `OnLoad` has returned, as for an unknown config. The server then
//! unloads the module, and aborts if that is refused. No event says that a load has succeeded, so
//! the next command or cron run has to.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw::RedisModuleCommandFilterCtx;

use crate::server::Context;
use crate::server::events::after_command::job_is_queued;
use crate::server::events::filter::Filter;

static HAS_LOADED: AtomicBool = AtomicBool::new(false);
static NEXT_COMMAND: Filter = Filter::new(on_command);

/// For the end of `OnLoad`.
pub(super) fn await_end_of_load(ctx: &Context) {
    // The library may have stayed mapped since a load that failed.
    NEXT_COMMAND.forget();
    NEXT_COMMAND.switch(ctx, true);
}

extern "C" fn on_command(_: *mut RedisModuleCommandFilterCtx) {
    HAS_LOADED.store(true, Relaxed);
}

pub(in crate::server) fn on_cron(ctx: &Context) {
    HAS_LOADED.store(true, Relaxed);
    NEXT_COMMAND.switch(ctx, false);
}

/// The filter does not see the rest of a transaction that loads the module, which can queue a job.
pub(super) fn is_refused() -> bool {
    HAS_LOADED.load(Relaxed) || job_is_queued()
}
