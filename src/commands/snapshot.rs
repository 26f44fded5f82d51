//! `SNAPSHOT`: where a reader of the feed starts.

use super::read;
use super::rows::{Columns, WITH_VALUES};
use crate::config;
use crate::error::{Error, Quoted, Result};
use crate::server::{Access, Arg, Args, Command, Context, Keys, Reply};
use crate::set::{feed, feed_reset};

/// `EXPSET.SNAPSHOT key feed [WITHVALUES]`
pub const SNAPSHOT: Command = Command {
    name: c"expset.snapshot",
    summary: c"Returns a set's members, and the id in its feed after which their changes follow.",
    complexity: c"O(log N + M) for M members returned",
    since: c"0.2.0",
    arity: -3,
    fast: false,
    access: Access::AddAndRead,
    keys: Keys::FirstAndFeed,
    args: &[Arg::KEY, Arg::key(c"feed", 1), WITH_VALUES],
    run: handler!(snapshot),
};

fn snapshot(ctx: &mut Context, mut args: Args<'_>) -> Result<Reply> {
    let (key, feed) = (args.next("key")?, args.next("feed")?);
    let with_values = args.option("WITHVALUES", |_| Ok(()))?.is_some();
    let ruled =
        config::rule_for(ctx.db(), key.bytes()).and_then(|rule| rule.feed_name(key.bytes()));
    let ruled = ruled.filter(|name| name != key.bytes());
    if ruled.as_deref() != Some(feed.bytes()) {
        return Err(Error::WrongFeed(ruled.as_deref().map(Quoted::new)));
    }
    // A key of the wrong type must not leave a feed behind. And only a set that is tracked gets a
    // `reset` when it goes.
    if let Some(mut set) = read(ctx, key)? {
        set.reset_feed_if_unknown();
    }
    feed_reset::write_if_owed(ctx, key);
    let id = Some(Reply::Bulk(feed::position(ctx, feed)?));
    let Some(mut set) = read(ctx, key)? else {
        return Ok(Reply::Array(Vec::new()).paired_after(id));
    };
    // The feed has yet to say that they expired.
    set.include_expired();
    let order = set.order()?;
    if !with_values {
        return set.page_reply(&order, 0..order.len(), false, id);
    }
    let members = set.page(&order, 0..order.len())?;
    Ok(Columns::values_if(true).reply(&mut set, members)?.paired_after(id))
}
