//! The servers and the ways of storing expiring members that are compared.

use std::ops::Range;
use std::process::{Command, Stdio};

use harness::{Server, Setup};

use crate::load::member;

#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Expset,
    SortedSet,
    Hash,
    ValkeyHash,
    /// Set members with a ttl of their own, from Redis 8.12.
    Set,
}

impl Store {
    /// The native expiry that the servers at hand have.
    pub fn native() -> Vec<Self> {
        let has = |store: &Self| {
            let command = if *store == Self::Set { "SADDEX" } else { "HSETEX" };
            let found = store.start().has_command(command);
            if !found {
                eprintln!("  left out: this server has no {command}");
            }
            found
        };
        [Self::Hash, Self::ValkeyHash, Self::Set].into_iter().filter(has).collect()
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Expset => "expset",
            Self::SortedSet => "bare sorted set",
            Self::Hash => "hash fields",
            Self::ValkeyHash => "hash fields, Valkey",
            Self::Set => "SADDEX",
        }
    }

    /// Only expset's server has the module.
    pub fn setup(self) -> Setup {
        match self {
            Self::Expset => Setup::default(),
            Self::ValkeyHash => valkey().without_module(),
            _ => Setup::default().without_module(),
        }
    }

    pub fn start(self) -> Server {
        self.setup().start()
    }

    /// Commands that give `key` the members with these numbers, all due at `deadline`.
    pub fn fill(
        self,
        key: String,
        members: Range<usize>,
        deadline: i64,
    ) -> impl Iterator<Item = String> {
        members.clone().step_by(100).map(move |start| {
            let names: Vec<_> = (start..members.end.min(start + 100)).map(member).collect();
            let (count, scored) = (names.len(), || names.join(&format!(" {deadline} ")));
            match self {
                Self::Expset => format!("ZADD {key} -1e15 __expset__ {deadline} {}", scored()),
                Self::SortedSet => format!("ZADD {key} {deadline} {}", scored()),
                Self::Hash | Self::ValkeyHash => {
                    format!("HSETEX {key} PXAT {deadline} FIELDS {count} {} 1", names.join(" 1 "))
                }
                Self::Set => {
                    format!("SADDEX {key} PXAT {deadline} MEMBERS {count} {}", names.join(" "))
                }
            }
        })
    }

    /// Adds or renews a member, for `ttl` ms from `now`.
    pub fn add(self, key: &str, member: &str, ttl: i64, now: i64) -> String {
        match self {
            Self::Expset => format!("EXPSET.ADD {key} {member} {}", ttl / 1000),
            Self::SortedSet => format!("ZADD {key} {} {member}", now + ttl),
            Self::Hash | Self::ValkeyHash => {
                format!("HSETEX {key} EX {} FIELDS 1 {member} 1", ttl / 1000)
            }
            Self::Set => format!("SADDEX {key} EX {} MEMBERS 1 {member}", ttl / 1000),
        }
    }

    /// The commands that test a member, count the members and list them.
    pub fn reads(self, key: &str, member: &str, now: i64) -> [String; 3] {
        let [test, count, list] = match self {
            Self::Expset => ["EXPSET.ISMEMBER", "EXPSET.CARD", "EXPSET.MEMBERS"],
            Self::SortedSet => ["ZSCORE", "ZCOUNT", "ZRANGEBYSCORE"],
            Self::Hash | Self::ValkeyHash => ["HEXISTS", "HLEN", "HKEYS"],
            Self::Set => ["SISMEMBER", "SCARD", "SMEMBERS"],
        };
        let range = if self == Self::SortedSet { format!(" ({now} +inf") } else { String::new() };
        [
            format!("{test} {key} {member}"),
            format!("{count} {key}{range}"),
            format!("{list} {key}{range}"),
        ]
    }
}

pub fn valkey() -> Setup {
    Setup::default().binary(std::env::var("VALKEY_SERVER").expect("VALKEY_SERVER"))
}

/// Loads a Lua script that starts with `now` in ms, and returns how to call it on `keys`.
pub fn lua(server: &Server, keys: &[&str], body: &str) -> String {
    let script = format!(
        "local t = redis.call('TIME') local now = t[1] * 1000 + math.floor(t[2] / 1000) {body}"
    );
    let sha = server.run_bytes(&[b"SCRIPT", b"LOAD", script.as_bytes()]).text();
    format!("EVALSHA {sha} {} {}", keys.len(), keys.join(" "))
}

pub const LUA_ADD: &str = "local old = redis.call('ZSCORE', KEYS[1], ARGV[1])
    redis.call('ZADD', KEYS[1], now + ARGV[2] * 1000, ARGV[1])
    return old and tonumber(old) > now and 0 or 1";

/// In the order of [`Store::reads`].
pub const LUA_READS: [&str; 3] = [
    "local score = redis.call('ZSCORE', KEYS[1], ARGV[1]) return score and tonumber(score) > now and 1 or 0",
    "return redis.call('ZCOUNT', KEYS[1], now + 1, '+inf')",
    "return redis.call('ZRANGEBYSCORE', KEYS[1], now + 1, '+inf')",
];

/// The usual sliding log. Its caller supplies a unique name.
pub const LUA_ALLOW: &str = "local limit, window = tonumber(ARGV[1]), ARGV[2] * 1000
    redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - window)
    local used = redis.call('ZCARD', KEYS[1])
    if used >= limit then
        return {0, 0, redis.call('ZRANGE', KEYS[1], 0, 0, 'WITHSCORES')[2] + window - now}
    end
    redis.call('ZADD', KEYS[1], now, ARGV[3])
    redis.call('PEXPIRE', KEYS[1], window)
    return {1, limit - used - 1, 0}";

/// Runs a line of bash in the project's root, and returns what it printed.
pub fn shell(line: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-ec", line]).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    let output = bash.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "{line}");
    String::from_utf8(output.stdout).unwrap()
}
