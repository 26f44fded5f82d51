//! For a feed's readers: `SNAPSHOT` and `FEEDCHECK`.

use super::common::{NUMKEYS, counted_keys, read};
use super::rows::{Columns, WITH_VALUES};
use crate::args::number::NOT_NEGATIVE;
use crate::args::set_once;
use crate::error::{Error, Result};
use crate::format::stream_id::StreamId;
use crate::notify::position::{self, Position};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Replies, Reply};

const POSITIONS: Arg =
    Arg::block(c"position", &[Arg::integer(c"epoch"), Arg::string(c"id")]).repeated();

/// `EXPSET.SNAPSHOT key feed [WITHVALUES] [WITHEPOCH]`
pub const SNAPSHOT: Command = Command {
    name: c"expset.snapshot",
    summary: c"Returns a set's members, and the id in its feed after which their changes follow.",
    complexity: c"O(log N + M) for M members returned",
    since: c"0.2.0",
    arity: -3,
    fast: false,
    access: Access::AddAndRead,
    keys: Keys::FirstAndFeed,
    args: &[Arg::KEY, Arg::key(c"feed", 1), WITH_VALUES, Arg::token(c"WITHEPOCH").optional()],
    run: handler!(SNAPSHOT, streamed snapshot),
};

fn snapshot(ctx: &mut Context, mut args: Args<'_>, out: &mut Replies) -> Result<()> {
    let (key, feed) = (args.next("key")?, args.next("feed")?);
    let (mut with_values, mut with_epoch) = (None, None);
    while !args.is_empty() {
        if args.accept("WITHVALUES") {
            set_once(&mut with_values, "WITHVALUES", ())?;
        } else if args.accept("WITHEPOCH") {
            set_once(&mut with_epoch, "WITHEPOCH", ())?;
        } else {
            return Err(args.unexpected("WITHVALUES or WITHEPOCH"));
        }
    }
    let Position { epoch, id } = position::for_snapshot(ctx, key, feed)?;
    out.array(2 + usize::from(with_epoch.is_some()));
    out.send(Reply::text(&id.to_string()));
    let listed = read(ctx, key, |set| {
        // The feed has yet to say that they expired.
        let mut set = set.with_expired();
        let order = set.order()?;
        Columns::values_if(with_values.is_some()).send_list(
            out,
            &mut set,
            &order,
            0..order.len(),
            false,
        )
    })?;
    listed.unwrap_or_else(|| out.array(0));
    with_epoch.inspect(|()| out.send(Reply::Integer(epoch)));
    Ok(())
}

/// `EXPSET.FEEDCHECK numkeys feed [feed ...] epoch id [epoch id ...]`
pub const FEEDCHECK: Command = Command {
    name: c"expset.feedcheck",
    summary: c"Says for each feed whether it still has every change after a reader's id.",
    complexity: c"O(1) for each feed",
    since: c"0.3.0",
    arity: -5,
    fast: false,
    access: Access::Read,
    keys: Keys::CountedThenOptions,
    args: &[NUMKEYS, Arg::key(c"feed", 0).repeated(), POSITIONS],
    run: handler!(FEEDCHECK, feed_check),
};

fn feed_check(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let feeds = counted_keys(ctx, &mut args, Access::Read)?;
    let positions = feeds.iter().map(|_| next_position(&mut args)).collect::<Result<Vec<_>>>()?;
    args.finish()?;
    let verdict =
        |(feed, position): (&&_, _)| position::is_intact(ctx, feed, position).map(Reply::from);
    feeds.iter().zip(positions).map(verdict).collect::<Result<_>>().map(Reply::Array)
}

fn next_position(args: &mut Args<'_>) -> Result<Position> {
    let (epoch, word) =
        (args.integer("epoch", NOT_NEGATIVE)?, args.bytes("an id after the epoch")?);
    let why = "pass the id from EXPSET.SNAPSHOT, or that of the last entry read";
    Ok(Position {
        epoch,
        id: StreamId::parse(word).ok_or_else(|| Error::invalid("id", word, why))?,
    })
}
