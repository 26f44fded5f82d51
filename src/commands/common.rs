//! The arguments that several commands take, and their ways to open a set.

use crate::args::number::POSITIVE;
use crate::config;
use crate::error::{Error, Result};
use crate::format::call::MAX_ID_BYTES;
use crate::format::header;
use crate::format::layout::Kind;
use crate::format::record::{MAX_HOLDER_BYTES, MAX_VALUE_BYTES};
use crate::format::time::Millis;
use crate::rules::slot::key_slot;
use crate::server::{Access, Arg, Args, Context, Key, Mode, Str};
use crate::set::SetView;
use crate::write::SetWriter;

pub const MEMBER: Arg = Arg::string(c"member");
pub const VALUE: Arg = Arg::string(c"value");
pub const HOLDER: Arg = Arg::string(c"holder");
pub const WINDOW: Arg = Arg::double(c"window");
pub const SECONDS: Arg = Arg::double(c"seconds");
pub const COUNT: Arg = Arg::integer(c"count");
pub const WITHIN: Arg = SECONDS.after(c"WITHIN").optional();
pub const TTL: Arg = Arg::double(c"ttl");
pub const NUMKEYS: Arg = Arg::integer(c"numkeys");
pub const ID: Arg = Arg::string(c"id");
pub const INBOX_NAME: Arg = Arg::string(c"inbox");
pub const WAIT: Arg = SECONDS.after(c"WAIT");

/// `None` for a missing key.
pub fn read<T>(
    ctx: &mut Context,
    key: &Str,
    answer: impl FnOnce(&mut SetView<'_, '_>) -> Result<T>,
) -> Result<Option<T>> {
    let now = ctx.now();
    let mut key = Key::new(ctx, key, Mode::Read);
    SetView::open(&mut key, now)?.map(|mut set| answer(&mut set)).transpose()
}

/// [`read`], with the option `WITHIN`.
pub fn read_within<T>(
    ctx: &mut Context,
    key: &Str,
    within: Option<Millis>,
    answer: impl FnOnce(&mut SetView<'_, '_>) -> Result<T>,
) -> Result<Option<T>> {
    read(ctx, key, |set| {
        let Some(window) = within else { return answer(set) };
        // With no live member there is no set, and so no wrong kind.
        if set.layout().kind == Kind::Deadline && set.has_live() {
            return Err(Error::WithinOnDeadlineSet);
        }
        answer(&mut set.within(window))
    })
}

/// `None` for a missing key.
pub fn remove_from<T>(
    ctx: &mut Context,
    key: &Str,
    remove: impl FnOnce(&mut SetWriter<'_>) -> Result<T>,
) -> Result<Option<T>> {
    let now = ctx.now();
    let Some(mut set) = SetWriter::open(ctx, key, Mode::Write, now)? else { return Ok(None) };
    // Removing or changing a call, even an expired one, would falsify the totals of the others.
    if set.view().is_weighted() {
        return if set.view().has_live() { Err(Error::Weighted) } else { Ok(None) };
    }
    remove(&mut set).map(Some)
}

fn at_most<'a>(word: &'a Str, what: &'static str, max_bytes: usize) -> Result<&'a Str> {
    if word.bytes().len() > max_bytes { Err(Error::TooLong(what, max_bytes)) } else { Ok(word) }
}

pub fn value<'a>(args: &mut Args<'a>) -> Result<&'a Str> {
    at_most(args.next("a value")?, "the value", MAX_VALUE_BYTES)
}

pub fn holder<'a>(args: &mut Args<'a>) -> Result<&'a Str> {
    at_most(args.next("a holder's name")?, "the holder's name", MAX_HOLDER_BYTES)
}

pub fn new_member<'a>(args: &mut Args<'a>) -> Result<&'a Str> {
    let member = args.next("member")?;
    if member.bytes() == header::NAME { Err(Error::ReservedMember) } else { Ok(member) }
}

pub fn call_id<'a>(args: &mut Args<'a>) -> Result<&'a [u8]> {
    match at_most(args.next("an ID")?, "the ID", MAX_ID_BYTES)?.bytes() {
        [] => Err(Error::invalid("ID", b"", "it must not be empty")),
        id => Ok(id),
    }
}

/// Reads `numkeys` and the keys, and makes the checks that the server could not.
pub fn counted_keys<'a>(
    ctx: &mut Context,
    args: &mut Args<'a>,
    access: Access,
) -> Result<&'a [&'a Str]> {
    let spelling = args.rest().first().map_or(&[][..], |word| word.bytes());
    let count = args.count("numkeys", POSITIVE)?;
    let keys = args.take(count, "keys: there are fewer than numkeys says")?;
    // The server reads only plain digits. For `2.0` it finds no keys, and so checks none.
    let server_saw_keys = spelling == count.to_string().as_bytes();
    if !server_saw_keys {
        ctx.check_key_permissions(keys, access)?;
    }
    if config::in_cluster() {
        if keys.iter().any(|key| key_slot(key.bytes()) != key_slot(keys[0].bytes())) {
            return Err(Error::CrossSlot);
        }
        if !ctx.serves(keys) {
            let why = "this node cannot serve the keys, and redirects only for plain digits";
            return Err(match server_saw_keys {
                true => Error::SlotNotServed,
                false => Error::invalid("numkeys", spelling, why),
            });
        }
    }
    Ok(keys)
}
