//! Commands, from their declaration to their reply.

pub mod acl;
pub mod blocking;
mod categories;
pub mod declare;
pub mod dispatch;
pub mod from_primary;
pub mod register;
pub mod reply;
