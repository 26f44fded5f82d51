//! Mending a sorted set that a native command has left with too little or too much of expset in it.
//! It is no expiring set at that moment, so these writes do not go through `apply`.

use crate::format::header::{self, Header};
use crate::format::layout::Layout;
use crate::format::record::BAND;
use crate::server::{Context, Key, KeyType, Mode, Str, WritableKey, header_name};
use crate::set::is_record_name;

fn copied_header(key: &mut Key<'_>) -> Option<f64> {
    key.score(header_name()).filter(|score| header::could_be_combined(*score))
}

/// For the event of a `Z*STORE`. From here on its result is no set, and says so wherever it goes.
/// Returns whether it holds what came of headers or records.
///
/// The mark is not replicated, since it would come before the store. Each node makes its own.
pub fn mark_result(ctx: &mut Context, name: &Str) -> bool {
    let mut key = WritableKey::new(ctx, name, Mode::Background);
    let Some(score) = copied_header(&mut key) else {
        return key.walk(BAND).next().is_some_and(|first| is_record_name(first.member.bytes()));
    };
    if let Some(mark) = header::marked(score) {
        key.zadd(mark, header_name());
    }
    true
}

/// Removes the header and records from a `Z*STORE` result. At worst it reads the result once, as the
/// store did. False if the key holds a healthy set, which it leaves alone.
pub fn strip(ctx: &mut Context, name: &Str) -> bool {
    let mut key = WritableKey::new(ctx, name, Mode::Background);
    let header = copied_header(&mut key);
    if header.and_then(Header::from_score).is_some() {
        return false;
    }
    // Weights and sums move records out of their band.
    let scores = if header.is_some() { f64::NEG_INFINITY..=f64::INFINITY } else { BAND };
    let times = Layout::with_header(0).times();
    let records: Vec<_> = key
        .walk(scores)
        .filter(|entry| is_record_name(entry.member.bytes()) && !times.contains(&entry.score))
        .collect();
    let records = records.iter().map(|record| &*record.member);
    key.remove(header.map(|_| header_name()).into_iter().chain(records));
    true
}

/// False if there is no sorted set any more, or its owner has put something in the header's place.
pub fn restore_header(ctx: &mut Context, name: &Str, header: Header) -> bool {
    let mut key = WritableKey::new(ctx, name, Mode::Background);
    if key.key_type() != KeyType::SortedSet || key.score(header_name()).is_some() {
        return false;
    }
    let mut zadd = key.start_zadd();
    zadd.add(header.score(), header_name());
    zadd.commit();
    true
}
