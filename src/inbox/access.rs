//! Opening an inbox, and who may use it.

use super::store::Name;
use crate::clock;
use crate::error::{Error, Result};
use crate::random::Random;
use crate::server::{Context, Str, User};
use crate::state;
use crate::waiting::lines::InboxId;

/// Ends any inbox that the connection has. Returns the new one's name.
pub fn open(ctx: &Context) -> Result<String> {
    check_is_plain_command(ctx)?;
    if !ctx.is_primary() {
        return Err(Error::InboxOnReplica);
    }
    ctx.report_disconnections();
    let mut random = Random::default();
    let name = Name::from(random.bits()) << 64 | Name::from(random.bits());
    let (owner, db) = (ctx.caller(), ctx.db());
    state::with(|state| {
        if let Some(old) = state.inboxes.of_connection(owner.client) {
            state.end_inbox(ctx, old);
        }
        state.inboxes.open(name, owner, db, clock::monotonic())
    })?;
    Ok(format!("{name:032x}"))
}

/// A script has no connection of its own, and `MULTI` can tie a cluster's node to one slot.
fn check_is_plain_command(ctx: &Context) -> Result<()> {
    if ctx.may_block() { Ok(()) } else { Err(Error::InboxInTransaction) }
}

fn find(ctx: &Context, name: &Str) -> Result<InboxId> {
    check_is_plain_command(ctx)?;
    let digits = str::from_utf8(name.bytes().trim_ascii()).ok();
    let name = digits.and_then(|digits| Name::from_str_radix(digits, 16).ok());
    name.and_then(|name| state::with(|state| state.inboxes.find(name))).ok_or(Error::NoInbox)
}

/// For adding watches and waits, which any connection of its user may do, in its database.
pub fn shared(ctx: &Context, name: &Str) -> Result<InboxId> {
    let (id, caller, db) = (find(ctx, name)?, ctx.caller(), ctx.db());
    let is_shared = state::with(|state| {
        state.inboxes.get(id).is_some_and(|inbox| inbox.owner.user == caller.user && inbox.db == db)
    });
    if is_shared { Ok(id) } else { Err(Error::NoInbox) }
}

/// For receiving, which only its own connection may do.
pub fn own(ctx: &Context, name: &Str) -> Result<InboxId> {
    let own = state::with(|state| state.inboxes.of_connection(ctx.client_id()));
    find(ctx, name).and_then(|id| if own == Some(id) { Ok(id) } else { Err(Error::NoInbox) })
}

/// The user whose permissions count for a delivery or a grant. If the inbox's connection has
/// another by now, the inbox ends.
pub fn user_of(ctx: &Context, id: InboxId) -> Result<User> {
    let owner = state::with(|state| Some(state.inboxes.get(id)?.owner.clone()));
    owner.and_then(|owner| ctx.user_of(&owner)).ok_or_else(|| {
        state::with(|state| state.end_inbox(ctx, id));
        Error::NoInbox
    })
}
