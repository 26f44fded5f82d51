//! Tests against real servers: one file for each concern. `harness/` starts the servers.

mod add;
mod algebra;
mod allow;
mod announce;
mod bad_input;
mod clock;
mod cluster;
mod crashes;
mod eviction;
mod failover;
mod field_reports;
mod format;
mod fuzz;
mod lifecycle;
mod listing;
mod manual;
mod maxmemory;
mod metadata;
mod model;
mod programs;
mod replication;
mod rules;
mod transactions;
mod windows;
