//! Leases: a member with one holder, granted with a fencing token.

use crate::error::{Error, Result};
use crate::format::header::{Features, Header};
use crate::format::time::{Deadline, Millis};
use crate::plan::{AddRequest, Conditions};
use crate::server::{Context, Str, Ticket};
use crate::state::{self, Outlook, Place, Want};
use crate::write::SetWriter;

/// A token has to survive being a double in the client's language.
const TOKENS_END: i64 = 1 << f64::MANTISSA_DIGITS;

pub struct Request<'a> {
    pub key: &'a Str,
    pub member: &'a Str,
    pub deadline: Deadline,
    pub holder: &'a [u8],
    pub maxcard: Option<usize>,
    pub value: Option<&'a Str>,
}

pub enum Outcome {
    /// With this token.
    Granted(i64),
    /// The line to wait in, and when the way will be free if nothing else happens.
    Refused(Place, Deadline),
}

enum Standing {
    Free,
    /// Its holder is live on the member.
    Repeat,
    /// Free, but for an earlier waiter.
    Behind,
    Refused(Place, Deadline),
}

/// `ticket` is the request's place among the waiters.
pub fn acquire(
    ctx: &mut Context,
    request: &Request<'_>,
    now: Millis,
    ticket: Ticket,
) -> Result<Outcome> {
    let &Request { key, member, deadline, holder, value, .. } = request;
    let mut set = open(ctx, key, now)?;
    let (conditions, value) = match standing(&mut set, request, ticket)? {
        Standing::Refused(place, passes_at) => return Ok(Outcome::Refused(place, passes_at)),
        Standing::Behind => {
            let place =
                Place { key: key.bytes().into(), want: Want::Member(member.bytes().to_vec()) };
            return Ok(Outcome::Refused(place, Deadline::At(now)));
        }
        Standing::Free => (Conditions::default(), value),
        // It never shortens the lease or changes its value.
        Standing::Repeat => (Conditions { gt: true, ..Conditions::default() }, None),
    };
    let token = next_token(set.context())?;
    set.add(&AddRequest { member, time: deadline, conditions, value, holder })?;
    Ok(Outcome::Granted(token))
}

/// What would come of the request, without writing.
pub fn look(
    ctx: &mut Context,
    request: &Request<'_>,
    now: Millis,
    ticket: Ticket,
) -> Result<Outlook> {
    Ok(match standing(&mut open(ctx, request.key, now)?, request, ticket)? {
        Standing::Refused(place, passes_at) => Outlook::Refused(place, passes_at),
        Standing::Behind => Outlook::Behind,
        Standing::Free | Standing::Repeat => Outlook::Free,
    })
}

fn open<'c>(ctx: &'c mut Context, key: &'c Str, now: Millis) -> Result<SetWriter<'c>> {
    let no_rule = |_| Err(Error::NeedsHeader("holders"));
    SetWriter::open_to_add(ctx, key, Header::new(0, Features::NONE), now, no_rule)
}

fn standing(set: &mut SetWriter<'_>, request: &Request<'_>, ticket: Ticket) -> Result<Standing> {
    let &Request { key, member, holder, maxcard, .. } = request;
    let refused = |want, until| Standing::Refused(Place { key: key.bytes().into(), want }, until);
    if let Some(mut set) = set.live() {
        if let Some(score) = set.live_score(member) {
            let records = set.holder_records(member);
            return Ok(match set.holders(score, &records).time_of(holder) {
                Some(_) => Standing::Repeat,
                None => {
                    refused(Want::Member(member.bytes().to_vec()), set.layout().deadline(score))
                }
            });
        }
        if let Some(max) = maxcard
            && let Some(surplus) = set.live_count()?.checked_sub(max)
        {
            return Ok(refused(Want::Room(max), set.time_to_lose(surplus + 1)?));
        }
    }
    // Earlier waiters have been served by now, unless a write pause or a great crowd has left some.
    let is_rival = |want: &Want| match want {
        Want::Member(wanted) => maxcard.is_some() || wanted == member.bytes(),
        Want::Room(_) | Want::Budget => true,
    };
    let (db, key) = (set.context().db(), key.bytes());
    let overtakes = state::has_waiters()
        && state::with(|state| state.waiters.is_unserved_ahead(db, key, ticket, is_rival));
    Ok(if overtakes { Standing::Behind } else { Standing::Free })
}

/// The clock in microseconds, so that it still rises when this node's memory has been lost. It is read
/// in whole milliseconds, which is all that Redis 7.0 gives.
fn next_token(ctx: &Context) -> Result<i64> {
    let clock = ctx.live_time().checked_mul(1000).filter(|time| *time < TOKENS_END);
    let clock = clock.ok_or(Error::ClockOutOfRange)?;
    Ok(state::with(|state| {
        state.last_token = clock.max(state.last_token + 1);
        state.last_token
    }))
}
