//! What the server tells the module, and the callbacks that the module can ask for.

pub mod after_command;
pub mod arrivals;
pub mod callbacks;
mod disconnections;
pub mod filter;
pub mod key_events;
pub mod kinds;
mod listen;
pub mod server_events;
mod timer;
