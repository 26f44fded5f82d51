//! What is stored, and what it means: times, scores and the header. No server calls, and no
//! clock: `now` is a parameter. `docs/design.md` defines the formats.

pub mod header;
pub mod layout;
pub mod time;
