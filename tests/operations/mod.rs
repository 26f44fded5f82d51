//! The module as operators run it.

mod cluster;
mod crashes;
mod failover;
mod finding_sets;
mod io_threads;
mod lifecycle;
mod maxmemory;
pub mod metadata;
mod operators;
mod recovery;
mod releases;
mod replication;
mod upgrade;
