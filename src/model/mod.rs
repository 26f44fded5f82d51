//! Pure logic. Nothing here calls the server or reads a clock: `now` is a parameter.

mod chunked;
pub mod conditions;
pub mod error;
pub mod glob;
pub mod header;
mod key_queue;
pub mod layout;
mod name_table;
pub mod number;
pub mod pacing;
pub mod random;
pub mod rules;
pub mod schedule;
pub mod slot;
pub mod stream_name;
pub mod time;
pub mod words;

/// A database's number, as `SELECT` takes it.
pub type Db = i32;

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..Default::default()
    }
}
