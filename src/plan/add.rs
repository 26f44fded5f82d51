//! Adding and renewing members.

use super::change::{Change, Departure, Reason, Write};
use super::decide::{self, Action, Conditions, Room};
use super::records::{store_holders, store_value};
use super::remove::after_holder_left;
use crate::error::Result;
use crate::format::header::Features;
use crate::format::layout::Kind;
use crate::format::time::Deadline;
use crate::server::{OwnedStr, Str};
use crate::set::{Holders, SetView, UNNAMED};

#[derive(Clone, Copy)]
pub struct AddRequest<'a> {
    pub member: &'a Str,
    /// The time to store: the deadline, or when the member was seen.
    pub time: Deadline,
    pub conditions: Conditions,
    /// `None` keeps the value.
    pub value: Option<&'a Str>,
    pub holder: &'a [u8],
}

impl<'a> AddRequest<'a> {
    pub fn new(member: &'a Str, time: Deadline) -> Self {
        Self { member, time, conditions: Conditions::default(), value: None, holder: UNNAMED }
    }

    /// Whether it has no option.
    pub fn is_plain(&self) -> bool {
        self.value.is_none() && self.holder == UNNAMED && self.conditions == Conditions::default()
    }
}

pub enum AddOutcome {
    /// The member was not live and now is. `TRIM` may have displaced another for it.
    Joined { displaced: Option<OwnedStr> },
    /// The member was live, the conditions held, and it still is.
    Renewed,
    /// A condition failed, or the time has passed.
    Refused,
}

/// Whether an add passes `NX`, `XX`, `MAXCARD` and the like, and with what time for its holder.
enum AddCheck {
    Refused,
    /// The holder was live, and its new time has passed.
    Expired,
    Passed(AddOutcome, Deadline),
}

pub fn add<'a>(
    set: &mut SetView<'_, '_>,
    request: &AddRequest<'a>,
    change: &mut Change<'a>,
) -> Result<AddOutcome> {
    let old_score = change.expire_if_needed(set, request.member);
    // Without named holders the member stands for its one holder, and no record is read.
    match request.holder != UNNAMED || set.features().contains(Features::HOLDERS) {
        true => add_holder(set, request, old_score, change),
        false => add_member(set, request, old_score, change),
    }
}

fn add_member<'a>(
    set: &mut SetView<'_, '_>,
    request: &AddRequest<'a>,
    old_score: Option<f64>,
    change: &mut Change<'a>,
) -> Result<AddOutcome> {
    let old_time = old_score.map(|score| set.layout().time(score));
    match check_conditions(set, request, old_score.is_some(), old_time, change)? {
        AddCheck::Refused => {}
        AddCheck::Expired => expire(set, request, &[], Holders::default(), change),
        AddCheck::Passed(outcome, time) => {
            store(set, request, old_score, time, change);
            return Ok(outcome);
        }
    }
    Ok(AddOutcome::Refused)
}

fn add_holder<'a>(
    set: &mut SetView<'_, '_>,
    request: &AddRequest<'a>,
    old_score: Option<f64>,
    change: &mut Change<'a>,
) -> Result<AddOutcome> {
    let records = old_score.map_or_else(Vec::new, |_| set.holder_records(request.member));
    let mut holders = old_score.map_or_else(Holders::default, |score| set.holders(score, &records));
    match check_conditions(
        set,
        request,
        old_score.is_some(),
        holders.time_of(request.holder),
        change,
    )? {
        AddCheck::Refused => {}
        AddCheck::Expired => {
            holders.remove(request.holder);
            expire(set, request, &records, holders, change);
        }
        AddCheck::Passed(outcome, time) => {
            holders.set(request.holder, time)?;
            let latest = holders.latest().unwrap_or(time);
            store_holders(set, request.member, &records, holders, change);
            store(set, request, old_score, latest, change);
            return Ok(outcome);
        }
    }
    Ok(AddOutcome::Refused)
}

/// `own_time` is the stored time of the holder that writes, if that is live.
fn check_conditions(
    set: &mut SetView<'_, '_>,
    request: &AddRequest<'_>,
    member_is_live: bool,
    own_time: Option<Deadline>,
    change: &mut Change<'_>,
) -> Result<AddCheck> {
    let (layout, &AddRequest { time, conditions, .. }) = (set.layout(), request);
    let current = own_time.map(|time| layout.deadline_for(time));
    let situation =
        decide::Situation { kind: layout.kind, now: set.now(), member_is_live, current };
    let joined = |displaced| AddCheck::Passed(AddOutcome::Joined { displaced }, time);
    Ok(match decide::add(situation, layout.deadline_for(time), conditions) {
        Action::Refuse => AddCheck::Refused,
        Action::Expire => AddCheck::Expired,
        Action::Keep => AddCheck::Passed(AddOutcome::Renewed, own_time.unwrap_or(time)),
        Action::Store if member_is_live => AddCheck::Passed(AddOutcome::Renewed, time),
        Action::Store => match conditions.room(|| set.live_count())? {
            Room::Full => AddCheck::Refused,
            Room::Free => joined(None),
            Room::AfterTrim => joined(trim(set, change)?),
        },
    })
}

/// Plans the member's own write, with `time`, and its value.
fn store<'a>(
    set: &mut SetView<'_, '_>,
    request: &AddRequest<'a>,
    old_score: Option<f64>,
    time: Deadline,
    change: &mut Change<'a>,
) {
    let (layout, member, joins) = (set.layout(), request.member, old_score.is_none());
    if joins {
        // A native removal may have left records under this name.
        change.old_records.extend(set.all_records(member));
    }
    let new_value = request.value.filter(|value| store_value(set, member, value, joins, change));
    // A sighting that moves nothing leaves a native score, with its fraction, as it is.
    let kept = old_score.filter(|old| layout.kind == Kind::Window && layout.time(*old) == time);
    change.writes.to_mut().push(Write {
        member,
        score: kept.unwrap_or(layout.score(time)),
        new_value,
    });
}

fn expire<'a>(
    set: &mut SetView<'_, '_>,
    request: &AddRequest<'a>,
    records: &[OwnedStr],
    others: Holders<'_>,
    change: &mut Change<'a>,
) {
    let last = Write::new(request.member, set.layout().score(request.time));
    after_holder_left(set, last, Reason::Expired, records, others, change);
}

/// Returns the member that is to be displaced.
fn trim(set: &mut SetView<'_, '_>, change: &mut Change<'_>) -> Result<Option<OwnedStr>> {
    let Some(first) = set.first_live(1)?.pop() else { return Ok(None) };
    let member = first.member.hold();
    change.departures.push(Departure::of(set, first, Reason::Trimmed));
    Ok(Some(member))
}

/// Gives a live member another value. `None` if it is not live.
pub fn update<'a>(
    set: &mut SetView<'_, '_>,
    member: &'a Str,
    value: &'a Str,
) -> Option<Change<'a>> {
    let (score, mut change) = (set.live_score(member)?, Change::default());
    if store_value(set, member, value, false, &mut change) {
        change.writes.to_mut().push(Write { member, score, new_value: Some(value) });
    }
    Some(change)
}
