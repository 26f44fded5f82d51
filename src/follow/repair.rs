//! Undoing what native commands do to headers.
//!
//! | Command | Repair |
//! |---|---|
//! | `ZREMRANGEBY*` took the header and left members | put the header back |
//! | `Z*STORE` copied a header into its result | strip the result of it, and of any records |
//!
//! A repair cannot be replicated from inside the keyspace event, so it waits until the end of the
//! command, or until an `EXPSET.*` command names the key. It must only ever reach the value that
//! needs it:
//!
//! - It is dropped when its key goes, and follows only what is certain: `SWAPDB`, and a `RENAME`
//!   that the server reports as such.
//! - A store's result is marked at once, and the mark travels inside the value. Wherever one turns
//!   up later, it is stripped. Until then it is no set, so nothing is evicted from it.
//! - Nothing with a valid header is ever stripped.

use super::discover::{discover, on_arrived, request_sweep, tracked};
use crate::notify::reset::{self, Cause};
use crate::server::{Context, OwnedStr, Str};
use crate::state::{self, Repair, may_write};
use crate::stats::{HEADERS_REPAIRED, REPAIRS_SKIPPED};
use crate::write::header_repair;

/// For a command, which may touch only its own keys.
pub fn run_for(ctx: &mut Context, keys: &[&Str]) {
    if state::has_repairs() && may_write(ctx) {
        for key in keys {
            if let Some(repair) = state::with(|state| state.repairs.remove(ctx.db(), key.bytes())) {
                run(ctx, key, repair);
            }
        }
    }
}

pub fn run_all(ctx: &mut Context) {
    while state::has_repairs()
        && may_write(ctx)
        && let Some((db, key, repair)) = state::with(|state| state.repairs.take_next())
    {
        ctx.select(db);
        run(ctx, &OwnedStr::new(key), repair);
    }
}

fn run(ctx: &mut Context, key: &Str, repair: Repair) {
    match repair {
        Repair::RestoreHeader(header) => {
            match header_repair::restore_header(ctx, key, header) {
                true => HEADERS_REPAIRED.add(1),
                false => reset::request(ctx, key.bytes(), Cause::Changed),
            }
            discover(ctx, key);
            request_sweep(ctx, key.bytes(), tracked(ctx, key.bytes()));
        }
        Repair::Strip => {
            if !header_repair::strip(ctx, key) {
                let what = format_args!("a store's result has been given a header, and keeps it");
                REPAIRS_SKIPPED.add_and_warn(1, key.bytes(), what);
            }
            // Under an `ADOPT` rule, the result is a set that has just arrived.
            on_arrived(ctx, key);
        }
    }
}
