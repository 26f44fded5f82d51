//! All that talks to a server.

mod deployment;
mod endpoint;
mod info;
mod node;
mod pace;
mod probe;

pub use deployment::{Deployment, Source};
pub use endpoint::Endpoint;
pub use node::{Node, PAGE};
pub use probe::{Contents, SortedSet, measure};
