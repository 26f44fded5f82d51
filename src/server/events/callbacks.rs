//! The callbacks that lower layers can ask for. They are kept here from the load on, so that those
//! layers need not name the ones above them.

use super::kinds::Timer;
use crate::error::Result;
use crate::server::{ClientId, Context, Global, Replies};

#[derive(Clone, Copy)]
pub(in crate::server) struct Callbacks {
    pub on_timer: fn(&mut Context, Timer),
    pub after_command: fn(&mut Context),
    pub before_sleep: fn(),
    pub on_unblocked: fn(&mut Context, &mut Replies, u64) -> Option<Result<()>>,
    pub on_blocked_client_gone: fn(&Context, u64),
    pub is_watched: fn(&[u8]) -> bool,
    pub on_disconnected: fn(&Context, ClientId),
}

static CALLBACKS: Global<Option<Callbacks>> = Global::new(None);

pub(in crate::server) fn set_callbacks(callbacks: Callbacks) {
    CALLBACKS.with(|kept| *kept = Some(callbacks));
}

pub(in crate::server) fn callbacks() -> Callbacks {
    CALLBACKS.with(|callbacks| *callbacks).expect("they are set at the load")
}
