//! Finding a set's feed or linked key. No command declares them, so the server has not checked them.

use crate::config;
use crate::rules::Rule;
use crate::rules::slot::key_slot;
use crate::server::{Context, Key, KeyType, Mode, OwnedStr, Str};

pub enum Location {
    Here(OwnedStr, KeyType),
    Missing,
    /// It is not here, and may be on the other node of a slot migration.
    Moving,
    /// The rule gives this key no name that could be used, for this reason.
    Unusable(&'static str),
}

pub const MOVING: &str = "its slot is half migrated";

/// `name` is what the rule makes of `key`.
pub fn locate(ctx: &mut Context, key: &Str, name: Option<Vec<u8>>) -> Location {
    let Some(name) = name else {
        return Location::Unusable("its name needs a hash tag, and the key has none");
    };
    if name == key.bytes() {
        return Location::Unusable("its name is the set's own");
    }
    // During a command the server looks for every key in that command's slot.
    if config::in_cluster() && key_slot(&name) != key_slot(key.bytes()) {
        return Location::Unusable("its name is in another slot than the key");
    }
    let name = OwnedStr::new(name);
    let key_type = Key::new(ctx, &name, Mode::Background).key_type();
    match key_type {
        KeyType::Missing if config::in_cluster() && !ctx.serves(&[key, &name]) => Location::Moving,
        KeyType::Missing => Location::Missing,
        _ => Location::Here(name, key_type),
    }
}

/// Whether the feed or a linked key may be on another node for now.
pub fn any_is_moving(ctx: &mut Context, key: &Str, rule: &Rule) -> bool {
    let mut names = rule.notify.feed.iter().map(|feed| &feed.name).chain(&rule.notify.links);
    config::in_cluster()
        && names.any(|name| {
            matches!(locate(ctx, key, rule.name_for(name, key.bytes())), Location::Moving)
        })
}

/// Whether the rule's feed exists, or may. Until it does, nobody is reading.
pub fn has_feed(ctx: &mut Context, key: &Str, rule: &Rule) -> bool {
    rule.notify.feed.is_some()
        && !matches!(locate(ctx, key, rule.feed_name(key.bytes())), Location::Missing)
}
