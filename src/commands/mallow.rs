//! `MALLOW`: limits on several keys, all or none, with a queue.

use super::allow::{self, AMOUNT, LIMITS};
use super::common::{ID, NUMKEYS, call_id, counted_keys};
use super::waiters::{WAIT_OPTIONS, WaitOptions};
use crate::args::number::{self, NOT_NEGATIVE};
use crate::args::set_once;
use crate::budget::{Clause, Limit};
use crate::error::{Error, Quoted, Result};
use crate::format::call::{MAX_COST, MAX_WEIGHT};
use crate::limit::Request;
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Str};
use crate::waiting;

const MAX_KEYS: usize = 32;
const MAX_LIMITS: usize = 64;

const MODE: Arg =
    Arg::one_of(c"mode", &[Arg::token(c"PEEK"), Arg::token(c"FORCE"), WAIT_OPTIONS]).optional();
const CLAUSES: Arg = Arg::block(c"clause", &[AMOUNT, LIMITS]).repeated();

/// `EXPSET.MALLOW numkeys key [key ...] [ID id] [PEEK|FORCE|WAIT seconds [INBOX inbox]] clause [clause ...]`,
/// where each key's clause is `COST n|WEIGHT n limit window [limit window ...]`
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

fn mallow(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let keys = counted_keys(ctx, &mut args, Access::Wait)?;
    check_keys(keys)?;
    let (mut id, mut wait, mut peek, mut force) = (None, WaitOptions::default(), false, false);
    let (mut clauses, mut limit_count) = (Vec::<Clause>::new(), 0);
    while !args.is_empty() {
        if let Some((amount, weighted)) = amount(&mut args)? {
            if clauses.len() == keys.len() {
                return Err(Error::Syntax("there are more clauses than keys"));
            }
            clauses.push(Clause { amount, weighted, limits: Vec::new() });
        } else if args.accept("ID") {
            set_once(&mut id, "ID", call_id(&mut args)?)?;
        } else if args.accept("PEEK") {
            peek = true;
        } else if args.accept("FORCE") {
            force = true;
        } else if wait.accept(&mut args)? {
        } else if limit_count == MAX_LIMITS {
            return Err(Error::TooMany("limits", MAX_LIMITS));
        } else if let Some(clause) = clauses.last_mut() {
            let max = args.integer("limit", NOT_NEGATIVE)?.unsigned_abs().into();
            clause.limits.push(Limit { max, window: args.parsed("window", number::window)? });
            limit_count += 1;
        } else {
            return Err(args.unexpected("ID, PEEK, FORCE, WAIT, INBOX, COST or WEIGHT"));
        }
    }
    if clauses.iter().any(|clause| clause.limits.is_empty()) {
        return Err(Error::Missing("a limit and a window after COST or WEIGHT"));
    } else if clauses.len() < keys.len() {
        return Err(Error::Missing("a clause for each key, starting with COST or WEIGHT"));
    } else if wait.timeout.is_some() && (peek || force) {
        return Err(Error::Syntax("WAIT cannot go with PEEK or FORCE"));
    } else if wait.inbox.is_some() && id.is_none() {
        return Err(Error::Syntax("INBOX needs an ID, which names the call in its message"));
    }
    let (mode, wait) = (allow::mode(peek, force)?, wait.resolve(ctx, &MALLOW)?);
    waiting::mallow(
        ctx,
        out,
        &Request { keys, clauses: &clauses, id, mode, wants_oldest: true },
        wait,
    )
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
