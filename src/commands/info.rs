//! `INFO`: the one command that shows what is stored as well as what is live.

use super::read;
use crate::model::error::Result;
use crate::model::layout::Kind;
use crate::model::rules::adopt_clause;
use crate::server::{Args, Context, Reply};
use crate::set::ExpiringSet;

pub fn info(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, now) = (args.next("key")?, ctx.now());
    let preview = args.option("ADOPT", adopt_clause)?;
    let set = match preview {
        Some(layout) => ExpiringSet::preview(ctx, key, layout, now)?,
        None => read(ctx, key)?,
    };
    let Some(mut set) = set else { return Ok(Reply::Nil) };
    let source = match (preview, set.has_header()) {
        (Some(_), _) => "preview",
        (None, true) => "header",
        (None, false) => "rule",
    };
    let layout = set.layout();
    let live = set.live_count()?;
    Ok(Reply::Map(vec![
        ("source", Reply::text(source)),
        ("kind", Reply::text(if layout.kind == Kind::Window { "window" } else { "deadline" })),
        ("unit", Reply::text(layout.unit.name())),
        ("window_ms", Reply::Integer(layout.window)),
        ("live", live.into()),
        ("expired", (set.stored_count() - live).into()),
        ("persistent", (live - set.pending_count()?).into()),
        ("next_expiry_ms", Reply::Integer(set.next_deadline().counted_from(set.now()))),
    ]))
}
