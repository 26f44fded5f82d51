//! What the sets under one glob add up to, and what to do about them. No server calls.

pub mod known;
mod leak;
mod tally;
mod verdict;

pub use leak::{Leak, Leaks};
pub use tally::{Ages, Amount, Tally};
pub use verdict::{Judgement, Verdict, judge};
