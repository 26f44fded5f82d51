//! Going through members or keys with a cursor: `SCAN` and `SCANKEYS`.

use super::common::{COUNT, read};
use super::rows::{Columns, WITH_VALUES};
use crate::args::number::{self, POSITIVE};
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::server::{
    Access, Arg, Args, Command, Context, Key, Keys, Mode, Native, OwnedStr, Replies, Reply, Str,
    Value,
};
use crate::set::SetView;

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
    run: handler!(SCAN, streamed scan),
};

fn scan(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let (key, mut columns) = (args.next("key")?, Columns::default());
    let Options { cursor, count, pattern } = options(args, |args| {
        columns.value = args.accept("WITHVALUES");
        if columns.value { Ok(()) } else { Err(args.unexpected("MATCH, COUNT or WITHVALUES")) }
    })?;
    let sent = read(ctx, key, |set| {
        let (cursor, found) = set.scan(&cursor, count, pattern)?;
        out.array(2);
        out.bulk(&cursor);
        out.rows(found.len(), columns.width());
        columns.send_rows(out, set, &found).map(drop)
    })?;
    sent.unwrap_or_else(|| {
        out.send(Reply::Array(vec![Reply::text("0"), Reply::Array(Vec::new())]))
    });
    Ok(())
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
    run: handler!(SCANKEYS, scan_keys),
};

fn scan_keys(ctx: &mut Context, args: Args<'_>) -> Result<Reply> {
    let Options { cursor, count, pattern } =
        options(args, |args| Err(args.unexpected("MATCH or COUNT")))?;
    let [count_word, count, type_word, zset, match_word] =
        ["COUNT", &count.to_string(), "TYPE", "zset", "MATCH"].map(OwnedStr::new);
    let mut native_args = vec![&*cursor, &count_word, &count, &type_word, &zset];
    native_args.extend(pattern.into_iter().flat_map(|pattern| [&*match_word, pattern]));
    let reply = ctx.read_as_caller(Native::SCAN, &native_args)?;
    let (cursor, names) = reply.value().scan_page();
    let mut found = Vec::new();
    for name in
        names.into_iter().flat_map(Value::elements).filter_map(Value::bytes).map(OwnedStr::new)
    {
        // Telling sets from other keys reads them, which SCAN does not.
        let is_live_set = SetView::recognise(&mut Key::new(ctx, &name, Mode::Background))
            .is_some_and(|mut set| set.has_live());
        if is_live_set && ctx.check_key_permissions(&[&name], Access::Read).is_ok() {
            found.push(Reply::Bulk(name));
        }
    }
    Ok(Reply::Array(vec![Reply::Bulk(cursor), Reply::Array(found)]))
}

struct Options<'a> {
    /// As the native commands spell it.
    cursor: OwnedStr,
    count: usize,
    pattern: Option<&'a Str>,
}

/// `other` reads any other word.
fn options<'a>(
    mut args: Args<'a>,
    mut other: impl FnMut(&mut Args<'a>) -> Result<()>,
) -> Result<Options<'a>> {
    let cursor = args.bytes("cursor")?;
    let cursor: u64 = number::parse(cursor).ok_or_else(|| {
        Error::invalid("cursor", cursor, "pass 0, or what the last call returned")
    })?;
    let (mut pattern, mut count) = (None, None);
    while !args.is_empty() {
        if args.accept("MATCH") {
            set_once(&mut pattern, "MATCH", args.next("a pattern")?)?;
        } else if args.accept("COUNT") {
            set_once(&mut count, "COUNT", args.count("COUNT", POSITIVE)?)?;
        } else {
            other(&mut args)?;
        }
    }
    // The server multiplies the count, and older ones overflow.
    let count = count.unwrap_or(10).min(i32::MAX as usize);
    Ok(Options { cursor: OwnedStr::new(cursor.to_string()), count, pattern })
}
