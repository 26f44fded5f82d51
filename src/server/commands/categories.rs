//! ACL categories on Redis 7.0, which gives module commands none. There `+@all` allows them all,
//! and a later `-@write` takes none of them back.
//!
//! So a user who has `+@all` may run a command only if it may run a native one of the same
//! categories. Any other user was given the command by name.

use std::ffi::CStr;

use super::declare::{Access, Command, Keys};
use super::from_primary::INTERNAL_COMMAND;
use crate::error::{Error, Result};
use crate::server::{OwnedStr, Str};

/// A command's name, and what follows its key.
type Probe = (&'static CStr, &'static [&'static str]);

/// There are two, so that a rule against one command is not taken for one against its category.
fn natives_like(access: Access) -> [Probe; 2] {
    match access {
        Access::Inspect | Access::ListKeys => [(c"ZCARD", &[]), (c"ZCOUNT", &["0", "0"])],
        Access::Read | Access::WaitToRead => [(c"ZSCORE", &["m"]), (c"ZRANGE", &["0", "0"])],
        Access::Remove | Access::RemoveAndRead => [(c"ZREM", &["m"]), (c"ZPOPMIN", &[])],
        Access::Add | Access::Adjust | Access::AddAndRead | Access::Wait => {
            [(c"ZADD", &["0", "m"]), (c"ZINCRBY", &["0", "m"])]
        }
    }
}

/// `may_run` says whether the user may run a command with these arguments.
pub(super) fn check(
    command: &Command,
    keys: &[&Str],
    may_run: impl Fn(&CStr, Vec<OwnedStr>) -> bool,
) -> Result<()> {
    let natives = natives_like(command.access);
    let allows = |(name, rest): Probe, key: &Str| {
        may_run(name, [key.hold()].into_iter().chain(rest.iter().map(OwnedStr::new)).collect())
    };
    // `SNAPSHOT` only reads its set.
    let mut keys = keys.iter().skip((command.keys == Keys::FirstAndFeed).into());
    let is_allowed = keys.all(|key| natives.iter().any(|native| allows(*native, key)));
    // Only `+@all` allows the internal command.
    if is_allowed || !may_run(INTERNAL_COMMAND, Vec::new()) {
        return Ok(());
    }
    Err(Error::NoCategory(natives[0].0))
}
