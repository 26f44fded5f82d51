//! `WAIT`: serving calls that were refused, in the order of their arrival.
//!
//! A waiter is a parsed request and a recipient, which is a blocked client or an inbox. It is served
//! from the waiters' timer, or first thing in a later command that could otherwise overtake it. That
//! never happens in the server's own reply callback, where Redis 7.0 would split the transaction.
//!
//! | File | Job |
//! |---|---|
//! | `lines/` | who waits for what, and whose turn it is. No server calls. |
//! | `arrive.rs` | a new call: it is answered now, or starts to wait |
//! | `serve.rs` | runs turns for as long as a slice, in a command or from the timer |
//! | `turn.rs` | tries one waiter, with the checks that the server does not make again |
//! | `ending.rs` | ends a wait, and delivers its outcome |
//! | `timer.rs` | when the timer fires, for inboxes too |

mod arrive;
mod ending;
pub mod lines;
mod serve;
#[cfg(test)]
mod simulation;
mod timer;
mod turn;

pub use arrive::{Wait, acquire, check_limits, mallow};
pub use ending::{leave, on_unblocked, withdraw};
pub use serve::{hand_over, on_timer};
pub use timer::unblock_clients;
