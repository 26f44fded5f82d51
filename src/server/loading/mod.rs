//! Loading and unloading, and what is registered then.

// Unit tests have no server to allocate from.
#[cfg(not(test))]
mod allocator;
pub mod config;
mod info;
pub mod load;
mod unload;
