//! Inboxes: one connection's queue of messages, about any number of watches and waits.
//!
//! An inbox lives in one node's memory and writes nothing. `write/apply.rs` adds each change of a
//! watched set to it. Anything that cannot be told member by member makes the watch *stale*: it gets
//! no more changes, and is owed a snapshot, which is read from the set when it is received.
//!
//! | File | Job |
//! |---|---|
//! | `store/` | the inboxes, their watches and their limits. No server calls. |
//! | `access.rs` | opening an inbox, and who may use it |
//! | `watch.rs` | starting a watch |
//! | `receive.rs` | taking messages out, or blocking until there is one |
//! | `upkeep.rs` | the work of the timer and the heartbeat |

mod access;
mod receive;
pub mod store;
mod upkeep;
mod watch;

pub use access::{open, shared, user_of};
pub use receive::{Delivery, on_reader_gone, on_unblocked, receive};
pub use upkeep::{on_disconnected, on_heartbeat, on_timer};
pub use watch::{unwatch, watch};
