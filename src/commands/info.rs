//! `INFO`: the one command that shows what is stored as well as what is live.

use super::common::SECONDS;
use crate::error::Result;
use crate::rules::adopt_clause;
use crate::server::{Access, Arg, Args, Command, Context, Key, Keys, Mode, Reply};
use crate::set::{SetView, Shape};

const UNIT: Arg = Arg::one_of(c"unit", &[Arg::token(c"s"), Arg::token(c"ms"), Arg::token(c"us")]);
const DEADLINE: Arg =
    Arg::block(c"deadline", &[Arg::token(c"DEADLINE"), SECONDS.after(c"GRACE").optional()]);
const KIND: Arg = Arg::one_of(c"kind", &[DEADLINE, SECONDS.after(c"WINDOW")]);
const ADOPT: Arg = Arg::block(c"preview", &[UNIT, KIND]).after(c"ADOPT").optional();

/// `EXPSET.INFO key [ADOPT s|ms|us (DEADLINE [GRACE seconds]|WINDOW seconds)]`
pub const INFO: Command = Command {
    name: c"expset.info",
    summary: c"Describes a set, or previews an ADOPT clause on any sorted set.",
    complexity: c"O(log N)",
    since: c"0.1.0",
    arity: -2,
    fast: false,
    access: Access::Read,
    keys: Keys::First,
    args: &[Arg::KEY, ADOPT],
    run: handler!(INFO, info),
};

fn info(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, now) = (args.next("key")?, ctx.now());
    let preview = args.option("ADOPT", adopt_clause)?;
    let mut key = Key::new(ctx, key, Mode::Read);
    let shape = match preview {
        Some(layout) => Shape::preview(&mut key, layout)?,
        None => Shape::of(&mut key)?,
    };
    let Some(mut set) = shape.map(|shape| SetView::new(&mut key, shape, now)) else {
        return Ok(Reply::Nil);
    };
    let source = match (preview, set.header().is_some()) {
        (Some(_), _) => "preview",
        (None, true) => "header",
        (None, false) => "rule",
    };
    let layout = set.layout();
    let live = set.live_count()?;
    Ok(Reply::Map(vec![
        ("source", Reply::text(source)),
        ("kind", Reply::text(layout.kind.name())),
        ("unit", Reply::text(layout.unit.name())),
        ("window_ms", Reply::Integer(layout.window)),
        ("live", live.into()),
        ("expired", (set.stored_count()? - live).into()),
        ("persistent", live.saturating_sub(set.pending_count()?).into()),
        ("next_expiry_ms", Reply::Integer(set.next_deadline().counted_from(set.now()))),
    ]))
}
