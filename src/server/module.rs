//! What the rest of the crate gives this layer.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;

use super::{ClientId, Command, Context, Event, KeyEvent, Replies, Str, Ticket, Timer};
use crate::error::Result;
use crate::format::time::Millis;

pub trait Module: Sized {
    const NAME: &'static CStr;
    const VERSION: c_int;
    const COMMANDS: &'static [Command];

    /// False if the server refuses one.
    fn register_configs(loader: &Loader<Self>) -> bool;
    fn on_loaded(ctx: &Context);
    /// The server's cron, which comes round again within `period`.
    fn on_heartbeat(ctx: &mut Context, period: Millis);
    fn on_timer(ctx: &mut Context, timer: Timer);
    /// Runs when [`Context::call_back_after_command`] has asked for it, and may write.
    fn after_command(ctx: &mut Context);
    fn on_event(ctx: &Context, event: Event);
    /// Data has been loaded, and events have not told what it holds. [`Event::RoleChanged`] follows.
    fn on_unseen_load(ctx: &mut Context);
    /// What the primary's module has given to [`Context::tell_replicas`].
    fn on_primary_message(ctx: &Context, message: &[u8]);
    /// Must not replicate: its write would come before the command that raised the event.
    fn on_key_event(ctx: &mut Context, event: KeyEvent<'_>, key: &Str);
    /// Replies to a blocked client that the module or `CLIENT UNBLOCK` has unblocked. `None` if
    /// it has had one.
    fn on_unblocked(ctx: &mut Context, out: &mut Replies, ticket: Ticket) -> Option<Result<()>>;
    /// A blocked client has disconnected, or the server has ended its wait with an error.
    fn on_blocked_client_gone(ctx: &Context, ticket: Ticket);
    /// From [`Context::report_disconnections`] on. It must not write.
    fn on_disconnected(ctx: &Context, client: ClientId);
    /// Whether a key of this name is watched, in any database.
    fn is_watched(name: &[u8]) -> bool;
    fn info(now: Millis) -> Vec<(&'static CStr, u64)>;
    /// Frees what the load has allocated. No other callback has run.
    fn on_load_failed();
}

/// The context of `OnLoad`, the only place where configs can be registered.
pub struct Loader<M> {
    pub(super) ctx: Context,
    pub(super) module: PhantomData<M>,
}

impl<M> Loader<M> {
    pub fn in_cluster(&self) -> bool {
        self.ctx.in_cluster()
    }
}
