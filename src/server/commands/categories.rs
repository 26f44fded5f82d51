//! ACL categories on Redis 7.0, which gives module commands none. There `+@all` allows them all,
//! and a later `-@write` takes none of them back.
//!
//! So a user who has `+@all` may run a command only if it may run a native one of the same
//! categories. Any other user was given the command by name.

use std::ffi::CStr;

use super::acl::User;
use super::declare::{Access, Command, Keys};
use super::from_primary::INTERNAL_COMMAND;
use crate::error::{Error, Result};
use crate::server::version::is_7_2_or_later;
use crate::server::{Context, OwnedStr, Str};

/// A command's name, and what follows its key.
type Probe = (&'static CStr, &'static [&'static str]);

/// There are two, so that a rule against one command is not taken for one against its category.
fn natives_like(access: Access) -> [Probe; 2] {
    match access {
        Access::Inspect | Access::ListKeys => [(c"ZCARD", &[]), (c"ZCOUNT", &["0", "0"])],
        Access::Read => [(c"ZSCORE", &["m"]), (c"ZRANGE", &["0", "0"])],
        Access::Remove | Access::RemoveAndRead => [(c"ZREM", &["m"]), (c"ZPOPMIN", &[])],
        Access::Add | Access::AddAndRead | Access::Wait => {
            [(c"ZADD", &["0", "m"]), (c"ZINCRBY", &["0", "m"])]
        }
    }
}

impl Context {
    pub fn check_categories(&mut self, command: &Command, args: &[&Str]) -> Result<()> {
        if is_7_2_or_later() {
            return Ok(());
        }
        let Some(user) = self.user_name().ok().flatten().and_then(|name| User::named(&name)) else {
            return Ok(());
        };
        let natives = natives_like(command.access);
        let may_run = |(name, rest): Probe, key: &Str| {
            let rest = rest.iter().map(OwnedStr::new);
            user.may_run(name, [key.hold()].into_iter().chain(rest))
        };
        // `SNAPSHOT` only reads its set.
        let mut keys =
            command.keys.find(args).iter().skip((command.keys == Keys::FirstAndFeed).into());
        let is_allowed = keys.all(|key| natives.iter().any(|native| may_run(*native, key)));
        // Only `+@all` allows the internal command.
        if is_allowed || !user.may_run(INTERNAL_COMMAND, []) {
            return Ok(());
        }
        Err(Error::NoCategory(natives[0].0))
    }
}
