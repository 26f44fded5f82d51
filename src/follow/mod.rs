//! Following what native commands and the server do to sets.
//!
//! | File | Job |
//! |---|---|
//! | `key_events.rs` | keeps the schedule current as native commands change keys |
//! | `repair.rs` | undoes what those commands do to headers |
//! | `discover.rs` | finds out what a key holds, after an arrival or in a scan |
//! | `server_events.rs` | takes in changes of role and rules, flushes and slot migrations |
//! | `primary_rules.rs` | gives replicas their primary's rules |
//! | `maxmemory.rs` | warns of a policy that deletes sets |
//! | `slots.rs` | notices that this node has stopped serving a slot |

pub mod discover;
mod key_events;
pub mod maxmemory;
pub mod primary_rules;
pub mod repair;
pub mod server_events;
pub mod slots;

pub use key_events::on_key_event;
