//! Loading and unloading.

use std::ffi::c_int;
use std::marker::PhantomData;

use redis_module::raw;

use super::{info, unload};
use crate::server::commands::blocking::{forget_blocked_clients, unblock_deferred};
use crate::server::commands::register::register;
use crate::server::events::after_command::job_is_queued;
use crate::server::events::arrivals::forget_arrivals;
use crate::server::events::callbacks::{Callbacks, set_callbacks};
use crate::server::events::key_events::forget_keys;
use crate::server::events::server_events;
use crate::server::shared::release_shared;
use crate::server::version::{is_valkey, server_version};
use crate::server::{Context, ERR, Loader, Module, OK, guarded, log_warning};

/// Without it, Valkey refuses every atomic slot migration. The bit is not Redis's.
const VALKEY_HANDLES_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;

/// # Safety
///
/// `ctx` must be the context that the server passed to `RedisModule_OnLoad`.
pub unsafe fn on_load<M: Module>(ctx: *mut raw::RedisModuleCtx, argc: c_int) -> c_int {
    // SAFETY: nothing has allocated yet. This fails if we are loaded already, and then the state
    // belongs to the running module and must be left alone.
    if unsafe {
        raw::Export_RedisModule_Init(
            ctx,
            M::NAME.as_ptr(),
            M::VERSION,
            raw::REDISMODULE_APIVER_1 as c_int,
        )
    } != OK
    {
        return ERR;
    }
    // SAFETY: the caller vouches for the context.
    let mut loader = Loader { ctx: unsafe { Context::new(ctx) }, module: PhantomData };
    match guarded(|| load::<M>(&mut loader, argc)) {
        Some(Ok(())) => return OK,
        Some(Err(why)) => log_warning(&format!("cannot load: {why}")),
        None => {}
    }
    // SAFETY: a failed load gets no further callback.
    unsafe { release::<M>() };
    ERR
}

fn load<M: Module>(loader: &mut Loader<M>, argc: c_int) -> Result<(), String> {
    // SAFETY: the pointer was written by `Init` and is not written again.
    if unsafe { raw::RedisModule_LoadConfigs }.is_none() {
        return Err("it needs Redis 7.0 or later, or Valkey".into());
    }
    if (0x07_00_00..0x07_00_03).contains(&server_version()) {
        return Err("Redis 7.0.0 to 7.0.2 crash when a module's timer checks that it may write: \
                    upgrade to 7.0.3 or later"
            .into());
    }
    if argc != 0 {
        return Err("it takes no arguments: use the configs expset.rules, expset.active-expire, expset.slice-us and expset.blocking".into());
    }
    if let Some(name) = loader.ctx.missing_native() {
        return Err(format!(
            "it runs or replicates {name:?}, which rename-command has renamed or disabled"
        ));
    }
    let options = raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED
        | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
        | if is_valkey() { VALKEY_HANDLES_ATOMIC_SLOT_MIGRATION } else { 0 };
    // SAFETY: the context is valid.
    unsafe { api!(RedisModule_SetModuleOptions)(loader.ctx.raw, options as c_int) };
    for command in M::COMMANDS {
        register(&loader.ctx, command)
            .ok_or_else(|| format!("{:?} could not be registered", command.name))?;
    }
    // SAFETY: this runs inside `OnLoad`.
    let load_configs = || unsafe { api!(RedisModule_LoadConfigs)(loader.ctx.raw) == OK };
    if !(M::register_configs(loader) && load_configs()) {
        return Err("a config was refused: see above".into());
    }
    // Last, because Redis 7.0 keeps the subscriptions of a module that failed to load.
    set_callbacks(Callbacks {
        on_timer: M::on_timer,
        after_command: M::after_command,
        before_sleep: unblock_deferred,
        on_unblocked: M::on_unblocked,
        on_client_gone: M::on_client_gone,
    });
    server_events::subscribe::<M>(&loader.ctx);
    // SAFETY: this runs inside `OnLoad`.
    unsafe { api!(RedisModule_RegisterInfoFunc)(loader.ctx.raw, Some(info::on_info::<M>)) };
    M::on_loaded(&loader.ctx);
    Ok(())
}

/// # Safety
///
/// `ctx` must be the context that the server passed to `RedisModule_OnUnload`.
pub unsafe fn on_unload<M: Module>(ctx: *mut raw::RedisModuleCtx) -> c_int {
    // The server would run the job after unmapping its code.
    if job_is_queued() {
        return ERR;
    }
    // SAFETY: the caller vouches for the context.
    let mut ctx = unsafe { Context::new(ctx) };
    if let Some(Err(why)) = guarded(|| unload::prepare(&mut ctx, M::COMMANDS)) {
        log_warning(&format!("cannot unload: {why}"));
        return ERR;
    }
    // SAFETY: the server makes no callback after this has succeeded.
    unsafe { release::<M>() };
    OK
}

/// # Safety
///
/// No callback may follow, short of a new load.
unsafe fn release<M: Module>() {
    guarded(|| {
        M::reset();
        forget_arrivals();
        forget_keys();
        forget_blocked_clients();
    });
    // SAFETY: no callback is running, and the strings cannot be kept in a static.
    unsafe { release_shared() };
}
