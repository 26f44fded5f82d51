//! Mending a sorted set that a native command has left with too little or too much of expset in it.
//! It is no expiring set at that moment, so these writes do not go through `apply`.

use crate::format::header::{self, Header};
use crate::format::layout::Layout;
use crate::format::record::{BAND, Record};
use crate::server::{Context, Entry, Key, KeyType, Mode, Str, header_name};

fn is_record(entry: &Entry) -> bool {
    Record::parse(entry.member.bytes()).is_some()
}

fn copied_header(key: &mut Key<'_>) -> Option<f64> {
    key.score(header_name()).filter(|score| header::could_be_combined(*score))
}

/// Whether a `Z*STORE` result holds what came of headers or records.
pub fn has_copied_header(ctx: &mut Context, name: &Str) -> bool {
    let mut key = Key::new(ctx, name, Mode::Background);
    copied_header(&mut key).is_some()
        || key.walk(BAND).next().is_some_and(|first| is_record(&first))
}

/// Removes the header and records from a `Z*STORE` result. At worst it reads the result once, as the
/// store did.
pub fn strip_header(ctx: &mut Context, name: &Str) {
    let mut key = Key::new(ctx, name, Mode::Background);
    let header = copied_header(&mut key);
    // Weights and sums move records out of their band, and can leave a header that looks untouched.
    let scores = if header.is_some() { f64::NEG_INFINITY..=f64::INFINITY } else { BAND };
    let times = Layout::with_header(0).times();
    let records: Vec<_> = key
        .walk(scores)
        .filter(|entry| is_record(entry) && !times.contains(&entry.score))
        .collect();
    let records = records.iter().map(|record| &*record.member);
    key.remove(header.map(|_| header_name()).into_iter().chain(records));
}

/// False if there is no sorted set any more, or its owner has put something in the header's place.
pub fn restore_header(ctx: &mut Context, name: &Str, header: Header) -> bool {
    let mut key = Key::new(ctx, name, Mode::Background);
    if key.key_type() != KeyType::SortedSet || key.score(header_name()).is_some() {
        return false;
    }
    let mut zadd = key.start_zadd();
    zadd.add(header.score(), header_name());
    zadd.commit();
    true
}
