//! The server's databases.

/// A database's number, as `SELECT` takes it.
pub type Db = i32;
