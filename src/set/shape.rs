//! Telling whether a key holds an expiring set, and of what kind.

use crate::error::{Error, Result};
use crate::format::header::{self, Features, Header};
use crate::format::layout::Layout;
use crate::server::{Key, KeyType, header_name};
use crate::{config, test_panic};

/// Up to here, looking for a name is cheaper than seeking a score.
const TINY_SET: usize = 8;

#[derive(Clone, Copy)]
pub struct Shape {
    pub layout: Layout,
    /// `None` for an adopted set.
    pub header: Option<Header>,
}

pub enum Recognised {
    Set(Shape),
    /// A store's result that has yet to be stripped.
    Marked,
    Other,
}

impl Shape {
    pub fn with_header(header: Header) -> Self {
        Self { layout: header.layout(), header: Some(header) }
    }

    pub fn adopted(layout: Layout) -> Self {
        Self { layout, header: None }
    }

    /// `None` for a missing key. A header outranks a rule.
    pub fn of(key: &mut Key<'_>) -> Result<Option<Self>> {
        let shape = match read_header(key) {
            Some(header) => Self::with_header(header),
            None if holds_sorted_set(key)? => adoption(key).ok_or(Error::NotAdopted)?,
            None => return Ok(None),
        };
        test_panic::on_opened(key.name());
        Ok(Some(shape))
    }

    /// For a key that is probably not ours. It rules most out by score, because looking for a
    /// missing name reads the whole of a small set.
    pub fn recognise(key: &mut Key<'_>) -> Recognised {
        let may_have_header = key.len() <= TINY_SET || key.has_any(header::MARKS);
        let score = may_have_header.then(|| key.score(header_name())).flatten();
        let shape = match score.and_then(Header::from_score) {
            Some(header) => Some(Self::with_header(header)),
            None if score.is_some_and(header::is_mark) => return Recognised::Marked,
            None => adoption(key).filter(|_| key.key_type() == KeyType::SortedSet),
        };
        shape
            .inspect(|_| test_panic::on_opened(key.name()))
            .map_or(Recognised::Other, Recognised::Set)
    }

    /// Any sorted set, as `layout` would read it.
    pub fn preview(key: &mut Key<'_>, layout: Layout) -> Result<Option<Self>> {
        Ok(holds_sorted_set(key)?.then(|| Self { layout, header: read_header(key) }))
    }

    pub fn features(self) -> Features {
        self.header.map_or(Features::NONE, Header::features)
    }
}

fn holds_sorted_set(key: &mut Key<'_>) -> Result<bool> {
    match key.key_type() {
        KeyType::SortedSet => Ok(true),
        KeyType::Missing => Ok(false),
        _ => Err(Error::WrongType),
    }
}

fn read_header(key: &mut Key<'_>) -> Option<Header> {
    key.score(header_name()).and_then(Header::from_score)
}

fn adoption(key: &Key<'_>) -> Option<Shape> {
    config::rule_for(key.context().db(), key.name().bytes())?.adopt.map(Shape::adopted)
}
