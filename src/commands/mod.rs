//! The commands. Each parses all its arguments, then applies them, then returns its reply.
//!
//! A new command is a function in one of these files and a row in [`TABLE`].

mod add;
mod algebra;
mod allow;
mod info;
mod list;
mod lookup;
mod remove;
mod table;

pub use table::TABLE;

use crate::eviction;
use crate::model::error::Result;
use crate::server::{Context, Mode, Str};
use crate::set::ExpiringSet;

/// `None` for a missing key.
fn read<'c>(ctx: &'c mut Context, key: &'c Str) -> Result<Option<ExpiringSet<'c>>> {
    let now = ctx.now();
    ExpiringSet::open(ctx, key, Mode::Read, now)
}

/// Applies `change`, and lets eviction know.
fn write<T>(
    mut set: ExpiringSet<'_>,
    change: impl FnOnce(&mut ExpiringSet<'_>) -> Result<T>,
) -> Result<T> {
    let outcome = change(&mut set);
    eviction::after_write(&mut set);
    outcome
}
