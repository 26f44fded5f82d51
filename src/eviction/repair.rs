//! Undoing what native commands do to headers.
//!
//! | Command | Repair |
//! |---|---|
//! | `ZREMRANGEBY*` took the header and left members | put the header back |
//! | `Z*STORE` copied a header into its result | remove it, or the timer would evict from the result |
//!
//! A repair cannot be made inside the keyspace event, so it waits here until the end of the command,
//! or until an `EXPSET.*` command names the key. Meanwhile it must not come to apply to another
//! value: it is dropped when the key goes, and follows a `RENAME` or `SWAPDB`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Role, watch};
use crate::model::Db;
use crate::model::header::Header;
use crate::server::{Context, Global, OwnedStr, Str};
use crate::set;
use crate::stats::HEADERS_REPAIRED;

#[derive(Clone, Copy, PartialEq)]
pub enum Repair {
    RestoreHeader(Header),
    StripHeader,
}

type Pending = BTreeMap<(Db, Vec<u8>), Repair>;

static PENDING: Global<Pending> = Global::new(BTreeMap::new());
/// Every command asks, and nearly always there is none.
static ANY_PENDING: AtomicBool = AtomicBool::new(false);

pub fn any_pending() -> bool {
    ANY_PENDING.load(Relaxed)
}

fn with_pending<T>(change: impl FnOnce(&mut Pending) -> T) -> T {
    PENDING.with(|pending| {
        let result = change(pending);
        ANY_PENDING.store(!pending.is_empty(), Relaxed);
        result
    })
}

pub fn request(ctx: &Context, key: &[u8], repair: Repair) {
    with_pending(|pending| pending.insert((ctx.db(), key.to_vec()), repair));
    ctx.call_back_after_command();
}

pub fn pending(ctx: &Context, key: &Str) -> Option<Repair> {
    let find = |pending: &mut Pending| pending.get(&(ctx.db(), key.bytes().to_vec())).copied();
    any_pending().then(|| PENDING.with(find)).flatten()
}

pub fn cancel(ctx: &Context, key: &Str) -> Option<Repair> {
    let remove = |pending: &mut Pending| pending.remove(&(ctx.db(), key.bytes().to_vec()));
    any_pending().then(|| with_pending(remove)).flatten()
}

/// In one database, or in all.
pub fn cancel_all(db: Option<Db>) {
    with_pending(|pending| pending.retain(|(other, _), _| db.is_some_and(|db| db != *other)));
}

pub fn swap_databases(first: Db, second: Db) {
    let swapped = |db| {
        if db == first {
            second
        } else if db == second {
            first
        } else {
            db
        }
    };
    with_pending(|pending| {
        let repairs = std::mem::take(pending).into_iter();
        pending.extend(repairs.map(|((db, key), repair)| ((swapped(db), key), repair)));
    });
}

/// For a command, which may only touch keys that it names: others can be in another slot.
pub fn run_for(ctx: &mut Context, args: &[&Str]) {
    if any_pending() && may_write(ctx) {
        for key in args {
            if let Some(repair) = cancel(ctx, key) {
                run(ctx, key, repair);
            }
        }
    }
}

pub fn run_all(ctx: &mut Context) {
    while any_pending()
        && may_write(ctx)
        && let Some(((db, key), repair)) = with_pending(BTreeMap::pop_first)
    {
        ctx.select(db);
        run(ctx, &OwnedStr::new(key), repair);
    }
}

fn may_write(ctx: &Context) -> bool {
    Role::of(ctx) == Role::Evicting && !ctx.writes_paused()
}

fn run(ctx: &mut Context, key: &Str, repair: Repair) {
    match repair {
        Repair::RestoreHeader(header) => {
            HEADERS_REPAIRED.add(set::restore_header(ctx, key, header).into());
        }
        Repair::StripHeader => set::strip_header(ctx, key),
    }
    watch::discover(ctx, key);
}
