//! From key names to the globs that group them.

mod glob;
mod learner;
mod shape;

pub use glob::Glob;
pub use learner::Learner;
