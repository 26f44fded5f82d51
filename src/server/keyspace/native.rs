//! The native commands that the module depends on. Each one's type says whether it writes, so code
//! that has only a [`Key`](crate::server::Key) cannot run one that does.

use std::ffi::CStr;
use std::marker::PhantomData;

#[derive(Clone, Copy)]
pub enum Reads {}

#[derive(Clone, Copy)]
pub enum Writes {}

#[derive(Clone, Copy)]
pub struct Native<Effect>(&'static CStr, PhantomData<Effect>);

impl<Effect> Native<Effect> {
    pub(in crate::server) fn name(self) -> &'static CStr {
        self.0
    }
}

macro_rules! natives {
    ($effect:ident: $($name:ident = $text:literal,)*) => {
        impl Native<$effect> {
            $(pub const $name: Self = Self($text, PhantomData);)*
        }
    };
}

natives! {
    Reads:
    CLIENT = c"CLIENT",
        CLUSTER = c"CLUSTER",
    EXISTS = c"EXISTS",
    HELLO = c"HELLO",
    INFO = c"INFO",
    SCAN = c"SCAN",
    SMEMBERS = c"SMEMBERS",
    SMISMEMBER = c"SMISMEMBER",
    XINFO = c"XINFO",
    ZCOUNT = c"ZCOUNT",
    ZRANGE = c"ZRANGE",
    ZRANK = c"ZRANK",
    ZSCAN = c"ZSCAN",
}

natives! {
    Writes:
    HDEL = c"HDEL",
    PERSIST = c"PERSIST",
    PEXPIREAT = c"PEXPIREAT",
    PUBLISH = c"PUBLISH",
    SREM = c"SREM",
    UNLINK = c"UNLINK",
    XADD = c"XADD",
    XSETID = c"XSETID",
    ZADD = c"ZADD",
    ZREM = c"ZREM",
    ZREMRANGEBYRANK = c"ZREMRANGEBYRANK",
    ZREMRANGEBYSCORE = c"ZREMRANGEBYSCORE",
}

/// The load fails if `rename-command` has touched one of these. The list must never grow, or an
/// upgrade would stop a server that starts today. Any other fails only what needs it.
pub(super) const REQUIRED: [&CStr; 13] = [
    Native::PUBLISH.0,
    Native::SMEMBERS.0,
    Native::SMISMEMBER.0,
    Native::UNLINK.0,
    Native::XADD.0,
    Native::ZADD.0,
    Native::ZCOUNT.0,
    Native::ZRANGE.0,
    Native::ZRANK.0,
    Native::ZREM.0,
    Native::ZREMRANGEBYRANK.0,
    Native::ZREMRANGEBYSCORE.0,
    Native::ZSCAN.0,
];
