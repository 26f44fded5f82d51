//! Running and replicating the server's own commands.

use std::ffi::{CStr, c_char};
use std::io;
use std::marker::PhantomData;
use std::ptr::NonNull;

use redis_module::raw::{self, RedisModuleCallReply};

use super::native::{Native, REQUIRED, Reads, Writes};
use super::own_writes::ignoring_events_on;
use crate::db::Db;
use crate::error::{Error, Result};
use crate::format::header;
use crate::server::version::is_7_2_or_later;
use crate::server::{Context, OwnedStr, Str};

impl Context {
    /// Runs a command that only reads. Its reply is in RESP2.
    pub fn read(&mut self, command: Native<Reads>, args: &[&Str]) -> Result<CallReply> {
        self.call(command, c"Ev", args)
    }

    /// Runs and replicates a command that writes to `args[0]`. ACLs and `maxmemory` do not apply.
    pub fn write(&mut self, command: Native<Writes>, args: &[&Str]) -> Result<CallReply> {
        ignoring_events_on(args[0], || self.call(command, c"!Ev", args))
    }

    /// Asks whether a client could write to `key` now. Key handles skip these checks: slot
    /// ownership, the cluster's state, `min-replicas-to-write` and disk errors.
    pub fn check_writable(&mut self, key: &Str) -> Result<()> {
        // The range is empty, because 7.0 has no dry run and really runs the command.
        let args = [key, &OwnedStr::integer(1), &OwnedStr::integer(0)];
        if !is_7_2_or_later() {
            return self.call(Native::ZREMRANGEBYRANK, c"SEv", &args).map(drop);
        }
        // A dry run replies only to refuse.
        let refusal = self.try_call(Native::ZREMRANGEBYRANK.name(), c"DSEv", &args);
        refusal.map_or(Ok(()), |reply| reply.checked().map(drop))
    }

    /// Fails if the server would now refuse a `deny-oom` command on `key`.
    pub fn check_memory(&mut self, key: &Str) -> Result<()> {
        if !self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_OOM) {
            return Ok(());
        }
        // A server that evicts is often a little over. Only it knows whether it can make room, and
        // no score is less than -inf, so this changes nothing.
        if self.has_any_flag(raw::REDISMODULE_CTX_FLAGS_EVICT) {
            let [xx, gt, score] = ["XX", "GT", "-inf"].map(OwnedStr::new);
            let args = [key, &xx, &gt, &score, &OwnedStr::new(header::NAME)];
            if !self.call(Native::ZADD, c"MEv", &args).is_err_and(|error| error.is_refusal("OOM")) {
                return Ok(());
            }
        }
        Err(Error::OutOfMemory)
    }

    /// Sends a command to replicas and the AOF without running it.
    pub(in crate::server) fn replicate(&self, command: Native<Writes>, args: &[&Str]) {
        // SAFETY: `s` takes a string, and `v` an array of them and its length. The one failure is
        // an unknown command, which `missing_native` ruled out at load.
        unsafe {
            let (replicate, name) = (api!(RedisModule_Replicate), command.name().as_ptr());
            match args {
                // The usual `UNLINK` and `ZADD`, for which `v` would cost the server a reallocation.
                [key] => replicate(self.raw, name, c"s".as_ptr(), key.raw()),
                [key, score, member] => {
                    replicate(self.raw, name, c"sss".as_ptr(), key.raw(), score.raw(), member.raw())
                }
                _ => replicate(self.raw, name, c"v".as_ptr(), args.as_ptr(), args.len()),
            }
        };
    }

    /// False if `rename-command` has taken the command away.
    pub fn has_command<Effect>(&mut self, command: Native<Effect>) -> bool {
        self.has_command_named(command.name())
    }

    fn has_command_named(&mut self, name: &CStr) -> bool {
        // With no arguments the error is about either the name or the arity.
        self.try_call(name, c"v", &[]).is_some()
            || io::Error::last_os_error().kind() != io::ErrorKind::NotFound
    }

    pub(in crate::server) fn missing_native(&mut self) -> Option<&'static CStr> {
        REQUIRED.into_iter().find(|name| !self.has_command_named(name))
    }

    /// Whether this node serves all of `keys` now. In a cluster it does not if their slot belongs
    /// to another node, or is half migrated and one of them is missing here.
    pub fn serves(&mut self, keys: &[&Str]) -> bool {
        self.read(Native::EXISTS, keys).is_ok() || !self.has_command(Native::EXISTS)
    }

    /// The databases that hold keys. Selecting each to find out would make Valkey allocate it.
    pub fn databases_in_use(&mut self) -> Vec<Db> {
        let Ok(info) = self.read(Native::INFO, &[&OwnedStr::new("keyspace")]) else {
            return (0..).take_while(|db| self.select(*db)).collect();
        };
        let text = String::from_utf8_lossy(info.value().bytes().unwrap_or_default());
        text.lines()
            .filter_map(|line| line.strip_prefix("db")?.split_once(':')?.0.parse().ok())
            .collect()
    }

    fn call<Effect>(
        &mut self,
        command: Native<Effect>,
        format: &CStr,
        args: &[&Str],
    ) -> Result<CallReply> {
        let reply = self.try_call(command.name(), format, args);
        reply.ok_or_else(|| Error::Refused(io::Error::last_os_error().to_string()))?.checked()
    }

    pub(in crate::server) fn try_call(
        &mut self,
        command: &CStr,
        format: &CStr,
        args: &[&Str],
    ) -> Option<CallReply> {
        // SAFETY: every format in this file is flags and one `v`, which takes an array of strings
        // and its length. `&mut self` shows that no key is open.
        let reply = unsafe {
            api!(RedisModule_Call)(
                self.raw,
                command.as_ptr(),
                format.as_ptr(),
                args.as_ptr(),
                args.len(),
            )
        };
        NonNull::new(reply).map(CallReply)
    }
}

/// Freeing it uses the context, so it must not outlive the callback. It is not `Send`.
pub struct CallReply(pub(in crate::server) NonNull<RedisModuleCallReply>);

impl CallReply {
    pub fn value(&self) -> Value<'_> {
        Value(self.0, PhantomData)
    }

    fn protocol(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the reply is live, and owns the `len` bytes of its protocol.
        unsafe { bytes_at(api!(RedisModule_CallReplyProto)(self.0.as_ptr(), &mut len), len) }
            .unwrap_or_default()
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.protocol().len()
    }

    /// Looks at the first byte only: asking for the type would parse a reply that may be large.
    pub(in crate::server) fn checked(self) -> Result<Self> {
        match self.protocol() {
            [b'-', message @ ..] => Err(Error::from_native(message.trim_ascii())),
            _ => Ok(self),
        }
    }
}

impl Drop for CallReply {
    fn drop(&mut self) {
        // SAFETY: this is a root reply, and no `Value` borrows it any more.
        unsafe { api!(RedisModule_FreeCallReply)(self.0.as_ptr()) }
    }
}

/// A reply or one of its elements.
#[derive(Clone, Copy)]
pub struct Value<'r>(NonNull<RedisModuleCallReply>, PhantomData<&'r CallReply>);

impl<'r> Value<'r> {
    /// Negative if the value is not an integer.
    pub fn integer(self) -> i64 {
        // SAFETY: the reply is live, and the server checks its type.
        unsafe { api!(RedisModule_CallReplyInteger)(self.0.as_ptr()) }
    }

    /// `None` if the value is not a string.
    pub fn bytes(self) -> Option<&'r [u8]> {
        let mut len = 0;
        // SAFETY: the result is null, or `len` bytes that the root reply owns.
        unsafe { bytes_at(api!(RedisModule_CallReplyStringPtr)(self.0.as_ptr(), &mut len), len) }
    }

    /// The next cursor and the page, of a reply to `SCAN` or the like.
    pub fn scan_page(self) -> (OwnedStr, Option<Self>) {
        let mut parts = self.elements();
        (OwnedStr::new(parts.next().and_then(Self::bytes).unwrap_or(b"0")), parts.next())
    }

    /// Empty if the value is not an array.
    pub fn elements(self) -> impl Iterator<Item = Self> {
        (0..).map_while(move |index| {
            // SAFETY: the result is null past the end, or an element that the root reply owns.
            let element =
                unsafe { api!(RedisModule_CallReplyArrayElement)(self.0.as_ptr(), index) };
            Some(Self(NonNull::new(element)?, PhantomData))
        })
    }
}

/// # Safety
///
/// `start` must be null, or point to `len` bytes that live for `'a`.
unsafe fn bytes_at<'a>(start: *const c_char, len: usize) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for the bytes.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), len) })
}
