//! `MALLOW`: limits on several keys, all or none, with a queue.

use super::allow::{self, AMOUNT, LIMITS};
use super::common::{ID, NUMKEYS, WAIT, call_id, counted_keys};
use crate::args::number::{self, NOT_NEGATIVE};
use crate::args::set_once;
use crate::error::{Error, Quoted, Result};
use crate::format::call::{MAX_COST, MAX_WEIGHT};
use crate::format::time::{Deadline, Millis};
use crate::limit::{self, Clause, Limit, Mode, Request, Usage, Verdict};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply, Str, Ticket};
use crate::state::{Outlook, Place, Retry, Twin, Want};
use crate::waiting::{self, NEWCOMER, Wait};

const MAX_KEYS: usize = 32;
const MAX_LIMITS: usize = 64;

const MODE: Arg =
    Arg::one_of(c"mode", &[Arg::token(c"PEEK"), Arg::token(c"FORCE"), WAIT]).optional();
const CLAUSES: Arg = Arg::block(c"clause", &[AMOUNT, LIMITS]).repeated();

/// `EXPSET.MALLOW numkeys key [key ...] [ID id] [PEEK|FORCE|WAIT seconds] clause [clause ...]`, where
/// each key's clause is `COST n|WEIGHT n limit window [limit window ...]`
pub const MALLOW: Command = Command {
    name: c"expset.mallow",
    summary: c"Checks a call against the limits of several keys, and counts it in all or none.",
    complexity:
        c"O(log N) for each limit and each unit of COST. With WEIGHT, O(log^2 N) for each limit",
    since: c"0.3.0",
    arity: -7,
    fast: false,
    access: Access::Wait,
    keys: Keys::CountedThenOptions,
    args: &[NUMKEYS, Arg::KEY.repeated(), ID.after(c"ID").optional(), MODE, CLAUSES],
    run: handler!(MALLOW, streamed mallow),
};

static RETRY: Retry = Retry { command: &MALLOW, look, grant, refuse };

fn mallow(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let (all_args, now) = (args.rest(), ctx.now());
    let keys = counted_keys(ctx, &mut args, Access::Wait)?;
    let call = Call::parse(keys, args, now)?;
    waiting::serve_ahead(ctx, keys, call.mode != Mode::Peek);
    let verdict = call.check(ctx, call.mode, NEWCOMER)?;
    if let Some(timeout) = call.timeout
        && let Some((place, passes_at)) = call.place(&verdict)
        && !call.clauses.iter().any(Clause::could_never_pass)
    {
        let twin = |key: &&Str| Some(Twin::new(ctx.db(), key, None, call.id?));
        let twins = keys.iter().filter_map(twin).collect();
        let wait = Wait { retry: &RETRY, args: all_args, timeout, twins, place, passes_at };
        if waiting::begin(ctx, out, wait) {
            return Ok(());
        }
    }
    out.send(call.reply(&verdict));
    Ok(())
}

fn look(ctx: &mut Context, args: Args<'_>, ticket: Ticket) -> Result<Outlook> {
    let call = Call::parse_again(ctx, args)?;
    let place = call.place(&call.check(ctx, Mode::Peek, ticket)?);
    Ok(place.map_or(Outlook::Free, |(place, passes_at)| Outlook::Refused(place, passes_at)))
}

fn grant(ctx: &mut Context, args: Args<'_>, ticket: Ticket) -> Result<Reply> {
    let call = Call::parse_again(ctx, args)?;
    Ok(call.reply(&call.check(ctx, Mode::Charge, ticket)?))
}

fn refuse(ctx: &mut Context, args: Args<'_>, ticket: Ticket) -> Result<Reply> {
    let call = Call::parse_again(ctx, args)?;
    let verdict = call.check(ctx, Mode::Peek, ticket)?;
    // It can have room and still not have been served, as in a write pause.
    let obstacle = verdict.obstacle.or(Some((0, Deadline::At(call.now + 1))));
    Ok(call.reply(&Verdict { allowed: false, obstacle, ..verdict }))
}

struct Call<'a> {
    clauses: Vec<Clause<'a>>,
    id: Option<&'a [u8]>,
    mode: Mode,
    timeout: Option<Deadline>,
    now: Millis,
}

impl<'a> Call<'a> {
    fn parse(keys: &[&'a Str], mut args: Args<'a>, now: Millis) -> Result<Self> {
        check_keys(keys)?;
        let (mut id, mut timeout, mut peek, mut force) = (None, None, false, false);
        let (mut clauses, mut limit_count) = (Vec::<Clause<'a>>::new(), 0);
        while !args.is_empty() {
            if let Some((amount, weighted)) = amount(&mut args)? {
                let key = keys
                    .get(clauses.len())
                    .ok_or(Error::Syntax("there are more clauses than keys"))?;
                clauses.push(Clause { key, amount, weighted, limits: Vec::new() });
            } else if args.accept("ID") {
                set_once(&mut id, "ID", call_id(&mut args)?)?;
            } else if args.accept("WAIT") {
                set_once(
                    &mut timeout,
                    "WAIT",
                    number::wait(args.bytes("seconds after WAIT")?, now)?,
                )?;
            } else if args.accept("PEEK") {
                peek = true;
            } else if args.accept("FORCE") {
                force = true;
            } else if limit_count == MAX_LIMITS {
                return Err(Error::TooMany("limits", MAX_LIMITS));
            } else if let Some(clause) = clauses.last_mut() {
                let max = args.integer("limit", NOT_NEGATIVE)?.unsigned_abs().into();
                clause.limits.push(Limit { max, window: args.parsed("window", number::window)? });
                limit_count += 1;
            } else {
                return Err(args.unexpected("ID, PEEK, FORCE, WAIT, COST or WEIGHT"));
            }
        }
        if clauses.iter().any(|clause| clause.limits.is_empty()) {
            Err(Error::Missing("a limit and a window after COST or WEIGHT"))
        } else if clauses.len() < keys.len() {
            Err(Error::Missing("a clause for each key, starting with COST or WEIGHT"))
        } else if timeout.is_some() && (peek || force) {
            Err(Error::Syntax("WAIT cannot go with PEEK or FORCE"))
        } else {
            Ok(Self { clauses, id, mode: allow::mode(peek, force)?, timeout, now })
        }
    }

    /// For a waiter, whose keys have been checked.
    fn parse_again(ctx: &Context, mut args: Args<'a>) -> Result<Self> {
        let keys = MALLOW.keys.find(args.rest());
        args.take(1 + keys.len(), "keys")?;
        Self::parse(keys, args, ctx.now())
    }

    fn check(&self, ctx: &mut Context, mode: Mode, ticket: Ticket) -> Result<Verdict> {
        let request =
            Request { clauses: &self.clauses, id: self.id, mode, ticket, wants_oldest: true };
        limit::check(ctx, &request, self.now)
    }

    /// On the key that would keep it waiting longest, so that it holds up nobody on the others.
    fn place(&self, verdict: &Verdict) -> Option<(Place, Deadline)> {
        let (clause, passes_at) = verdict.obstacle?;
        Some((
            Place { key: self.clauses[clause].key.bytes().into(), want: Want::Budget },
            passes_at,
        ))
    }

    fn reply(&self, verdict: &Verdict) -> Reply {
        let millis = |time: Option<Deadline>| {
            Reply::Integer(time.map_or(0, |time| time.counted_from(self.now)))
        };
        let row = |usage: &Usage| {
            let times = [usage.passes_at, usage.oldest_goes_at, usage.empty_at].map(millis);
            Reply::Array([Reply::Total(usage.used)].into_iter().chain(times).collect())
        };
        Reply::Array(vec![
            verdict.allowed.into(),
            millis(verdict.obstacle.map(|(_, time)| time)),
            Reply::Array(verdict.usage.iter().map(row).collect()),
        ])
    }
}

fn check_keys(keys: &[&Str]) -> Result<()> {
    if keys.len() > MAX_KEYS {
        return Err(Error::TooMany("keys", MAX_KEYS));
    }
    let is_repeat =
        |index: &usize| keys[..*index].iter().any(|key| key.bytes() == keys[*index].bytes());
    match (1..keys.len()).find(is_repeat) {
        Some(index) => Err(Error::KeyTwice(Quoted::new(keys[index].bytes()))),
        None => Ok(()),
    }
}

/// Reads the start of a clause, if that is next: its amount, and whether that is a weight.
fn amount(args: &mut Args<'_>) -> Result<Option<(u128, bool)>> {
    let kinds = [("COST", MAX_COST, false), ("WEIGHT", MAX_WEIGHT, true)];
    let Some((word, max, weighted)) = kinds.into_iter().find(|(word, ..)| args.accept(word)) else {
        return Ok(None);
    };
    Ok(Some((args.integer(word, 0..=max)?.unsigned_abs().into(), weighted)))
}
