//! Declaring a command. One declaration gives its arity, flags, key specs, ACL categories and docs.

use std::ffi::{CStr, c_int};

use redis_module::raw;

use super::dispatch::EntryPoint;
use crate::args::number::{self, POSITIVE};
use crate::server::Str;

pub struct Command {
    pub name: &'static CStr,
    pub summary: &'static CStr,
    pub complexity: &'static CStr,
    /// The first version of the module to have the command.
    pub since: &'static CStr,
    /// As in `COMMAND INFO`: it counts the name, and a negative one is a minimum.
    pub arity: c_int,
    pub fast: bool,
    pub access: Access,
    pub keys: Keys,
    pub args: &'static [Arg],
    pub run: EntryPoint,
}

/// What a command does to its keys. Flags, key specs and ACL categories all follow from it.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Reveals only size or membership, like `SCARD`.
    Inspect,
    Read,
    /// The same, and it can block the client.
    WaitToRead,
    /// Reads the names of keys, like `SCAN`.
    ListKeys,
    Add,
    /// It may add or only remove, so the handler checks `maxmemory` itself.
    Adjust,
    AddAndRead,
    /// The same, and it can block the client.
    Wait,
    Remove,
    RemoveAndRead,
}

impl Access {
    pub(in crate::server) fn key_flags(self) -> u32 {
        use raw::{
            REDISMODULE_CMD_KEY_ACCESS as ACCESS, REDISMODULE_CMD_KEY_DELETE as DELETE,
            REDISMODULE_CMD_KEY_RO as RO, REDISMODULE_CMD_KEY_RW as RW,
            REDISMODULE_CMD_KEY_UPDATE as UPDATE,
        };
        match self {
            Self::Inspect | Self::ListKeys => RO,
            Self::Read | Self::WaitToRead => RO | ACCESS,
            Self::Add | Self::Adjust => RW | UPDATE,
            Self::AddAndRead | Self::Wait => RW | UPDATE | ACCESS,
            Self::Remove => RW | DELETE,
            Self::RemoveAndRead => RW | DELETE | ACCESS,
        }
    }

    /// The command flags and the ACL categories.
    pub(in crate::server) fn class(self) -> (&'static str, &'static CStr) {
        match self {
            Self::Inspect | Self::Read => ("readonly", c"read sortedset"),
            Self::WaitToRead => ("readonly blocking", c"read sortedset blocking"),
            Self::ListKeys => ("readonly", c"read sortedset keyspace"),
            Self::Add | Self::AddAndRead => ("write deny-oom", c"write sortedset"),
            Self::Wait => ("write deny-oom blocking", c"write sortedset blocking"),
            Self::Adjust | Self::Remove | Self::RemoveAndRead => ("write", c"write sortedset"),
        }
    }
}

/// Where a command's keys are.
///
/// No command may use the `getkeys-api` flag: Redis 8 and Valkey run that callback on IO threads,
/// where it crashes them. What key specs cannot say, the handler checks itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    None,
    First,
    /// The second is a stream that the command may create.
    FirstAndFeed,
    /// After a `numkeys`, up to the last argument.
    Counted,
    /// After a `numkeys`, and before options. A cluster sees only the first.
    CountedThenOptions,
}

impl Keys {
    /// The keys among a command's arguments. There are none if the arguments are wrong.
    pub fn find<'a>(self, args: &'a [&'a Str]) -> &'a [&'a Str] {
        let keys = match (self, args) {
            (Self::First, _) => args.get(..1),
            (Self::FirstAndFeed, _) => args.get(..2),
            (Self::Counted | Self::CountedThenOptions, [count, rest @ ..]) => {
                let count = number::integer(count.bytes(), "numkeys", POSITIVE);
                count.ok().and_then(|count| rest.get(..count.try_into().ok()?))
            }
            _ => None,
        };
        keys.unwrap_or_default()
    }
}

/// An argument, for `COMMAND DOCS`.
#[derive(Clone, Copy)]
pub struct Arg {
    pub(in crate::server) name: &'static CStr,
    pub(in crate::server) arg_type: raw::RedisModuleCommandArgType,
    pub(in crate::server) token: Option<&'static CStr>,
    pub(in crate::server) flags: u32,
    /// Which of the command's key specs covers it, or -1.
    pub(in crate::server) key_spec: c_int,
    pub(in crate::server) parts: &'static [Arg],
}

impl Arg {
    pub const KEY: Self = Self::key(c"key", 0);

    pub const fn key(name: &'static CStr, key_spec: c_int) -> Self {
        Self {
            key_spec,
            ..Self::new(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY, &[])
        }
    }

    const fn new(
        name: &'static CStr,
        arg_type: raw::RedisModuleCommandArgType,
        parts: &'static [Self],
    ) -> Self {
        Self { name, arg_type, token: None, flags: 0, key_spec: -1, parts }
    }

    pub const fn string(name: &'static CStr) -> Self {
        Self::new(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING, &[])
    }

    pub const fn pattern(name: &'static CStr) -> Self {
        Self::new(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PATTERN, &[])
    }

    pub const fn integer(name: &'static CStr) -> Self {
        Self::new(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER, &[])
    }

    pub const fn double(name: &'static CStr) -> Self {
        Self::new(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE, &[])
    }

    pub const fn token(token: &'static CStr) -> Self {
        Self::new(token, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN, &[])
            .after(token)
    }

    pub const fn one_of(name: &'static CStr, parts: &'static [Self]) -> Self {
        Self::new(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF, parts)
    }

    pub const fn block(name: &'static CStr, parts: &'static [Self]) -> Self {
        Self::new(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK, parts)
    }

    pub const fn after(self, token: &'static CStr) -> Self {
        Self { token: Some(token), ..self }
    }

    pub const fn optional(self) -> Self {
        Self { flags: self.flags | raw::REDISMODULE_CMD_ARG_OPTIONAL, ..self }
    }

    pub const fn repeated(self) -> Self {
        Self { flags: self.flags | raw::REDISMODULE_CMD_ARG_MULTIPLE, ..self }
    }

    /// As a syntax line has it.
    pub fn syntax(&self) -> String {
        let parts: Vec<_> = self.parts.iter().map(Self::syntax).collect();
        let body = match self.arg_type {
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN => None,
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF => Some(parts.join("|")),
            raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK => Some(parts.join(" ")),
            _ => Some(self.name.to_string_lossy().into_owned()),
        };
        let token = self.token.map(|token| token.to_string_lossy().into_owned());
        let once = Vec::from_iter(token.into_iter().chain(body)).join(" ");
        match self.flags {
            raw::REDISMODULE_CMD_ARG_OPTIONAL => format!("[{once}]"),
            raw::REDISMODULE_CMD_ARG_MULTIPLE => format!("{once} [{once} ...]"),
            _ if self.arg_type == raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF => {
                format!("({once})")
            }
            _ => once,
        }
    }
}
