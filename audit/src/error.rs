//! Why an audit stopped, as one line.

use std::fmt;

use crate::printable;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug)]
pub struct Error(String);

impl Error {
    /// The message may quote the server, which may quote a key.
    pub fn new(message: impl AsRef<str>) -> Self {
        Self(printable::line(message.as_ref()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}
