//! Active expiry: removing the members that nobody touches, as the server does for keys.
//!
//! | File | Job |
//! |---|---|
//! | `schedule/` | when each key is to be visited. No server calls. |
//! | `tracking.rs` | puts a set into the schedule |
//! | `timer.rs` | sets the timer for the first visit |
//! | `slice.rs` | one run of the timer |
//! | `visit.rs` | one key's share of a slice |
//! | `sweep.rs` | removes the records that native commands orphan |

pub mod schedule;
mod slice;
pub mod sweep;
pub mod timer;
pub mod tracking;
mod visit;

pub use slice::run as run_slice;
