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

use super::key_events::{discover, on_arrived};
use crate::format::header::Header;
use crate::pending::Pending;
use crate::server::{Context, Str};
use crate::set;
use crate::stats::HEADERS_REPAIRED;
use crate::tracker::may_write;

#[derive(Clone, Copy, PartialEq)]
pub enum Repair {
    RestoreHeader(Header),
    StripHeader,
    /// Nothing to undo, but a set may have come to the key with no event.
    Inspect,
}

pub static PENDING: Pending<Repair> = Pending::new();

pub fn request(ctx: &Context, key: &[u8], repair: Repair) {
    PENDING.insert(ctx.db(), key, repair);
    ctx.call_back_after_command();
}

/// For a command, which may only touch keys that it names: others can be in another slot.
pub fn run_for(ctx: &mut Context, args: &[&Str]) {
    if PENDING.any() && may_write(ctx) {
        for key in args {
            if let Some(repair) = PENDING.remove(ctx.db(), key.bytes()) {
                run(ctx, key, repair);
            }
        }
    }
}

pub fn run_all(ctx: &mut Context) {
    PENDING.drain(ctx, run);
}

fn run(ctx: &mut Context, key: &Str, repair: Repair) {
    match repair {
        Repair::RestoreHeader(header) => {
            HEADERS_REPAIRED.add(set::restore_header(ctx, key, header).into());
            discover(ctx, key);
        }
        Repair::Inspect => on_arrived(ctx, key),
        // Under an `ADOPT` rule, the result is a set that has just arrived.
        Repair::StripHeader => {
            set::strip_header(ctx, key);
            on_arrived(ctx, key);
        }
    }
}
