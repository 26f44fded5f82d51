//! Following keys on Valkey without keyspace events of the generic class.
//!
//! Valkey (9.0.3 and 9.1.0 at least) runs a module's event handler on the real client, selects the
//! event's database there, and does not select the old one again. So with any subscriber to generic
//! events, this goes wrong, for the client, its replicas and an AOF replay alike:
//!
//! ```text
//! SELECT 0
//! MOVE k 1     raises move_to in database 1
//! SET j x      lands in database 1
//! ```
//!
//! Sorted-set events always name the client's own database, so they are safe. In place of the rest:
//!
//! - The server event for unlinked keys says what has gone.
//! - A command filter notes the names that values may be about to arrive at. It runs before the
//!   command, and does not know the database. So the next cron run reports the names, and they are
//!   tried in every database.
//! - When a key goes that the running command or transaction renames, its value may be going to the
//!   new name. That is a guess: the `RENAME` may fail, or another command may have removed the key.
//!
//! ```text
//! filter sees RENAME a b -----------------------> names: b          -> the next cron run
//!                       `-> in MULTI: queued -> EXEC `-> renames: a > b -> until the next command
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw;

use super::context::server_version;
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

pub type Name = Box<[u8]>;

struct Arrival {
    name: Name,
    /// For a `RENAME`.
    source: Option<Name>,
}

#[derive(Default)]
struct Arrivals {
    /// By client. A filter sees a command when `MULTI` queues it, not when it runs.
    queued: BTreeMap<u64, Vec<Arrival>>,
    names: Vec<Name>,
    /// The new names, by the old, in the running command, `EXEC` or script.
    renames: BTreeMap<Name, BTreeSet<Name>>,
    /// The old name, for each new one that [`take_rename_targets`] has handed out.
    taken: BTreeMap<Name, Name>,
}

impl Arrivals {
    fn about_to_run(&mut self, Arrival { name, source }: Arrival) {
        if let Some(source) = source {
            self.renames.entry(source).or_default().insert(name.clone());
            ANY_RENAMES.store(true, Relaxed);
        }
        self.names.push(name);
    }

    fn command_ended(&mut self) {
        (self.renames, self.taken) = Default::default();
        ANY_RENAMES.store(false, Relaxed);
    }
}

static ARRIVALS: Global<Arrivals> = Global::new(Arrivals {
    queued: BTreeMap::new(),
    names: Vec::new(),
    renames: BTreeMap::new(),
    taken: BTreeMap::new(),
});
/// Saves most commands the lock.
static ANY_RENAMES: AtomicBool = AtomicBool::new(false);

/// Version numbers do not tell Valkey from Redis, but only Valkey has this name.
pub(super) fn is_valkey() -> bool {
    let mut function: *mut std::ffi::c_void = null_mut();
    // SAFETY: the server writes one pointer to `function`, if anything.
    unsafe {
        api!(RedisModule_GetApi)(c"ValkeyModule_Alloc".as_ptr(), (&raw mut function).cast()) == OK
    }
}

/// Valkey 8.0 ran handlers on a client of their own, and the fix is in 9.2. Some patch releases in
/// between may have it too, but the workaround does them no harm.
pub(super) fn has_generic_event_bug() -> bool {
    is_valkey() && (0x08_01_00..0x09_02_00).contains(&server_version())
}

pub(super) fn watch_for_arrivals(ctx: &Context) {
    let not_ours = raw::REDISMODULE_CMDFILTER_NOSELF as c_int;
    // SAFETY: this runs inside `OnLoad`, and the server drops the filter when it unloads us.
    unsafe { api!(RedisModule_RegisterCommandFilter)(ctx.raw, Some(before_command), not_ours) };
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
        // A script's commands come from a client without a connection.
        if ANY_RENAMES.load(Relaxed) && client_flags(client()).is_some() {
            ARRIVALS.with(Arrivals::command_ended);
        }
        // GET and SET, above all, are over at once.
        if command.len() < "MOVE".len() {
            return None;
        }
        if TRANSACTION_ENDS.into_iter().any(is) {
            return ARRIVALS.with(|arrivals| {
                let queued = arrivals.queued.remove(&client()).filter(|_| is("EXEC"));
                queued.map(|queued| queued.into_iter().for_each(|one| arrivals.about_to_run(one)))
            });
        }
        let (command, position) = ARRIVING_COMMANDS.into_iter().find(|(name, _)| is(name))?;
        let source = arg(1).filter(|_| command.starts_with("RENAME")).map(Name::from);
        let arrival = Arrival { name: arg(position)?.into(), source };
        ARRIVALS.with(|arrivals| match is_in_multi(client()) {
            true => arrivals.queued.entry(client()).or_default().push(arrival),
            false => arrivals.about_to_run(arrival),
        });
        Some(())
    });
}

/// For a sorted set that is being unlinked: whether the running command, `EXEC` or script renames it.
pub(super) fn may_be_renamed(key: &[u8]) -> bool {
    ANY_RENAMES.load(Relaxed)
        && ARRIVALS.with(|arrivals| {
            // What was done for this name goes with its value, so it is handed out again.
            if let Some((target, source)) = arrivals.taken.remove_entry(key) {
                arrivals.renames.entry(source).or_default().insert(target);
            }
            arrivals.renames.contains_key(key)
        })
}

/// Up to `count` of the names that `key` is renamed to.
pub fn rename_targets(key: &[u8], count: usize) -> Vec<Name> {
    ARRIVALS.with(|arrivals| {
        arrivals.renames.get(key).into_iter().flatten().take(count).cloned().collect()
    })
}

/// All of them, but each only once: a transaction can rename one scratch key thousands of times.
pub fn take_rename_targets(key: &[u8]) -> BTreeSet<Name> {
    ARRIVALS.with(|arrivals| {
        let targets = arrivals.renames.remove(key).unwrap_or_default();
        arrivals.taken.extend(targets.iter().map(|target| (target.clone(), key.into())));
        targets
    })
}

/// Names that values may have come to since the last call, in any database, with no keyspace event.
/// Only for use between commands.
pub fn take_arrivals() -> Vec<Name> {
    ARRIVALS.with(|arrivals| {
        arrivals.command_ended();
        std::mem::take(&mut arrivals.names)
    })
}

/// A client can disconnect in the middle of a transaction.
pub(super) fn forget_abandoned_transactions() {
    ARRIVALS.with(|arrivals| arrivals.queued.retain(|client, _| is_in_multi(*client)));
}

pub(super) fn forget_arrivals() {
    ARRIVALS.with(std::mem::take);
}

fn is_in_multi(client: u64) -> bool {
    client_flags(client)
        .is_some_and(|flags| flags & u64::from(raw::REDISMODULE_CLIENTINFO_FLAG_MULTI) != 0)
}

/// `None` unless the client is connected.
fn client_flags(client: u64) -> Option<u64> {
    // SAFETY: all zeros is a valid structure, and the server fills in the version that we name.
    unsafe {
        let mut info = raw::RedisModuleClientInfo { version: 1, ..std::mem::zeroed() };
        (api!(RedisModule_GetClientInfoById)((&raw mut info).cast(), client) == OK)
            .then_some(info.flags)
    }
}
