//! Sets: their commands, and what they store.

mod add;
mod algebra;
mod bad_input;
mod clock;
mod field_reports;
mod format;
mod holders;
mod listing;
pub mod records;
mod transactions;
mod values;
mod windows;
