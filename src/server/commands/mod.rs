//! Commands, from their declaration to their reply.

mod acl;
pub mod blocking;
pub mod declare;
pub mod dispatch;
pub mod register;
pub mod reply;
