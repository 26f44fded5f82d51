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
//!   command, which may fail, and it does not know the database. So a name is only ever a reason to
//!   look at a key, and never a reason to change one.
//!
//! ```text
//! the filter sees COPY a b --------------------------------> names -> take_arrivals
//!                  |-> in MULTI: queued, until EXEC ------^
//!                  `-> in a write pause: held, until the second cron run after it
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;
use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use redis_module::raw;

use super::callbacks::callbacks;
use super::filter::Filter;
use crate::server::{Context, Global, OK, Str, guarded};

/// Commands that bring a value to a name, and which argument the name is.
const ARRIVING_COMMANDS: [(&str, c_int); 6] = [
    ("RENAME", 2),
    ("RENAMENX", 2),
    ("COPY", 2),
    ("MOVE", 1),
    ("RESTORE", 1),
    ("RESTORE-ASKING", 1),
];

/// No event tells of these either, and a watch has to know when its key will go.
const TTL_COMMANDS: [&str; 4] = ["EXPIRE", "PEXPIRE", "EXPIREAT", "PEXPIREAT"];

const TRANSACTION_ENDS: [&str; 3] = ["EXEC", "DISCARD", "RESET"];

/// Past this, a scan of all keys takes the place of the names.
pub const MAX_ARRIVAL_BYTES: usize = 2 * 1024 * 1024;

type Name = Box<[u8]>;

/// Names that values may have come to, in any database, with no keyspace event.
#[derive(Default)]
pub struct Arrivals {
    /// Oldest first.
    pub names: Vec<Name>,
    pub bytes: usize,
    /// Whether some were left out.
    pub overflowed: bool,
}

impl Arrivals {
    fn push(&mut self, name: Name) {
        self.bytes += size_of::<Name>() + name.len();
        self.overflowed |= self.bytes > MAX_ARRIVAL_BYTES;
        if !self.overflowed {
            self.names.push(name);
        }
    }
}

#[derive(Default)]
struct Noted {
    /// By client. A filter sees a command when `MULTI` queues it, not when it runs.
    queued: BTreeMap<u64, Vec<Name>>,
    /// For commands that a write pause has postponed. The filter does not see them again.
    held: Vec<Name>,
    /// Held until the last cron run. The postponed commands may have run only after it.
    released: Vec<Name>,
    arrivals: Arrivals,
    /// Where the names of the running command, `EXEC` or script start.
    running_from: usize,
}

impl Noted {
    fn about_to_run(&mut self, name: Name) {
        // SAFETY: the function takes nothing.
        if unsafe { api!(RedisModule_AvoidReplicaTraffic)() } != 0 {
            return self.held.push(name);
        }
        if !RUNNING_HAS_ARRIVALS.swap(true, Relaxed) {
            self.running_from = self.arrivals.names.len();
        }
        self.arrivals.push(name);
    }
}

static NOTED: Global<Option<Noted>> = Global::new(None);
static RUNNING_HAS_ARRIVALS: AtomicBool = AtomicBool::new(false);

fn with_noted<T>(body: impl FnOnce(&mut Noted) -> T) -> T {
    NOTED.with(|noted| body(noted.get_or_insert_default()))
}

pub(in crate::server) fn watch_for_arrivals(ctx: &Context) {
    Filter::new(before_command).switch(ctx, true);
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
        if running_command_has_arrivals() && client_flags(client()).is_some() {
            RUNNING_HAS_ARRIVALS.store(false, Relaxed);
        }
        // GET and SET, above all, are over at once.
        if command.len() < "MOVE".len() {
            return None;
        }
        if TRANSACTION_ENDS.into_iter().any(is) {
            return with_noted(|noted| {
                let queued = noted.queued.remove(&client()).filter(|_| is("EXEC"));
                queued.map(|queued| queued.into_iter().for_each(|name| noted.about_to_run(name)))
            });
        }
        let name = match ARRIVING_COMMANDS.into_iter().find(|(name, _)| is(name)) {
            Some((_, position)) => arg(position)?.into(),
            None if TTL_COMMANDS.into_iter().any(is) => {
                arg(1).filter(|name| (callbacks().is_watched)(name))?.into()
            }
            None => return None,
        };
        with_noted(|noted| match is_in_multi(client()) {
            true => noted.queued.entry(client()).or_default().push(name),
            false => noted.about_to_run(name),
        });
        Some(())
    });
}

pub(super) fn running_command_has_arrivals() -> bool {
    RUNNING_HAS_ARRIVALS.load(Relaxed)
}

/// For the end of a command, `EXEC` or script: its own names. [`take_arrivals`] has them too.
pub fn running_commands_arrivals() -> BTreeSet<Name> {
    if !RUNNING_HAS_ARRIVALS.swap(false, Relaxed) {
        return BTreeSet::new();
    }
    with_noted(|noted| noted.arrivals.names.iter().skip(noted.running_from).cloned().collect())
}

/// All since the last call. Only for use between commands.
pub fn take_arrivals() -> Arrivals {
    RUNNING_HAS_ARRIVALS.store(false, Relaxed);
    with_noted(|noted| take(&mut noted.arrivals))
}

pub(super) fn on_cron(writes_paused: bool) {
    with_noted(|noted| {
        // A client can disconnect in the middle of a transaction.
        noted.queued.retain(|client, _| is_in_multi(*client));
        if writes_paused {
            return noted.held.append(&mut noted.released);
        }
        let ran = std::mem::replace(&mut noted.released, take(&mut noted.held));
        ran.into_iter().for_each(|name| noted.arrivals.push(name));
    });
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
