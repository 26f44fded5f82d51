//! Taking messages out of an inbox, or blocking its connection until there is one.
//!
//! Messages leave the inbox only in the callback that sends them. So they arrive in order, or the
//! connection breaks and the inbox ends with it.

use super::access::{own, user_of};
use super::store::{Change, Message};
use crate::clock::{self, MICROS_PER_MILLI};
use crate::error::{Error, Result};
use crate::follow::discover;
use crate::format::time::Millis;
use crate::server::{
    Command, Context, Key, Mode, OwnedStr, Replies, Reply, Str, Ticket, User, guarded, next_ticket,
};
use crate::set::{SetView, Shape};
use crate::tables::KeyId;
use crate::waiting::lines::InboxId;
use crate::{config, state};

/// The longest that a reader blocks, so that an inbox lapses if its connection has silently died.
const MAX_WAIT: Millis = 30_000;
/// A reply ends with the message that reaches either of these.
const MAX_MESSAGES: usize = 1024;
const MAX_BYTES: usize = 1024 * 1024;
/// What each entry of a snapshot counts beside its name, for the work of reading it.
const BYTES_PER_ENTRY: usize = 256;

/// What a delivery needs from the commands.
pub struct Delivery {
    /// Each message about a key needs the permission for this.
    pub watch: &'static Command,
    /// Sends a set's live members and their values, as one flat list.
    pub send_members: fn(&mut Replies, &mut SetView<'_, '_>) -> Result<()>,
}

/// A message that has left the inbox.
enum Taken {
    Whole(Reply),
    /// Of the members that were live at this time. A set can be large, so it is read as it is sent.
    Snapshot(KeyId, OwnedStr, Millis),
}

/// With a `wait`, which is `None` for as long as possible, it blocks rather than send nothing.
pub fn receive(
    ctx: &mut Context,
    out: &mut Replies,
    delivery: &Delivery,
    name: &Str,
    wait: Option<Option<Millis>>,
) -> Result<()> {
    let (id, now) = (own(ctx, name)?, clock::monotonic());
    let reader = in_its_database(ctx, id, |ctx| {
        let (messages, ticket) = (take(ctx, id, delivery)?, next_ticket());
        if let Some(wait) = wait.filter(|_| messages.is_empty())
            && out.block(ctx, ticket)
        {
            let wait = wait.map_or(MAX_WAIT, |wait| wait.min(MAX_WAIT));
            return Ok(Some((ticket, now + wait * MICROS_PER_MILLI)));
        }
        send(ctx, out, messages, delivery).map(|()| None)
    })?;
    state::with(|state| {
        state.inboxes.renew(id, now, reader);
        state.set_waiters_timer(ctx);
    });
    Ok(())
}

/// Replies to a blocked reader. `None` if the ticket is no reader's.
pub fn on_unblocked(
    ctx: &mut Context,
    out: &mut Replies,
    delivery: &Delivery,
    ticket: Ticket,
) -> Option<Result<()>> {
    let id = state::with(|state| state.inboxes.remove_reader(ticket))?;
    Some(in_its_database(ctx, id, |ctx| {
        let messages = take(ctx, id, delivery)?;
        state::with(|state| state.set_waiters_timer(ctx));
        send(ctx, out, messages, delivery)
    }))
}

pub fn on_reader_gone(ticket: Ticket) {
    state::with(|state| state.inboxes.remove_reader(ticket));
}

/// The connection may have selected another since. Any failure may have lost messages, so it ends the inbox.
fn in_its_database<T>(
    ctx: &mut Context,
    id: InboxId,
    body: impl FnOnce(&mut Context) -> Result<T>,
) -> Result<T> {
    let db = state::with(|state| Some(state.inboxes.get(id)?.db)).ok_or(Error::NoInbox)?;
    let selected = ctx.db();
    ctx.select(db);
    let outcome = guarded(|| body(ctx)).unwrap_or(Err(Error::Internal));
    ctx.select(selected);
    outcome.inspect_err(|_| state::with(|state| state.end_inbox(ctx, id)))
}

/// A reply's length goes first, so all its messages are chosen before any is sent.
fn take(ctx: &mut Context, id: InboxId, delivery: &Delivery) -> Result<Vec<Taken>> {
    let user = user_of(ctx, id)?;
    let mut batch = Batch { id, user, delivery, messages: Vec::new(), bytes: 0, permitted: None };
    while batch.messages.len() < MAX_MESSAGES
        && batch.bytes < MAX_BYTES
        && let Some(message) = state::with(|state| state.inboxes.pop(id))
    {
        match message {
            Message::Outcome(outcome, bytes) => batch.add(Taken::Whole(*outcome), bytes),
            Message::Changes(unread) => {
                unread.news().for_each(|change| batch.add_about(ctx, unread.key, Some(change)));
            }
            Message::Snapshot(key, Some(paid))
                if state::with(|state| state.inboxes.has_underpaid(key, paid)) =>
            {
                state::with(|state| state.inboxes.make_stale(key, id));
            }
            Message::Snapshot(key, _) => batch.add_about(ctx, key, None),
        }
    }
    Ok(batch.messages)
}

struct Batch<'d> {
    id: InboxId,
    user: User,
    delivery: &'d Delivery,
    messages: Vec<Taken>,
    bytes: usize,
    /// The last key that passed the check. Changes come in runs.
    permitted: Option<KeyId>,
}

impl Batch<'_> {
    fn add(&mut self, message: Taken, bytes: usize) {
        self.messages.push(message);
        self.bytes += bytes;
    }

    /// Adds a change or else a snapshot. If that cannot be, the watch ends.
    fn add_about(&mut self, ctx: &mut Context, key: KeyId, change: Option<&Change>) {
        let name = state::with(|state| state.inboxes.key_name(key).map(OwnedStr::new));
        let Some(name) = name else { return };
        self.bytes += name.bytes().len();
        let added = self.check_permission(key, &name).and_then(|()| match change {
            Some(change) => {
                self.add(Taken::Whole(change_message(&name, change)), change.bytes());
                Ok(())
            }
            None => self.add_snapshot(ctx, key, &name),
        });
        if let Err(error) = added {
            state::with(|state| state.inboxes.unwatch(self.id, key));
            let ended = [Reply::text("ended"), Reply::Bulk(name), Reply::error_as_text(error)];
            self.add(Taken::Whole(Reply::Array(ended.into())), 0);
        }
    }

    fn check_permission(&mut self, key: KeyId, name: &Str) -> Result<()> {
        if self.permitted != Some(key) {
            self.user.check(self.delivery.watch, &[name])?;
            self.permitted = Some(key);
        }
        Ok(())
    }

    fn add_snapshot(&mut self, ctx: &mut Context, id: KeyId, name: &Str) -> Result<()> {
        // A key that has left the node would look like an empty set.
        if config::in_cluster() && !ctx.serves(&[name]) {
            return Err(Error::KeyNotServed);
        }
        // So would a set that is owed its header look like no set.
        if discover::pending_repair(ctx, name.bytes()).is_some() {
            state::with(|state| state.inboxes.make_stale(id, self.id));
            return Ok(());
        }
        let (now, mut key) = (ctx.now(), Key::new(ctx, name, Mode::Background));
        Shape::of(&mut key)?;
        let expires_at = key.expires_at();
        state::with(|state| state.inboxes.snapshot_taken(id, self.id, now, expires_at));
        let mut entries = key.walk(f64::NEG_INFINITY..=f64::INFINITY);
        while self.bytes < MAX_BYTES
            && let Some(entry) = entries.next()
        {
            self.bytes += BYTES_PER_ENTRY + entry.member.bytes().len();
        }
        self.add(Taken::Snapshot(id, name.hold(), now), 0);
        Ok(())
    }
}

fn change_message(key: &Str, change: &Change) -> Reply {
    Reply::Array(vec![
        Reply::text(change.event),
        Reply::Bulk(key.hold()),
        Reply::bytes(&change.member),
        change.value.as_ref().map_or(Reply::Nil, Reply::bytes),
        Reply::Integer(change.at),
    ])
}

fn send(
    ctx: &mut Context,
    out: &mut Replies,
    messages: Vec<Taken>,
    delivery: &Delivery,
) -> Result<()> {
    out.array(messages.len());
    for message in messages {
        let (id, name, now) = match message {
            Taken::Whole(reply) => {
                out.send(reply);
                continue;
            }
            Taken::Snapshot(id, name, now) => (id, name, now),
        };
        let started = clock::monotonic();
        out.array(3);
        out.send(Reply::text("snapshot"));
        out.bulk(&name);
        match SetView::open(&mut Key::new(ctx, &name, Mode::Background), now)? {
            Some(mut set) => (delivery.send_members)(out, &mut set)?,
            None => out.array(0),
        }
        state::with(|state| state.inboxes.set_snapshot_cost(id, clock::monotonic() - started));
    }
    Ok(())
}
