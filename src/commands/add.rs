//! `ADD`, `ADDAT`, `PADDAT`, `MADD` and `TOUCH`.

use super::common::{HOLDER, MEMBER, TTL, VALUE, WINDOW, holder, new_member, value};
use crate::args::number::{self, POSITIVE};
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::format::header::{Features, Header};
use crate::format::time::{Deadline, Millis, Unit};
use crate::plan::{AddOutcome, AddRequest, Conditions};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Reply, Str};
use crate::write::SetWriter;

const UNIX_TIME: Arg = Arg::double(c"unix-time");
const UNIX_MS: Arg = Arg::double(c"unix-ms");
const EXISTENCE: Arg =
    Arg::one_of(c"condition", &[Arg::token(c"NX"), Arg::token(c"XX")]).optional();
const COMPARISON: Arg =
    Arg::one_of(c"comparison", &[Arg::token(c"GT"), Arg::token(c"LT")]).optional();
const TRIM: Arg =
    Arg::block(c"trim", &[Arg::token(c"TRIM"), Arg::token(c"GET").optional()]).optional();
const MAXCARD: Arg =
    Arg::block(c"maxcard", &[Arg::integer(c"n").after(c"MAXCARD"), TRIM]).optional();
const WITH_VALUE: Arg = VALUE.after(c"VALUE").optional();
const AS_HOLDER: Arg = HOLDER.after(c"HOLDER").optional();
const SEEN: Arg = Arg::one_of(c"seen", &[UNIX_TIME.after(c"AT"), UNIX_MS.after(c"PAT")]).optional();

/// `EXPSET.ADD key member ttl [NX|XX] [GT|LT] [MAXCARD n [TRIM [GET]]] [VALUE v] [HOLDER h]`
pub const ADD: Command = Command {
    name: c"expset.add",
    summary: c"Adds a member that expires after a ttl in seconds, or renews it.",
    complexity: c"O(log N)",
    since: c"0.1.0",
    arity: -4,
    fast: true,
    access: Access::Add,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER, TTL, EXISTENCE, COMPARISON, MAXCARD, WITH_VALUE, AS_HOLDER],
    run: handler!(ADD, add),
};

fn add(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    add_with(ctx, args, number::ttl)
}

/// `EXPSET.ADDAT key member unix-time [NX|XX] [GT|LT] [MAXCARD n [TRIM [GET]]] [VALUE v] [HOLDER h]`
pub const ADDAT: Command = Command {
    name: c"expset.addat",
    summary: c"Adds a member that expires at a unix time in seconds.",
    args: &[Arg::KEY, MEMBER, UNIX_TIME, EXISTENCE, COMPARISON, MAXCARD, WITH_VALUE, AS_HOLDER],
    run: handler!(ADDAT, add_at),
    ..ADD
};

fn add_at(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    add_with(ctx, args, |word, _| number::unix_time(word, Unit::Seconds).map(Deadline::At))
}

/// `EXPSET.PADDAT key member unix-ms [NX|XX] [GT|LT] [MAXCARD n [TRIM [GET]]] [VALUE v] [HOLDER h]`
pub const PADDAT: Command = Command {
    name: c"expset.paddat",
    summary: c"Adds a member that expires at a unix time in milliseconds.",
    args: &[Arg::KEY, MEMBER, UNIX_MS, EXISTENCE, COMPARISON, MAXCARD, WITH_VALUE, AS_HOLDER],
    run: handler!(PADDAT, add_at_ms),
    ..ADD
};

fn add_at_ms(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    add_with(ctx, args, |word, _| number::unix_time(word, Unit::Millis).map(Deadline::At))
}

fn add_with(
    ctx: &mut Context,
    mut args: Args<'_>,
    read_deadline: fn(&[u8], Millis) -> Result<Deadline>,
) -> Result<Reply> {
    let now = ctx.now();
    let (key, member) = (args.next("key")?, new_member(&mut args)?);
    let deadline = read_deadline(args.bytes("time")?, now)?;
    let mut options = Options::default();
    while !args.is_empty() {
        if args.accept("GT") {
            options.conditions.gt = true;
        } else if args.accept("LT") {
            options.conditions.lt = true;
        } else {
            options.read_one(&mut args, "NX, XX, GT, LT, MAXCARD, TRIM, GET, VALUE or HOLDER")?;
        }
    }
    options.validate(ctx, key)?;
    let mut set = open(ctx, key, 0, now, &options)?;
    Ok(options.reply(set.add(&options.request(member, deadline))?))
}

/// `EXPSET.MADD key member ttl [member ttl ...]`
pub const MADD: Command = Command {
    name: c"expset.madd",
    summary: c"Adds several members, each with its own ttl in seconds.",
    complexity: c"O(log N) for each member",
    since: c"0.1.0",
    arity: -4,
    fast: true,
    access: Access::Add,
    keys: Keys::First,
    args: &[Arg::KEY, Arg::block(c"data", &[MEMBER, TTL]).repeated()],
    run: handler!(MADD, add_many),
};

fn add_many(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let now = ctx.now();
    let key = args.next("key")?;
    let mut members = Vec::new();
    while !args.is_empty() {
        members.push((
            new_member(&mut args)?,
            number::ttl(args.bytes("the last member's ttl")?, now)?,
        ));
    }
    Ok(open(ctx, key, 0, now, &Options::default())?.add_all(&members)?.into())
}

/// `EXPSET.TOUCH key member window [AT unix-time|PAT unix-ms] [NX|XX] [MAXCARD n [TRIM [GET]]] [VALUE v] [HOLDER h]`
pub const TOUCH: Command = Command {
    name: c"expset.touch",
    summary: c"Records that a member was seen, in a set that keeps a window of time.",
    complexity: c"O(log N). Widening the window takes O(E) for E expired members, or O(N) with named holders",
    since: c"0.1.0",
    arity: -4,
    fast: true,
    access: Access::Add,
    keys: Keys::First,
    args: &[Arg::KEY, MEMBER, WINDOW, SEEN, EXISTENCE, MAXCARD, WITH_VALUE, AS_HOLDER],
    run: handler!(TOUCH, touch),
};

fn touch(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let now = ctx.now();
    let (key, member) = (args.next("key")?, new_member(&mut args)?);
    let window = args.parsed("window", number::window)?;
    let (mut options, mut seen) = (Options::default(), None);
    while !args.is_empty() {
        let units = [("AT", Unit::Seconds), ("PAT", Unit::Millis)];
        match units.into_iter().find(|(option, _)| args.accept(option)) {
            Some((_, unit)) => set_once(
                &mut seen,
                "AT or PAT",
                number::unix_time(args.bytes("a unix time")?, unit)?,
            )?,
            None => options
                .read_one(&mut args, "AT, PAT, NX, XX, MAXCARD, TRIM, GET, VALUE or HOLDER")?,
        }
    }
    options.validate(ctx, key)?;
    let request = options.request(member, Deadline::At(seen.unwrap_or(now).min(now)));
    Ok(options.reply(open(ctx, key, window, now, &options)?.touch(&request, window)?))
}

/// `window` is 0 for a deadline set, which a rule with any `GRACE` suits.
fn open<'c>(
    ctx: &'c mut Context,
    key: &'c Str,
    window: Millis,
    now: Millis,
    options: &Options<'_>,
) -> Result<SetWriter<'c>> {
    let check_rule = |ruled: Millis| match options {
        Options { value: Some(_), .. } => Err(Error::NeedsHeader("values")),
        Options { holder: Some(_), .. } => Err(Error::NeedsHeader("holders")),
        _ if window != 0 && window != ruled => Err(Error::WindowFixedByRule(ruled)),
        _ => Ok(()),
    };
    SetWriter::open_to_add(ctx, key, Header::new(window, Features::NONE), now, check_rule)
}

#[derive(Default)]
struct Options<'a> {
    value: Option<&'a Str>,
    holder: Option<&'a Str>,
    conditions: Conditions,
    get: bool,
}

impl<'a> Options<'a> {
    /// Reads one of the options that `ADD` and `TOUCH` share.
    fn read_one(&mut self, args: &mut Args<'a>, expected: &'static str) -> Result<()> {
        if args.accept("NX") {
            self.conditions.nx = true;
        } else if args.accept("XX") {
            self.conditions.xx = true;
        } else if args.accept("MAXCARD") {
            set_once(&mut self.conditions.maxcard, "MAXCARD", args.count("MAXCARD", POSITIVE)?)?;
        } else if args.accept("TRIM") {
            self.conditions.trim = true;
        } else if args.accept("GET") {
            self.get = true;
        } else if args.accept("VALUE") {
            set_once(&mut self.value, "VALUE", value(args)?)?;
        } else if args.accept("HOLDER") {
            set_once(&mut self.holder, "HOLDER", holder(args)?)?;
        } else {
            return Err(args.unexpected(expected));
        }
        Ok(())
    }

    fn validate(&self, ctx: &mut Context, key: &Str) -> Result<()> {
        if self.get && !self.conditions.trim {
            return Err(Error::Syntax("GET needs MAXCARD and TRIM"));
        }
        self.conditions.validate()?;
        // The key spec asks only for write access, and GET shows a member.
        if self.get { ctx.check_key_permissions(&[key], Access::Read) } else { Ok(()) }
    }

    fn request(&self, member: &'a Str, time: Deadline) -> AddRequest<'a> {
        let holder = self.holder.map_or(&[][..], Str::bytes);
        AddRequest { member, time, conditions: self.conditions, value: self.value, holder }
    }

    fn reply(&self, outcome: AddOutcome) -> Reply {
        match outcome {
            AddOutcome::Joined { displaced: Some(displaced) } if self.get => Reply::Bulk(displaced),
            _ if self.get => Reply::Nil,
            AddOutcome::Joined { .. } => true.into(),
            AddOutcome::Renewed => self.conditions.can_refuse().into(),
            AddOutcome::Refused => false.into(),
        }
    }
}
