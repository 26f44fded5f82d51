//! Following keys on Valkey without keyspace events of the generic class.
//!
//! Valkey (9.0.3 and 9.1.0 at least) runs a module's event handler on the real client, selects the
//! event's database there, and does not select the old one again. With any subscriber to that
//! class, `MOVE` and `COPY ... DB` leave the client, the replication stream and an AOF replay in the
//! wrong database. Sorted-set events always name the client's own database, so they are safe.
//!
//! Instead, the server event for unlinked keys says what has gone, and a command filter notes the
//! names that values may be about to arrive at.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ptr::null_mut;

use redis_module::raw;

use super::{Context, Global, OK, Str, guarded};

/// Commands that bring a value to a name, and which argument the name is.
const ARRIVING_COMMANDS: [(&str, c_int); 6] = [
    ("RENAME", 2),
    ("RENAMENX", 2),
    ("COPY", 2),
    ("MOVE", 1),
    ("RESTORE", 1),
    ("RESTORE-ASKING", 1),
];

const TRANSACTION_ENDS: [&str; 3] = ["EXEC", "DISCARD", "RESET"];

type Names = Vec<Box<[u8]>>;

#[derive(Default)]
struct Arrivals {
    run: Names,
    /// By client. A filter sees a command when `MULTI` queues it, not when it runs.
    queued: BTreeMap<u64, Names>,
}

static ARRIVALS: Global<Arrivals> =
    Global::new(Arrivals { run: Vec::new(), queued: BTreeMap::new() });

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
        let is = |name: &str| command.eq_ignore_ascii_case(name.as_bytes());
        let client = || api!(RedisModule_CommandFilterGetClientId)(filter);
        if TRANSACTION_ENDS.into_iter().any(is) {
            return ARRIVALS.with(|arrivals| {
                arrivals.queued.remove(&client()).map(|names| arrivals.run.extend(names))
            });
        }
        let (_, position) = ARRIVING_COMMANDS.into_iter().find(|(name, _)| is(name))?;
        let name = arg(position)?.into();
        ARRIVALS.with(|arrivals| match is_in_multi(client()) {
            true => arrivals.queued.entry(client()).or_default().push(name),
            false => arrivals.run.push(name),
        });
        Some(())
    });
}

/// The noted names whose commands have run.
pub(super) fn take_arrivals() -> Names {
    ARRIVALS.with(|arrivals| {
        // A client can also disconnect in the middle of a transaction.
        arrivals.queued.retain(|client, _| is_in_multi(*client));
        std::mem::take(&mut arrivals.run)
    })
}

pub(super) fn forget_arrivals() {
    ARRIVALS.with(std::mem::take);
}

fn is_in_multi(client: u64) -> bool {
    // SAFETY: all zeros is a valid structure, and the server fills in the version that we name.
    unsafe {
        let mut info = raw::RedisModuleClientInfo { version: 1, ..std::mem::zeroed() };
        api!(RedisModule_GetClientInfoById)((&raw mut info).cast(), client) == OK
            && info.flags & u64::from(raw::REDISMODULE_CLIENTINFO_FLAG_MULTI) != 0
    }
}
