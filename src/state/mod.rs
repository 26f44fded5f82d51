//! All that outlives a callback, apart from the configs and counters. None of it is needed for an
//! exact answer: it says what work is due, and who is waiting.

mod feeds;
mod home;
mod primary_rules;
mod scan;
mod work;

pub use home::{
    Role, State, has_repairs, has_waiters, has_watches, is_watched, may_write, try_with, with,
};
pub use primary_rules::Received;
pub use scan::Step;
pub use work::{Repair, Sweep};
