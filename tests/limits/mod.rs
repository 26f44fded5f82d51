//! Limits and budgets, without waiting.

mod allow;
mod budgets;
mod call_ids;
mod call_records;
mod weights;
