//! Tests against real servers: one folder for each topic. `harness/` starts the servers.

mod events;
mod inbox;
mod layers;
mod limits;
mod manual;
mod native;
mod operations;
mod random;
mod scale;
mod sets;
#[path = "soak/src/memory.rs"]
mod soak_memory;
mod waiting;
