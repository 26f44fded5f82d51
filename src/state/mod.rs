//! All that outlives a callback, apart from the configs and counters. None of it is needed for an
//! exact answer: it says what work is due, and who is waiting.

mod feeds;
mod home;
mod key_map;
mod primary_rules;
mod scan;
mod timers;
mod waiters;
mod work;

pub use home::{Role, State, has_repairs, has_waiters, may_write, try_with, with};
pub use primary_rules::Received;
pub use scan::Step;
pub use timers::Growth;
pub use waiters::{Outlook, Place, Retry, Twin, Waiter, Want};
pub use work::{Repair, Sweep};
