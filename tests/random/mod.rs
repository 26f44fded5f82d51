//! Seeded random commands against models. They are too slow for valgrind, which leaves this folder out.

mod differential;
mod fuzz;
mod inbox;
pub mod model;
