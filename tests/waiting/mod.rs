//! Leases, and waiting for leases and budgets.

mod budget_queue;
mod cluster;
mod endings;
mod grants;
mod lease_queue;
mod leases;
pub mod waiter;
