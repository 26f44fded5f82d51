//! What concerns the waiters and the inboxes together.

use super::home::{State, with};
use crate::db::Db;
use crate::server::Context;
use crate::waiting::lines::InboxId;

/// For the end of a timer: lets go the clients that have something to be told.
pub fn unblock_clients(ctx: &Context) {
    let tickets = with(|state| {
        let mut tickets = std::mem::take(&mut state.to_unblock);
        tickets.append(&mut state.inboxes.take_readers_to_unblock());
        tickets
    });
    tickets.into_iter().for_each(|ticket| ctx.unblock(ticket));
    with(|state| state.set_waiters_timer(ctx));
}

impl State {
    /// For a change that cannot be told member by member: has the key's waiters tried again, and its
    /// watchers sent a new snapshot.
    pub fn key_changed(&mut self, ctx: &Context, db: Db, name: &[u8]) {
        let (waited_on, watched) =
            (self.waiters.find_key(db, name), self.inboxes.find_key(db, name));
        waited_on.into_iter().for_each(|key| self.waiters.key_changed(key));
        watched.into_iter().for_each(|key| self.inboxes.key_changed(key));
        if waited_on.or(watched).is_some() {
            self.set_waiters_timer(ctx);
        }
    }

    /// Ends an inbox, and its watches and waits. For a large one, the timer does the rest.
    pub fn end_inbox(&mut self, ctx: &Context, id: InboxId) {
        self.inboxes.end(id);
        self.free_some_of_ended_inbox();
        self.set_waiters_timer(ctx);
    }

    /// False if there was nothing to free.
    pub fn free_some_of_ended_inbox(&mut self) -> bool {
        let waits = self.inboxes.free_some();
        waits
            .inspect(|waits| waits.iter().for_each(|wait| _ = self.waiters.remove(*wait)))
            .is_some()
    }
}
