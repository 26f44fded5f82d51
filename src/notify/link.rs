//! `LINK`: a member that leaves the set also leaves a native hash, set or sorted set.

use super::target::{Location, MOVING, locate};
use crate::plan::Departure;
use crate::rules::Rule;
use crate::server::{Context, Key, KeyType, Mode, Native, Str};
use crate::set::SetView;
use crate::stats::LINK_ERRORS;

pub fn remove_departed(ctx: &mut Context, key: &Str, rule: &Rule, departures: &[Departure]) {
    for link in rule.notify.links.iter().filter(|_| !departures.is_empty()) {
        let location = locate(ctx, key, rule.name_for(link, key.bytes()));
        if let Err(why) = remove_from(ctx, location, departures) {
            let what = format_args!("members stayed in a linked key: {why}");
            LINK_ERRORS.add_and_warn(departures.len(), key.bytes(), what);
        }
    }
}

/// The native command brings the keyspace event, `WATCH`, invalidation and replication with it.
fn remove_from(
    ctx: &mut Context,
    location: Location,
    departures: &[Departure],
) -> Result<(), String> {
    let (name, key_type) = match location {
        Location::Here(name, key_type) => (name, key_type),
        Location::Missing => return Ok(()),
        Location::Moving => return Err(MOVING.into()),
        Location::Unusable(why) => return Err(why.into()),
    };
    let command = match key_type {
        KeyType::Hash => Native::HDEL,
        KeyType::Set => Native::SREM,
        KeyType::SortedSet
            if SetView::recognise(&mut Key::new(ctx, &name, Mode::Background)).is_none() =>
        {
            Native::ZREM
        }
        KeyType::SortedSet => return Err("it is an expiring set itself".into()),
        _ => return Err("it is no hash, set or sorted set".into()),
    };
    let members = departures.iter().map(|departure| &*departure.member);
    let args: Vec<&Str> = [&*name].into_iter().chain(members).collect();
    ctx.write(command, &args).map(drop).map_err(|error| error.to_string())
}
