//! Containers for keys, which never stop the server to grow.

mod chunked;
mod key_map;
mod key_table;
mod name_table;

pub use chunked::Chunked;
pub use key_map::KeyMap;
pub use key_table::{KeyId, KeyTable, next_id};
pub use name_table::{Id as NameId, NameTable};
