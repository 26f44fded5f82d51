//! What is stored, and what it means. No server calls, and no clock: `now` is a parameter.
//! `docs/formats.md` defines the formats.

pub mod call;
pub mod header;
pub mod layout;
pub mod record;
pub mod settlement;
pub mod stream_id;
pub mod time;
