//! The timer that serves both waiters and inboxes, and what sets it.

use super::lines::InboxId;
use crate::clock::Now;
use crate::db::Db;
use crate::format::time::Millis;
use crate::server::{Context, Timer};
use crate::state::{State, may_write, with};

/// How often waiters look whether the server may write again.
const PAUSE_POLL: Millis = 10;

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
    /// For after any change to the waiters or the inboxes.
    pub fn set_waiters_timer(&mut self, ctx: &Context) {
        let now = ctx.live_time();
        if self.waiters_timer_due == Some(now) {
            return;
        }
        if let Some(delay) = self.delay_to_waiters_work(ctx, Now::at(now))
            && self.is_before_next_heartbeat(delay)
            && self.waiters_timer_due.is_none_or(|due| now + delay < due)
        {
            self.waiters_timer_due = Some(now + delay);
            ctx.start_timer(Timer::Waiters, delay);
        }
    }

    fn delay_to_waiters_work(&self, ctx: &Context, now: Now) -> Option<Millis> {
        // No event says that a pause has ended.
        let or_later = |delay: Millis| if may_write(ctx) { delay } else { delay.max(PAUSE_POLL) };
        let delays = [
            (!self.to_unblock.is_empty()).then_some(0),
            self.waiters.delay_to_next_step(now.wall).map(or_later),
            self.waiters.delay_to_next_timeout(now),
            self.inboxes.delay_to_next_work(now),
            self.inboxes.delay_to_next_snapshot(now).filter(|_| self.repairs.is_empty()),
        ];
        delays.into_iter().flatten().min()
    }

    pub fn stop_waiters_timer(&mut self, ctx: &Context) {
        if self.waiters_timer_due.take().is_some() {
            ctx.stop_timer(Timer::Waiters);
        }
    }

    /// For a change that cannot be told member by member: has the key's waiters tried again, and its
    /// watchers sent a new snapshot.
    pub fn key_changed(&mut self, ctx: &Context, db: Db, name: &[u8]) {
        self.key_changed_or_expires(ctx, db, name, None);
    }

    /// With `expires_at`, all that has changed is the key's own TTL.
    pub fn key_changed_or_expires(
        &mut self,
        ctx: &Context,
        db: Db,
        name: &[u8],
        expires_at: Option<Millis>,
    ) {
        let (waited_on, watched) =
            (self.waiters.find_key(db, name), self.inboxes.find_key(db, name));
        match (waited_on, expires_at) {
            (Some(key), Some(time)) => self.waiters.key_expires(key, time),
            (Some(key), None) => self.waiters.key_changed(key),
            (None, _) => {}
        }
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
