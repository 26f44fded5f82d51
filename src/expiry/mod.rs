//! Active expiry: removing the members that nobody touches, as the server does for keys.
//!
//! | File | Job |
//! |---|---|
//! | `slice.rs` | one run of the timer |
//! | `visit.rs` | one key's share of a slice |
//! | `sweep.rs` | removes the records that native commands orphan |

mod slice;
pub mod sweep;
mod visit;

pub use slice::run as run_slice;
