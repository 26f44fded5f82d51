//! Rules, and the feeds, streams and links that they set up.

mod announce;
mod feed;
mod feed_cluster;
pub mod feed_readers;
mod feed_resets;
mod feedcheck;
mod links;
mod primary_rules;
mod rules;
