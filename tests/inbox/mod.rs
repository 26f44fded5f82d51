//! The inbox: watches and waits over one connection.

mod access;
mod cluster;
mod endings;
mod limits;
mod model;
mod native;
mod reader;
mod waits;
mod watches;
