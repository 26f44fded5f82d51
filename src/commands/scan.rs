//! Going through members or keys with a cursor: `SCAN` and `SCANKEYS`.

use super::rows::{Columns, WITH_VALUES};
use super::{COUNT, read};
use crate::args::number::{self, POSITIVE};
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::server::{
    Access, Arg, Args, Command, Context, Keys, Native, OwnedStr, Reply, Str, Value,
};
use crate::set::ExpiringSet;

const CURSOR: Arg = Arg::integer(c"cursor");
const MATCH: Arg = Arg::pattern(c"pattern").after(c"MATCH").optional();
const PAGE_SIZE: Arg = COUNT.after(c"COUNT").optional();

/// `EXPSET.SCAN key cursor [MATCH pattern] [COUNT n] [WITHVALUES]`
pub const SCAN: Command = Command {
    name: c"expset.scan",
    summary: c"Iterates over the live members.",
    complexity: c"O(log N + COUNT) for each call",
    since: c"0.1.0",
    arity: -3,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, CURSOR, MATCH, PAGE_SIZE, WITH_VALUES],
    run: handler!(scan),
};

fn scan(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, mut columns) = (args.next("key")?, Columns::default());
    let native_args = native_args(args, |args| {
        columns.value = args.accept("WITHVALUES");
        if columns.value { Ok(()) } else { Err(args.unexpected("MATCH, COUNT or WITHVALUES")) }
    })?;
    let Some(mut set) = read(ctx, key)? else {
        return Ok(Reply::Array(vec![Reply::text("0"), Reply::Array(Vec::new())]));
    };
    let (cursor, found) = set.scan(&native_args)?;
    Ok(Reply::Array(vec![Reply::Bulk(cursor), columns.reply(&mut set, found)?]))
}

/// `EXPSET.SCANKEYS cursor [MATCH pattern] [COUNT n]`
pub const SCANKEYS: Command = Command {
    name: c"expset.scankeys",
    summary: c"Iterates over the keys that hold expiring sets.",
    complexity: c"O(COUNT) for each call",
    since: c"0.2.0",
    arity: -2,
    fast: false,
    access: Access::ListKeys,
    keys: Keys::None,
    args: &[CURSOR, MATCH, PAGE_SIZE],
    run: handler!(scan_keys),
};

fn scan_keys(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    let mut native_args = native_args(args, |args| Err(args.unexpected("MATCH or COUNT")))?;
    native_args.extend(["TYPE", "zset"].map(OwnedStr::new));
    let native_args: Vec<&Str> = native_args.iter().map(|arg| &**arg).collect();
    let reply = ctx.read_as_caller(Native::SCAN, &native_args)?;
    let (cursor, names) = reply.value().scan_page();
    let mut found = Vec::new();
    for name in
        names.into_iter().flat_map(Value::elements).filter_map(Value::bytes).map(OwnedStr::new)
    {
        // Telling sets from other keys reads them, which SCAN does not.
        if ExpiringSet::recognise(ctx, &name).is_some_and(|mut set| set.has_live())
            && ctx.check_may_read(&[&name]).is_ok()
        {
            found.push(Reply::Bulk(name));
        }
    }
    Ok(Reply::Array(vec![Reply::Bulk(cursor), Reply::Array(found)]))
}

/// The cursor and options, checked and spelled for the native command. `other` reads any other word.
fn native_args<'a>(
    mut args: Args<'a>,
    mut other: impl FnMut(&mut Args<'a>) -> Result<()>,
) -> Result<Vec<OwnedStr>> {
    let cursor = args.bytes("cursor")?;
    let cursor: u64 = number::parse(cursor).ok_or_else(|| {
        Error::invalid("cursor", cursor, "pass 0, or what the last call returned")
    })?;
    let (mut pattern, mut count) = (None, None);
    while !args.is_empty() {
        if args.accept("MATCH") {
            set_once(&mut pattern, "MATCH", args.next("a pattern")?)?;
        } else if args.accept("COUNT") {
            set_once(&mut count, "COUNT", args.integer("COUNT", POSITIVE)?)?;
        } else {
            other(&mut args)?;
        }
    }
    // The server multiplies the count, and older ones overflow.
    let count = OwnedStr::integer(count.unwrap_or(10).min(i32::MAX.into()));
    let mut words = vec![OwnedStr::new(cursor.to_string()), OwnedStr::new("COUNT"), count];
    words.extend(pattern.into_iter().flat_map(|pattern| [OwnedStr::new("MATCH"), pattern.hold()]));
    Ok(words)
}
