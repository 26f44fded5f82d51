//! What is stored, and what it means: times, scores, the header, records and weighted calls. No server calls, and no
//! clock: `now` is a parameter. `docs/design.md` defines the formats.

pub mod call;
pub mod header;
pub mod layout;
pub mod record;
pub mod time;
