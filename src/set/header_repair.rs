//! Writing the header of a sorted set that a native command has left in the wrong state.

use crate::format::header::{self, Header};
use crate::server::{Context, Key, KeyType, Mode, Str, header_name};

/// Whether a `Z*STORE` result holds what came of one or more headers.
pub fn has_copied_header(ctx: &mut Context, name: &Str) -> bool {
    let score = Key::new(ctx, name, Mode::Background).score(header_name());
    score.is_some_and(header::could_be_combined)
}

pub fn strip_header(ctx: &mut Context, name: &Str) {
    Key::new(ctx, name, Mode::Background).remove([header_name()]);
}

/// False if there is no sorted set any more, or its owner has put something in the header's place.
pub fn restore_header(ctx: &mut Context, name: &Str, header: Header) -> bool {
    let mut key = Key::new(ctx, name, Mode::Background);
    key.key_type() == KeyType::SortedSet
        && key.score(header_name()).is_none()
        && key.store([(header.score(), header_name())].into_iter()) == 1
}
