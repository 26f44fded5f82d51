//! Following keys on Valkey without keyspace events of the generic class.
//!
//! Valkey (9.0.3 and 9.1.0 at least) runs a module's event handler on the real client, selects the
//! event's database there, and does not select the old one again. With any subscriber to that
//! class, `MOVE` and `COPY ... DB` leave the client, the replication stream and an AOF replay in the
//! wrong database. Sorted-set events always name the client's own database, so they are safe.
//!
//! Instead, the server event for unlinked keys says what has gone, and a command filter notes the
//! names that values may be about to arrive at.

use std::ffi::c_int;
use std::ptr::null_mut;

use redis_module::raw;

use super::{Context, Global, OK, Str, guarded};

/// Commands that bring a value to a name, and which argument the name is.
const ARRIVALS: [(&str, c_int); 6] = [
    ("RENAME", 2),
    ("RENAMENX", 2),
    ("COPY", 2),
    ("MOVE", 1),
    ("RESTORE", 1),
    ("RESTORE-ASKING", 1),
];

struct Expected {
    client: u64,
    name: Box<[u8]>,
}

static EXPECTED: Global<Vec<Expected>> = Global::new(Vec::new());

/// Version numbers do not tell Valkey from Redis, but only Valkey has this name.
pub(super) fn is_valkey() -> bool {
    let mut function: *mut std::ffi::c_void = null_mut();
    // SAFETY: the server writes one pointer to `function`, if anything.
    unsafe {
        api!(RedisModule_GetApi)(c"ValkeyModule_Alloc".as_ptr(), (&raw mut function).cast()) == OK
    }
}

pub(super) fn watch_for_arrivals(ctx: &Context) {
    // SAFETY: this runs inside `OnLoad`, and the server drops the filter when it unloads us.
    unsafe { api!(RedisModule_RegisterCommandFilter)(ctx.raw, Some(before_command), 0) };
}

unsafe extern "C" fn before_command(filter: *mut raw::RedisModuleCommandFilterCtx) {
    // SAFETY: the server passes this call's filter. An argument is null past the end, and otherwise
    // lives for the call.
    guarded(|| unsafe {
        let arg = |position| {
            let arg = api!(RedisModule_CommandFilterArgGet)(filter, position);
            (!arg.is_null()).then(|| Str::from_raw(arg).bytes())
        };
        let command = arg(0)?;
        let (_, position) =
            ARRIVALS.iter().find(|(name, _)| command.eq_ignore_ascii_case(name.as_bytes()))?;
        let (name, client) =
            (arg(*position)?.into(), api!(RedisModule_CommandFilterGetClientId)(filter));
        EXPECTED.with(|expected| expected.push(Expected { client, name }));
        Some(())
    });
}

/// The noted names whose commands have run. A filter sees a command when `MULTI` queues it.
pub(super) fn take_arrivals() -> Vec<Box<[u8]>> {
    EXPECTED.with(|expected| {
        let (queued, run) =
            std::mem::take(expected).into_iter().partition(|expected| is_in_multi(expected.client));
        *expected = queued;
        run.into_iter().map(|expected| expected.name).collect()
    })
}

pub(super) fn forget_arrivals() {
    EXPECTED.with(std::mem::take);
}

fn is_in_multi(client: u64) -> bool {
    // SAFETY: all zeros is a valid structure, and the server fills in the version that we name.
    unsafe {
        let mut info = raw::RedisModuleClientInfo { version: 1, ..std::mem::zeroed() };
        api!(RedisModule_GetClientInfoById)((&raw mut info).cast(), client) == OK
            && info.flags & u64::from(raw::REDISMODULE_CLIENTINFO_FLAG_MULTI) != 0
    }
}
