//! Strings that are made once, like the server's own `shared` objects. Making and freeing the fixed
//! words of a stream entry would cost nearly as much as adding it.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw::RedisModuleString;

use super::{OwnedStr, Str};
use crate::format::header;

macro_rules! shared {
    ($($name:ident = $text:expr,)*) => {
        #[derive(Clone, Copy)]
        pub enum Shared { $($name,)* }
        const TEXTS: &[&[u8]] = &[$($text,)*];
    };
}

shared! {
    Header = header::NAME,
    NoMkStream = b"NOMKSTREAM",
    MaxLen = b"MAXLEN",
    About = b"~",
    NewId = b"*",
    Key = b"key",
    Member = b"member",
    Value = b"value",
    Event = b"event",
    At = b"at",
    ExpiredAt = b"expired_at",
    Reason = b"reason",
}

static STRINGS: [AtomicPtr<RedisModuleString>; TEXTS.len()] =
    [const { AtomicPtr::new(null_mut()) }; TEXTS.len()];

impl Shared {
    pub fn get(self) -> &'static Str {
        let string = &STRINGS[self as usize];
        if string.load(Relaxed).is_null() {
            string.store(OwnedStr::new(TEXTS[self as usize]).into_raw(), Relaxed);
        }
        // SAFETY: it is never freed.
        unsafe { Str::from_raw(string.load(Relaxed)) }
    }
}

pub fn header_name() -> &'static Str {
    Shared::Header.get()
}
