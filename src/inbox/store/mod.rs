//! The inboxes, their watches and their limits. No server calls.
//!
//! ```text
//!            WATCH                 RECEIVE
//! (no watch) -----> Queued snapshot ------> Current: changes are queued
//!                     ^                        | a native write, a flush, a full inbox...
//!                     `---- its turn ---- Paced <'
//! ```
//!
//! | File | Job |
//! |---|---|
//! | `inboxes.rs` | opening and ending inboxes, their readers and their waits |
//! | `watches.rs` | who watches which key |
//! | `telling.rs` | what each watch is told |
//! | `queue.rs` | one inbox's messages |
//! | `pacing.rs` | when a snapshot that nobody asked for may be queued |
//! | `memory.rs` | the limits in bytes |

mod inboxes;
mod memory;
mod pacing;
mod queue;
mod telling;
mod watches;

pub use inboxes::{Inboxes, Name};
pub use queue::{Change, Message};
pub use watches::Scope;
