//! The inbox: watches and waits over one connection.

mod access;
mod cluster;
mod endings;
mod native;
pub mod reader;
mod waits;
mod watches;
