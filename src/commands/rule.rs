//! `RULE`: what the rules make of a key.

use crate::config;
use crate::error::Result;
use crate::rules::KeyTemplate;
use crate::server::{Access, Arg, Args, Command, Context, Keys, OwnedStr, Reply};

/// `EXPSET.RULE key`
pub const RULE: Command = Command {
    name: c"expset.rule",
    summary: c"Returns the rule that decides for a key, and the names that it makes of it.",
    complexity: c"O(R) for R rules",
    since: c"0.2.0",
    arity: 2,
    fast: false,
    access: Access::Inspect,
    keys: Keys::First,
    args: &[Arg::KEY],
    run: handler!(RULE, rule),
};

fn rule(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let key = args.bytes("key")?;
    let Some(rule) = config::rule_for(ctx.db(), key) else { return Ok(Reply::Nil) };
    let named = |template: Option<&KeyTemplate>| {
        let name = template.and_then(|template| rule.name_for(template, key));
        name.map_or(Reply::Nil, |name| Reply::Bulk(OwnedStr::new(name)))
    };
    Ok(Reply::Map(vec![
        ("number", rule.number.into()),
        ("rule", Reply::Bulk(OwnedStr::new(&rule.text))),
        ("stream", named(rule.notify.stream.as_ref().map(|stream| &stream.name))),
        ("feed", named(rule.notify.feed.as_ref().map(|feed| &feed.name))),
        ("links", Reply::Array(rule.notify.links.iter().map(Some).map(named).collect())),
    ]))
}
