//! Deciding which expired members leave next.

use super::change::{BatchSize, Change, Departure, Range, Reason};
use crate::error::Result;
use crate::format::time::Deadline;
use crate::set::SetView;

/// Each kind of batch takes roughly 0.1 ms, which bounds how far a slice overruns.
const RANGE_BATCH: usize = 256;
const NAMED_BATCH: usize = 64;
/// Up to here, reading the expired members is cheaper than a native command on their range.
const FEW: usize = 4;

/// Plans the first few expired members' departure. Returns the earliest deadline that will be left,
/// if it came upon that. With `needs_names`, somebody is to be told who they were.
pub fn batch(
    set: &mut SetView<'_, '_>,
    needs_names: bool,
    change: &mut Change<'_>,
) -> Result<Option<Deadline>> {
    if needs_names || (set.has_records() && set.has_live()) {
        change.departures = first_expired(set);
    } else if let Some((range, next)) = few_expired(set)? {
        change.expired_range = range;
        return Ok(Some(next));
    } else {
        change.expired_range = first_expired_range(set)?;
    }
    Ok(None)
}

fn first_expired(set: &mut SetView<'_, '_>) -> Vec<Departure> {
    let (mut size, mut entries) = (BatchSize::default(), Vec::new());
    let expired = set.expired_scores();
    let mut walk = set.key().walk(expired).take(NAMED_BATCH);
    while !size.is_full()
        && let Some(entry) = walk.next()
    {
        size.add(&entry.member);
        entries.push(entry);
    }
    let (mut size, mut batch) = (BatchSize::default(), Vec::new());
    let mut entries = entries.into_iter();
    while !size.is_full()
        && let Some(entry) = entries.next()
    {
        let departure = Departure::of(set, entry, Reason::Expired);
        departure.names().for_each(|name| size.add(name));
        batch.push(departure);
    }
    batch
}

/// The steady state, in one seek: at most a few members have expired. Also gives the next deadline.
fn few_expired(set: &mut SetView<'_, '_>) -> Result<Option<(Option<Range>, Deadline)>> {
    if set.has_records() {
        return Ok(None);
    }
    let (expired, mut members) = (set.expired_scores(), Vec::new());
    let (layout, mut next) = (set.layout(), Deadline::Never);
    for entry in set.key().walk(layout.times()) {
        if !expired.contains(&entry.score) {
            next = layout.deadline(entry.score);
            break;
        } else if members.len() == FEW {
            return Ok(None);
        }
        members.push(entry.member);
    }
    let range = match members.len() {
        0 => None,
        count if count == set.stored_count()? => Some(Range::WholeSet),
        _ => Some(Range::Few(expired, members)),
    };
    Ok(Some((range, next)))
}

fn first_expired_range(set: &mut SetView<'_, '_>) -> Result<Option<Range>> {
    let (layout, expired) = (set.layout(), set.expired_scores());
    let mut walk = set.key().walk(expired.clone());
    let count = walk.advance(RANGE_BATCH);
    let next = walk.next();
    // Each seek costs as much as a small removal, so the count decides where it can.
    let is_all = match next.is_some() || set.has_records() {
        true => !set.has_live(),
        false => count == set.stored_count()?,
    };
    // A range of scores can do no harm on a copy that differs, so ranks are the last resort.
    Ok(Some(match next {
        _ if count == 0 => return Ok(None),
        _ if is_all => Range::WholeSet,
        None => Range::Scores(expired),
        Some(next) if set.key().has_any(*expired.start()..=next.score.next_down()) => {
            Range::Scores(*expired.start()..=next.score.next_down())
        }
        Some(_) => {
            let start = set.key().count(layout.below_times())?;
            Range::Ranks(start..start + RANGE_BATCH)
        }
    }))
}
