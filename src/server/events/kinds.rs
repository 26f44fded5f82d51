//! The events that the module hears of.

use crate::db::Db;

pub enum Event {
    /// The role has changed, or a load has begun or ended.
    RoleChanged,
    /// One of the module's.
    ConfigChanged,
    ServerConfigChanged,
    ReplicaAttached,
    /// One database, or all.
    Flushed(Option<Db>),
    Swapped(Db, Db),
    /// An atomic slot import has ended. A scan made during it did not see its keys.
    SlotsArrived,
    /// Whole slots may have gone, with no event for each key.
    SlotsLeft,
}

/// What somebody else's command did to a key. It may not have finished yet.
#[derive(Clone, Copy)]
pub enum KeyEvent<'a> {
    /// `ZADD`.
    Added,
    /// `ZINCRBY`.
    Incremented,
    /// `ZPOPMIN` and the like, and any sorted-set event that is new to us.
    Popped,
    /// `ZREM`.
    Removed,
    /// `ZREMRANGEBY*`.
    RangeRemoved,
    /// A `Z*STORE` or `GEO*STORE` replaced the value with its result.
    Stored,
    /// Another value takes the place of any that was here. It comes before `Stored`, if at all.
    /// The key must not be opened.
    Overwritten,
    /// A value of any type came to this name.
    Arrived,
    /// A value of any type has been read from an RDB.
    Loaded,
    /// `RENAME` is taking the value to this name. `Gone` follows.
    Renamed(&'a [u8]),
    /// The value may be going to another name or database, and no `Renamed` will say where.
    /// `Gone` follows.
    MaybeMoved,
    /// The key has been created or, on some servers, holds another type and has been written. It
    /// comes only after `Context::report_other_types`. The key must not be opened.
    MaybeOtherType,
    /// The key has been given a TTL. Not every server says so.
    TtlSet,
    /// The key must not be opened.
    Gone,
}

#[derive(Clone, Copy)]
pub enum Timer {
    Expiry,
    Waiters,
    Rules,
}
