//! The server's reference-counted strings. They are bytes, never text.

use std::ops::Deref;
use std::ptr::{NonNull, null_mut};

use redis_module::raw::RedisModuleString;

/// A `&Str` is the server's own pointer, so a `&[&Str]` is an `argv` as it stands.
#[repr(C)]
pub struct Str {
    /// The server changes the count behind our shared references.
    _opaque: std::cell::UnsafeCell<[u8; 0]>,
    _not_send: std::marker::PhantomData<*mut u8>,
}

impl Str {
    /// # Safety
    ///
    /// `raw` must stay a live string for `'a`.
    pub(super) unsafe fn from_raw<'a>(raw: *mut RedisModuleString) -> &'a Self {
        // SAFETY: `Str` has no size, so any live pointer makes a valid reference.
        unsafe { &*raw.cast() }
    }

    pub(super) fn raw(&self) -> *mut RedisModuleString {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    pub fn bytes(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the buffer is never null and lives as long as the string, which nobody edits.
        unsafe {
            let start = api!(RedisModule_StringPtrLen)(self.raw(), &mut len);
            std::slice::from_raw_parts(start.cast(), len)
        }
    }

    /// Takes a reference, or a copy of a string that lives on the server's stack.
    pub fn hold(&self) -> OwnedStr {
        // SAFETY: the string is live, and with no context the result is ours to free.
        unsafe { OwnedStr::from_raw(api!(RedisModule_HoldString)(null_mut(), self.raw())) }
    }
}

impl AsRef<[u8]> for Str {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

/// Tied to no context, so it may outlive the callback that made it.
#[repr(transparent)]
pub struct OwnedStr(NonNull<RedisModuleString>);

// SAFETY: the module starts no thread, so the count only changes under the server's lock.
unsafe impl Send for OwnedStr {}

impl OwnedStr {
    /// # Safety
    ///
    /// The caller must own a reference to `raw`, and gives it up.
    pub(super) unsafe fn from_raw(raw: *mut RedisModuleString) -> Self {
        Self(NonNull::new(raw).expect("the server aborts rather than fail to allocate"))
    }

    pub(super) fn into_raw(self) -> *mut RedisModuleString {
        std::mem::ManuallyDrop::new(self).raw()
    }

    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        let bytes = bytes.as_ref();
        // SAFETY: the server copies the bytes into a string that is ours to free.
        unsafe {
            Self::from_raw(api!(RedisModule_CreateString)(
                null_mut(),
                bytes.as_ptr().cast(),
                bytes.len(),
            ))
        }
    }

    pub fn integer(value: i64) -> Self {
        // SAFETY: with no context the result is ours to free.
        unsafe { Self::from_raw(api!(RedisModule_CreateStringFromLongLong)(null_mut(), value)) }
    }
}

impl Deref for OwnedStr {
    type Target = Str;

    fn deref(&self) -> &Str {
        // SAFETY: `self` holds a reference.
        unsafe { Str::from_raw(self.0.as_ptr()) }
    }
}

impl Clone for OwnedStr {
    fn clone(&self) -> Self {
        self.hold()
    }
}

impl Drop for OwnedStr {
    fn drop(&mut self) {
        // SAFETY: this gives up our one reference.
        unsafe { api!(RedisModule_FreeString)(null_mut(), self.0.as_ptr()) }
    }
}

/// The last bytes of a string, without a copy.
#[derive(Clone)]
pub struct Suffix {
    whole: OwnedStr,
    len: usize,
}

impl Suffix {
    pub fn new(whole: OwnedStr, len: usize) -> Self {
        Self { whole, len }
    }

    pub fn bytes(&self) -> &[u8] {
        let bytes = self.whole.bytes();
        &bytes[bytes.len() - self.len..]
    }
}
