//! Leases: a member with one holder, granted with a fencing token.

use crate::error::{Error, Result};
use crate::format::header::{Features, Header};
use crate::format::time::{Deadline, Millis};
use crate::plan::{AddRequest, Conditions};
use crate::server::{Context, Str};
use crate::state;
use crate::waiting::lines::{Obstacle, Refusal, Rivals};
use crate::write::SetWriter;

/// A token has to survive being a double in the client's language.
const TOKENS_END: i64 = 1 << f64::MANTISSA_DIGITS;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub key: &'a Str,
    pub member: &'a Str,
    pub holder: &'a [u8],
    pub value: Option<&'a Str>,
    /// `None` never expires.
    pub ttl: Option<Millis>,
    pub maxcard: Option<usize>,
}

pub enum Outcome {
    /// With this token.
    Granted(i64),
    Refused(Refusal),
}

enum Standing {
    Free,
    /// Its holder is live on the member.
    Repeat,
    Refused(Refusal),
}

/// `rivals` are earlier waiters that have yet to be tried.
pub fn acquire(
    ctx: &mut Context,
    request: &Request<'_>,
    now: Millis,
    rivals: Option<Rivals>,
) -> Result<Outcome> {
    let &Request { key, member, holder, value, ttl, maxcard } = request;
    let mut set = open(ctx, key, now)?;
    let (conditions, value) = match standing(&mut set, request)? {
        Standing::Refused(refusal) => return Ok(Outcome::Refused(refusal)),
        Standing::Free => {
            if let Some(rivals) = rivals {
                let live = set.live().map_or(Ok(0), |mut set| set.live_count())?;
                if rivals.could_be_overtaken(live, maxcard) {
                    let until = Deadline::At(now);
                    return Ok(Outcome::Refused(Refusal { obstacle: Obstacle::Member, until }));
                }
            }
            (Conditions::default(), value)
        }
        // It never shortens the lease or changes its value, so it may have nothing to write.
        Standing::Repeat => {
            set.context().cover_by_wait();
            (Conditions { gt: true, ..Conditions::default() }, None)
        }
    };
    let token = next_token(set.context())?;
    let time = ttl.map_or(Deadline::Never, |ttl| Deadline::At(now + ttl));
    set.add(&AddRequest { member, time, conditions, value, holder })?;
    Ok(Outcome::Granted(token))
}

/// What keeps the request out, if anything does. Only reads.
pub fn look(ctx: &mut Context, request: &Request<'_>, now: Millis) -> Result<Option<Refusal>> {
    Ok(match standing(&mut open(ctx, request.key, now)?, request)? {
        Standing::Refused(refusal) => Some(refusal),
        Standing::Free | Standing::Repeat => None,
    })
}

fn open<'c>(ctx: &'c mut Context, key: &'c Str, now: Millis) -> Result<SetWriter<'c>> {
    let no_rule = |_| Err(Error::NeedsHeader("holders"));
    SetWriter::open_to_add(ctx, key, Header::new(0, Features::NONE), now, no_rule)
}

fn standing(set: &mut SetWriter<'_>, request: &Request<'_>) -> Result<Standing> {
    let &Request { member, holder, maxcard, .. } = request;
    let refused = |obstacle, until| Standing::Refused(Refusal { obstacle, until });
    let Some(mut set) = set.live() else { return Ok(Standing::Free) };
    let taken = set.live_score(member);
    if let Some(score) = taken {
        let records = set.holder_records(member);
        if set.holders(score, &records).time_of(holder).is_some() {
            return Ok(Standing::Repeat);
        }
    }
    // Room comes first. Otherwise each hand-over in a full set would move whole lines to and fro.
    if let Some(max) = maxcard
        && let Some(surplus) = set.live_count()?.checked_sub(max)
    {
        return Ok(refused(Obstacle::Room, set.time_to_lose(surplus + 1)?));
    }
    Ok(taken
        .map_or(Standing::Free, |score| refused(Obstacle::Member, set.layout().deadline(score))))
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
