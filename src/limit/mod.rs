//! Exact sliding-window limits. The set is the log of the calls.
//!
//! | File | Job |
//! |---|---|
//! | `check.rs` | judges a request on all its keys, and has it recorded in all or none |
//! | `usage.rs` | what a limit's window holds, and when it has room |
//! | `counted.rs`, `weighted.rs` | the two kinds of log: reading, recording and settling |
//! | `redate.rs` | mends a log after the clock has stepped back |

mod check;
mod counted;
pub mod redate;
mod usage;
mod weighted;

pub use check::{Mode, Request, Verdict, check, settle};
pub use usage::sum;
