//! Replies. A small one is built as a [`Reply`] and then sent. One that can be large is written
//! piece by piece, so that the server's output limit applies to it as it grows.

use std::ffi::{CString, c_long};

use redis_module::raw;

use crate::error::{Error, Result};
use crate::server::{CallReply, Context, OwnedStr, Str, Suffix, guarded};

pub enum Reply {
    Nil,
    Integer(i64),
    /// Past 2^63 it is a big number, which RESP2 sends as a string.
    Total(u128),
    Bulk(OwnedStr),
    /// A simple string. It must have no line break, so never users' bytes.
    Status(String),
    Suffix(Suffix),
    Array(Vec<Reply>),
    Map(Vec<(&'static str, Reply)>),
}

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::bytes(text)
    }

    pub fn bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self::Bulk(OwnedStr::new(bytes))
    }

    /// For inside a list, where a real error makes some clients throw.
    pub fn error_as_text(error: Error) -> Self {
        Self::bytes(error.line())
    }
}

impl From<Option<Suffix>> for Reply {
    fn from(value: Option<Suffix>) -> Self {
        value.map_or(Self::Nil, Self::Suffix)
    }
}

impl From<bool> for Reply {
    fn from(yes: bool) -> Self {
        Self::Integer(yes.into())
    }
}

impl From<usize> for Reply {
    fn from(count: usize) -> Self {
        Self::Integer(count as i64)
    }
}

const BYTES_BETWEEN_CHECKS: usize = 8 * 1024 * 1024;

/// The reply to one command. It counts the elements that its lengths have promised, so that the
/// client stays in step whatever goes wrong halfway.
///
/// A length always goes first. Filling one in afterwards rewrites a reply block, which an IO thread
/// of Valkey may be in the middle of sending.
pub struct Replies {
    /// Replying does not touch the keyspace, so this need not borrow the [`Context`].
    pub(super) ctx: *mut raw::RedisModuleCtx,
    pub(super) owed: usize,
    /// In RESP3, how many cells go into each row's own array.
    row_width: Option<usize>,
    keeps_rows_flat: bool,
    unchecked_bytes: usize,
}

impl Replies {
    /// The result must be finished within the callback. It is not `Send`.
    pub(super) fn to(ctx: &Context) -> Self {
        Self { ctx: ctx.raw, owed: 1, row_width: None, keeps_rows_flat: false, unchecked_bytes: 0 }
    }

    /// Counts one element, and the `promised` ones that are to follow it.
    fn count(&mut self, promised: usize) -> *mut raw::RedisModuleCtx {
        self.owed = self.owed + promised - 1;
        self.ctx
    }

    pub fn array(&mut self, len: usize) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplyWithArray)(self.count(len), len as c_long) };
    }

    pub fn set(&mut self, len: usize) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplyWithSet)(self.count(len), len as c_long) };
    }

    /// Starts a table, which is flat in RESP2, like `WITHSCORES`. Each row starts with [`Self::row`].
    pub fn rows(&mut self, count: usize, width: usize) {
        // SAFETY: the context is valid.
        let flags = || unsafe { api!(RedisModule_GetContextFlags)(self.ctx) } as u32;
        let nested =
            width > 1 && !self.keeps_rows_flat && flags() & raw::REDISMODULE_CTX_FLAGS_RESP3 != 0;
        self.row_width = nested.then_some(width);
        self.array(if nested { count } else { count * width });
    }

    /// For a reply that is to be the same in RESP2 and RESP3.
    pub fn keep_rows_flat(&mut self) {
        self.keeps_rows_flat = true;
    }

    pub fn row(&mut self) {
        if let Some(width) = self.row_width {
            self.array(width);
        }
    }

    /// Given the string itself, Valkey 9 would keep a large one and leave it out of the output limit.
    pub fn bulk(&mut self, string: &Str) {
        let (ctx, bytes) = (self.count(0), string.bytes());
        // SAFETY: the context is valid, and the server copies the bytes.
        unsafe { api!(RedisModule_ReplyWithStringBuffer)(ctx, bytes.as_ptr().cast(), bytes.len()) };
    }

    /// Passes a native command's reply on, unparsed.
    pub fn native(&mut self, reply: CallReply) {
        // SAFETY: the context and the reply are valid, and the server copies the reply.
        unsafe { api!(RedisModule_ReplyWithCallReply)(self.count(0), reply.0.as_ptr()) };
    }

    /// True once for every few megabytes of values, and of the `other_bytes` given here. It is then
    /// worth asking whether the client is still there.
    pub fn has_sent_much(&mut self, other_bytes: usize) -> bool {
        self.unchecked_bytes += other_bytes;
        self.unchecked_bytes >= BYTES_BETWEEN_CHECKS
            && std::mem::take(&mut self.unchecked_bytes) > 0
    }

    pub fn send(&mut self, reply: Reply) {
        // SAFETY: the context is valid, and the server copies what it is given.
        unsafe {
            match reply {
                Reply::Nil => _ = api!(RedisModule_ReplyWithNull)(self.count(0)),
                Reply::Integer(value) => {
                    api!(RedisModule_ReplyWithLongLong)(self.count(0), value);
                }
                Reply::Total(total) => match i64::try_from(total) {
                    Ok(small) => self.send(Reply::Integer(small)),
                    Err(_) => {
                        let digits = total.to_string();
                        let send = api!(RedisModule_ReplyWithBigNumber);
                        send(self.count(0), digits.as_ptr().cast(), digits.len());
                    }
                },
                Reply::Status(line) => {
                    let line = CString::new(line).unwrap_or_default();
                    api!(RedisModule_ReplyWithSimpleString)(self.count(0), line.as_ptr());
                }
                Reply::Bulk(string) => self.bulk(&string),
                Reply::Suffix(suffix) => {
                    let bytes = suffix.bytes();
                    self.unchecked_bytes += bytes.len();
                    let send = api!(RedisModule_ReplyWithStringBuffer);
                    send(self.count(0), bytes.as_ptr().cast(), bytes.len());
                }
                Reply::Array(items) => {
                    self.array(items.len());
                    items.into_iter().for_each(|item| self.send(item));
                }
                Reply::Map(fields) => {
                    let pairs = fields.len();
                    api!(RedisModule_ReplyWithMap)(self.count(2 * pairs), pairs as c_long);
                    for (name, value) in fields {
                        self.send(Reply::text(name));
                        self.send(value);
                    }
                }
            }
        }
    }

    /// An error takes the place of the next element, and nil that of any others that are owed.
    pub(super) fn finish(mut self, outcome: Result<()>) {
        if self.owed == 0 {
            return;
        }
        guarded(|| {
            if let Err(error) = outcome {
                // An error's text has users' bytes only in escaped form.
                let line = CString::new(error.line()).unwrap_or_default();
                // SAFETY: the context is valid, and the server copies the line.
                unsafe { api!(RedisModule_ReplyWithError)(self.count(0), line.as_ptr()) };
            }
            while self.owed > 0 {
                self.send(Reply::Nil);
            }
        });
    }
}
