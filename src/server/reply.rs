//! Replies. A command does all that can fail first, so it never stops with half a reply sent.

use std::ffi::{CString, c_long};

use super::{CallReply, Context, Entry, Key, OwnedStr, Suffix};
use crate::format::layout::Scores;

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
    Set(Vec<Reply>),
    Map(Vec<(&'static str, Reply)>),
    /// Flat in RESP2, like `WITHSCORES`. In RESP3, an array for each `width` cells.
    Rows {
        width: usize,
        cells: Vec<Reply>,
    },
    /// A native command's reply, passed on unparsed.
    Native(CallReply),
    /// From [`Key::send_members`](super::Key::send_members).
    Sent(Sent),
}

/// Proof that the reply has been written.
pub struct Sent(());

impl Reply {
    pub fn text(text: &str) -> Self {
        Self::Bulk(OwnedStr::new(text))
    }

    /// An array of `first` and `self`, or only `self`.
    pub fn paired_after(self, first: Option<Self>) -> Self {
        match first {
            Some(first) => Self::Array(vec![first, self]),
            None => self,
        }
    }

    pub fn members(entries: Vec<Entry>) -> Vec<Self> {
        entries.into_iter().map(|entry| Self::Bulk(entry.member)).collect()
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

impl Key<'_> {
    /// Writes `count` members straight to the client, as the last act of a command. Holding a long
    /// list in memory first costs more than reading it does.
    ///
    /// The length goes first. Filling it in afterwards rewrites a reply block, which an IO thread
    /// of Valkey may be in the middle of sending.
    ///
    /// With `paired_after`, the reply is an array of that and the list.
    pub fn send_members(
        &mut self,
        scores: Scores,
        backwards: bool,
        count: usize,
        paired_after: Option<Reply>,
    ) -> Reply {
        if let Some(first) = paired_after {
            // SAFETY: the context is valid, and both elements follow.
            unsafe { api!(RedisModule_ReplyWithArray)(self.context().raw, 2) };
            self.context().reply(first);
        }
        let ctx = self.context().raw;
        let mut walk = if backwards { self.walk_back(scores) } else { self.walk(scores) };
        // SAFETY: the context is valid, replying does not touch the keyspace, and the length is
        // followed by exactly that many elements.
        unsafe {
            api!(RedisModule_ReplyWithArray)(ctx, count as c_long);
            for _ in 0..count {
                match walk.next() {
                    Some(entry) => api!(RedisModule_ReplyWithString)(ctx, entry.member.raw()),
                    None => api!(RedisModule_ReplyWithNull)(ctx),
                };
            }
        }
        Reply::Sent(Sent(()))
    }
}

impl Context {
    pub(super) fn reply(&self, reply: Reply) {
        // SAFETY: the context is valid, the server copies what it is given, and each length is
        // followed by exactly that many elements.
        unsafe {
            match reply {
                Reply::Sent(_) => {}
                Reply::Nil => _ = api!(RedisModule_ReplyWithNull)(self.raw),
                Reply::Integer(value) => _ = api!(RedisModule_ReplyWithLongLong)(self.raw, value),
                Reply::Total(total) => match i64::try_from(total) {
                    Ok(small) => self.reply(Reply::Integer(small)),
                    Err(_) => {
                        let digits = total.to_string();
                        api!(RedisModule_ReplyWithBigNumber)(
                            self.raw,
                            digits.as_ptr().cast(),
                            digits.len(),
                        );
                    }
                },
                Reply::Status(line) => {
                    let line = CString::new(line).unwrap_or_default();
                    api!(RedisModule_ReplyWithSimpleString)(self.raw, line.as_ptr());
                }
                Reply::Bulk(string) => {
                    _ = api!(RedisModule_ReplyWithString)(self.raw, string.raw())
                }
                Reply::Native(reply) => {
                    _ = api!(RedisModule_ReplyWithCallReply)(self.raw, reply.0.as_ptr())
                }
                Reply::Array(items) => {
                    api!(RedisModule_ReplyWithArray)(self.raw, items.len() as c_long);
                    items.into_iter().for_each(|item| self.reply(item));
                }
                Reply::Set(items) => {
                    api!(RedisModule_ReplyWithSet)(self.raw, items.len() as c_long);
                    items.into_iter().for_each(|item| self.reply(item));
                }
                Reply::Map(fields) => {
                    api!(RedisModule_ReplyWithMap)(self.raw, fields.len() as c_long);
                    for (name, value) in fields {
                        self.reply(Reply::text(name));
                        self.reply(value);
                    }
                }
                Reply::Rows { width, cells } if width > 1 && self.speaks_resp3() => {
                    let (rows, mut cells) = (cells.len() / width, cells.into_iter());
                    api!(RedisModule_ReplyWithArray)(self.raw, rows as c_long);
                    for _ in 0..rows {
                        api!(RedisModule_ReplyWithArray)(self.raw, width as c_long);
                        cells.by_ref().take(width).for_each(|cell| self.reply(cell));
                    }
                }
                Reply::Rows { cells, .. } => self.reply(Reply::Array(cells)),
                Reply::Suffix(suffix) => {
                    let bytes = suffix.bytes();
                    let send = api!(RedisModule_ReplyWithStringBuffer);
                    send(self.raw, bytes.as_ptr().cast(), bytes.len());
                }
            }
        }
    }

    /// Users' bytes must be escaped first.
    pub(super) fn reply_error(&self, code: &str, message: &str) {
        let line = CString::new(format!("{code} {message}")).unwrap_or_default();
        // SAFETY: the context is valid, and the server copies the line.
        unsafe { api!(RedisModule_ReplyWithError)(self.raw, line.as_ptr()) };
    }
}
