//! The callbacks that lower layers can ask for. They are kept here from the load on, so that those
//! layers need not name the ones above them.

use super::{Context, Global, Module};

#[derive(Clone, Copy)]
pub(super) struct Callbacks {
    pub on_timer: fn(&mut Context),
    pub after_command: fn(&mut Context),
}

static CALLBACKS: Global<Callbacks> =
    Global::new(Callbacks { on_timer: |_| {}, after_command: |_| {} });

pub(super) fn set_callbacks<M: Module>() {
    let callbacks = Callbacks { on_timer: M::on_timer, after_command: M::after_command };
    CALLBACKS.with(|kept| *kept = callbacks);
}

pub(super) fn callbacks() -> Callbacks {
    CALLBACKS.with(|callbacks| *callbacks)
}
