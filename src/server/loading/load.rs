//! Loading, and undoing a load that has failed.

use std::ffi::c_int;
use std::marker::PhantomData;

use redis_module::raw;

use super::{info, unload};
use crate::server::commands::blocking::unblock_deferred;
use crate::server::commands::from_primary;
use crate::server::commands::register::register;
use crate::server::events::callbacks::{Callbacks, set_callbacks};
use crate::server::events::server_events;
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
    release::<M>();
    ERR
}

fn load<M: Module>(loader: &mut Loader<M>, argc: c_int) -> Result<(), String> {
    // SAFETY: the pointer was written by `Init` and is not written again.
    if unsafe { raw::RedisModule_LoadConfigs }.is_none() {
        return Err("it needs Redis 7.0 or later, or Valkey".into());
    }
    check_version(server_version())?;
    if argc != 0 {
        return Err("it takes no arguments: use the configs expset.rules, expset.active-expire, expset.slice-us and expset.inbox-memory".into());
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
    if !from_primary::register::<M>(&loader.ctx) {
        return Err("its internal command could not be registered".into());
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
        on_blocked_client_gone: M::on_blocked_client_gone,
        is_watched: M::is_watched,
        on_disconnected: M::on_disconnected,
    });
    server_events::subscribe::<M>(&loader.ctx);
    unload::await_end_of_load(&loader.ctx);
    // SAFETY: this runs inside `OnLoad`.
    unsafe { api!(RedisModule_RegisterInfoFunc)(loader.ctx.raw, Some(info::on_info::<M>)) };
    M::on_loaded(&loader.ctx);
    Ok(())
}

fn check_version(version: c_int) -> Result<(), &'static str> {
    if version < 0x07_00_0c {
        return Err(
            "it needs Redis 7.0.12 or later: before that, the server's WAIT can report that \
                    a replica has a grant which it lacks",
        );
    }
    Ok(())
}

pub fn on_unload<M: Module>() -> c_int {
    if unload::is_refused() {
        log_warning("it cannot be unloaded: upgrade by failover or by restart");
        return ERR;
    }
    release::<M>();
    OK
}

fn release<M: Module>() {
    guarded(M::on_load_failed);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redis_7_0_12_is_the_oldest_server() {
        assert!(check_version(0x07_00_0b).unwrap_err().contains("7.0.12"));
        assert_eq!([0x07_00_0c, 0x07_02_00, 0x08_00_00].map(check_version), [Ok(()); 3]);
    }
}
