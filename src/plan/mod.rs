//! Deciding what a write does. Each function looks at a set, and adds what follows to a [`Change`].
//! Nothing here can write, so an error at any point leaves the set as it was.

pub mod add;
mod change;
mod clashes;
mod decide;
pub mod expire;
mod records;
pub mod remove;
pub mod sweep;

pub use add::{AddOutcome, AddRequest};
pub use change::{BatchSize, Change, Departure, Range, Reason, Write};
pub use clashes::Plan;
pub use decide::Conditions;
