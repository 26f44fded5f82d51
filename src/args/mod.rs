//! Parsing the arguments of a command or the words of a rule. No server calls.

pub mod number;

use std::ops::RangeInclusive;

use crate::error::{Error, Quoted, Result};

pub struct Words<'a, W: ?Sized> {
    rest: &'a [&'a W],
}

pub fn is_keyword(word: &[u8], keyword: &str) -> bool {
    word.trim_ascii().eq_ignore_ascii_case(keyword.as_bytes())
}

/// Stores an option's value, unless it already has one.
pub fn set_once<T>(slot: &mut Option<T>, option: &'static str, value: T) -> Result<()> {
    match slot.replace(value) {
        Some(_) => Err(Error::Repeated(option)),
        None => Ok(()),
    }
}

impl<'a, W: AsRef<[u8]> + ?Sized> Words<'a, W> {
    pub fn new(words: &'a [&'a W]) -> Self {
        Self { rest: words }
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn rest(&self) -> &'a [&'a W] {
        self.rest
    }

    pub fn take(&mut self, count: usize, what: &'static str) -> Result<&'a [&'a W]> {
        self.rest.split_off(..count).ok_or(Error::Missing(what))
    }

    pub fn next(&mut self, what: &'static str) -> Result<&'a W> {
        self.rest.split_off_first().copied().ok_or(Error::Missing(what))
    }

    pub fn bytes(&mut self, what: &'static str) -> Result<&'a [u8]> {
        self.next(what).map(W::as_ref)
    }

    /// The next word, read by one of the parsers in [`number`].
    pub fn parsed<T>(
        &mut self,
        what: &'static str,
        parser: fn(&[u8], &'static str) -> Result<T>,
    ) -> Result<T> {
        parser(self.bytes(what)?, what)
    }

    pub fn integer(&mut self, what: &'static str, range: RangeInclusive<i64>) -> Result<i64> {
        number::integer(self.bytes(what)?, what, range)
    }

    /// An integer from a range that has no negative numbers.
    pub fn count(&mut self, what: &'static str, range: RangeInclusive<i64>) -> Result<usize> {
        Ok(self.integer(what, range)?.try_into().unwrap_or(usize::MAX))
    }

    /// Steps over the next word if it is `keyword`.
    pub fn accept(&mut self, keyword: &str) -> bool {
        let found = self.rest.first().is_some_and(|word| is_keyword((*word).as_ref(), keyword));
        found && self.rest.split_off_first().is_some()
    }

    /// The one option that may end the words: `keyword`, and then what `value` reads.
    pub fn option<T>(
        &mut self,
        keyword: &'static str,
        value: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.is_empty() {
            return Ok(None);
        }
        if !self.accept(keyword) {
            return Err(self.unexpected(keyword));
        }
        let value = value(self)?;
        self.finish().map(|()| Some(value))
    }

    /// The error for a next word that is not among those `expected`.
    pub fn unexpected(&self, expected: &'static str) -> Error {
        match self.rest.first() {
            Some(word) => Error::Unexpected { word: Quoted::new((*word).as_ref()), expected },
            None => Error::Missing(expected),
        }
    }

    pub fn finish(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(self.unexpected("no more arguments")) }
    }
}
