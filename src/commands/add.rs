//! `ADD`, `ADDAT`, `PADDAT`, `MADD` and `TOUCH`.

use super::write;
use crate::model::conditions::Conditions;
use crate::model::error::{Error, Result};
use crate::model::header;
use crate::model::number::{self, POSITIVE};
use crate::model::time::{Deadline, Millis, Unit};
use crate::model::words::set_once;
use crate::server::{Args, Context, Reply, Str};
use crate::set::{Admission, ExpiringSet};

pub fn add(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    add_with(ctx, args, number::ttl)
}

pub fn add_at(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    add_with(ctx, args, |word, _| number::unix_time(word, Unit::Seconds).map(Deadline::At))
}

pub fn add_at_ms(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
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
            options.read_one(&mut args, "NX, XX, GT, LT, MAXCARD, TRIM or GET")?;
        }
    }
    options.validate(ctx, key)?;
    write(deadline_set(ctx, key, now)?, |set| options.apply(set, member, deadline))
}

pub fn add_many(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let now = ctx.now();
    let key = args.next("key")?;
    let mut members = Vec::new();
    while !args.is_empty() {
        members.push((
            new_member(&mut args)?,
            number::ttl(args.bytes("the last member's ttl")?, now)?,
        ));
    }
    write(deadline_set(ctx, key, now)?, |set| Ok(set.add_all(&members).into()))
}

pub fn touch(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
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
            None => options.read_one(&mut args, "AT, PAT, NX, XX, MAXCARD, TRIM or GET")?,
        }
    }
    options.validate(ctx, key)?;
    let set = ExpiringSet::open_to_add(ctx, key, window, now, |ruled| ruled == window)?;
    write(set, |set| {
        set.set_window(window)?;
        options.apply(set, member, Deadline::At(seen.unwrap_or(now).min(now)))
    })
}

fn deadline_set<'c>(ctx: &'c mut Context, key: &'c Str, now: Millis) -> Result<ExpiringSet<'c>> {
    ExpiringSet::open_to_add(ctx, key, 0, now, |_grace| true)
}

fn new_member<'a>(args: &mut Args<'a>) -> Result<&'a Str> {
    let member = args.next("member")?;
    if member.bytes() == header::NAME { Err(Error::ReservedMember) } else { Ok(member) }
}

#[derive(Default)]
struct Options {
    conditions: Conditions,
    get: bool,
}

impl Options {
    /// Reads one of the options that `ADD` and `TOUCH` share.
    fn read_one(&mut self, args: &mut Args<'_>, expected: &'static str) -> Result<()> {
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
        if self.get { ctx.check_may_read(&[key]) } else { Ok(()) }
    }

    fn apply(&self, set: &mut ExpiringSet<'_>, member: &Str, time: Deadline) -> Result<Reply> {
        Ok(match set.add(member, time, self.conditions)? {
            Admission::Joined { displaced: Some(displaced) } if self.get => Reply::Bulk(displaced),
            _ if self.get => Reply::Nil,
            Admission::Joined { .. } => true.into(),
            Admission::Renewed => self.conditions.can_refuse().into(),
            Admission::Refused => false.into(),
        })
    }
}
