//! Reading and writing keys, by handle and by native command.

pub mod call;
pub mod key;
pub mod native;
pub mod own_writes;
pub mod scan;
pub mod walk;
pub mod writable;
