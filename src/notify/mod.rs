//! Telling others of a set's changes: its watchers, and its rule's `STREAM`, `PUBLISH`, `LINK` and `FEED`.

pub mod feed;
mod feed_entry;
pub mod link;
pub mod position;
pub mod publish;
pub mod reset;
pub mod stream;
pub mod target;
pub mod watch;

pub use feed_entry::FeedEntry;
