//! Other people's commands on the same keys.

pub mod headers;
mod programs;
mod records;
mod repairs;
