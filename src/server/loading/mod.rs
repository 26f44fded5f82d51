//! Loading, and what is registered then.

// Unit tests have no server to allocate from.
#[cfg(not(test))]
mod allocator;
pub mod config;
pub mod info;
pub mod load;
pub mod unload;
