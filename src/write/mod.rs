//! Changing a set. A [`SetWriter`] looks at it, has `plan` decide, and gives the result to `apply`.
//! Only `afresh` and `header_repair` write besides.

mod afresh;
mod apply;
mod expire;
pub mod header_repair;
mod members;
mod sorted_set;
mod writer;

pub use apply::WhenBlocked;
pub use writer::SetWriter;
