//! ACL checks that key specs cannot express.

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::ptr::{NonNull, null_mut};

use lazy_static::lazy_static;
use redis_module::raw::{
    self, REDISMODULE_CMD_KEY_ACCESS as ACCESS, REDISMODULE_CMD_KEY_UPDATE as UPDATE,
};

use super::categories;
use super::declare::{Access, Command, Keys};
use crate::db::Db;
use crate::error::{Error, Result};
use crate::server::context::ClientId;
use crate::server::keyspace::native::Reads;
use crate::server::version::{find_api, is_7_2_or_later};
use crate::server::{CallReply, Context, Native, OK, OwnedStr, Str};

/// A connection, and the name of the ACL user that it had.
pub struct Caller {
    pub client: ClientId,
    pub user: Box<[u8]>,
}

/// The server frees a user when it is deleted, so this must not outlive the callback. It is not `Send`.
pub struct User {
    /// `None` for a user that another module keeps.
    handle: Option<NonNull<raw::RedisModuleUser>>,
    /// Where its commands run.
    db: Db,
}

/// The user, a command line, a database, and where to put the reason for a refusal.
type CheckInDatabase = unsafe extern "C" fn(
    *mut raw::RedisModuleUser,
    *mut *mut raw::RedisModuleString,
    c_int,
    c_int,
    *mut c_int,
) -> c_int;

lazy_static! {
    /// Valkey 9.1 can keep a user to some databases. The older function then refuses it everything.
    static ref CHECK_IN_DATABASE: Option<CheckInDatabase> =
        find_api(c"ValkeyModule_ACLCheckPermissions").map(|function| {
            // SAFETY: that is the function's type.
            unsafe { std::mem::transmute::<NonNull<c_void>, CheckInDatabase>(function) }
        });
}

impl User {
    fn named(name: &Str, db: Db) -> Self {
        // SAFETY: the name is live. The result is null, or a handle that is ours to free.
        let handle = unsafe { api!(RedisModule_GetModuleUserFromUserName)(name.raw()) };
        Self { handle: NonNull::new(handle), db }
    }

    /// `args` must fit the command's arity.
    fn may_run(&self, command: &CStr, mut args: Vec<OwnedStr>) -> bool {
        // Only the module that keeps a user can say more than it did when the command arrived.
        let Some(user) = self.handle.map(NonNull::as_ptr) else { return true };
        args.insert(0, OwnedStr::new(command.to_bytes()));
        let (argv, argc) = (args.as_mut_ptr().cast(), args.len() as c_int);
        // SAFETY: the user and the `argc` strings are live, an `OwnedStr` is its pointer, and the
        // place for the reason may be null.
        OK == unsafe {
            match *CHECK_IN_DATABASE {
                Some(check) => check(user, argv, argc, self.db, null_mut()),
                None => api!(RedisModule_ACLCheckCommandPermissions)(user, argv, argc),
            }
        }
    }

    /// Fails unless the user may run `command` on `keys`. A check of the keys alone would also pass
    /// on a selector that is for another command.
    pub fn check(&self, command: &Command, keys: &[&Str]) -> Result<()> {
        let count = OwnedStr::integer(keys.len() as i64);
        let is_counted = matches!(command.keys, Keys::Counted | Keys::CountedThenOptions);
        let mut args = Vec::from_iter(is_counted.then(|| count.clone()));
        args.extend(keys.iter().map(|key| key.hold()));
        // The other arguments mean nothing to an ACL, but there must be enough of them.
        args.resize(args.len().max(command.arity.unsigned_abs() as usize - 1), count);
        match self.may_run(command.name, args) {
            false => Err(Error::PermissionLost),
            true if is_7_2_or_later() => Ok(()),
            true => self.check_categories(command, keys),
        }
    }

    fn check_categories(&self, command: &Command, keys: &[&Str]) -> Result<()> {
        categories::check(command, keys, |name, args| self.may_run(name, args))
    }

    fn check_keys(&self, keys: &[&Str], access: Access) -> Result<()> {
        let flags = access.key_flags() & (ACCESS | UPDATE);
        let allows = |key: &&Str| {
            // SAFETY: the user and the key are live.
            self.handle.is_some_and(|user| unsafe {
                api!(RedisModule_ACLCheckKeyPermissions)(user.as_ptr(), key.raw(), flags as c_int)
                    == OK
            })
        };
        match (keys.iter().all(allows), flags & UPDATE) {
            (true, _) => Ok(()),
            (false, 0) => Err(Error::NoPermission),
            (false, _) => Err(Error::NoPermissionToWrite),
        }
    }
}

impl Drop for User {
    fn drop(&mut self) {
        if let Some(user) = self.handle {
            // SAFETY: the handle is ours, and not used again.
            unsafe { api!(RedisModule_FreeModuleUser)(user.as_ptr()) };
        }
    }
}

impl Context {
    /// Does for Redis 7.0 what later servers do themselves: see [`categories`].
    pub fn check_categories(&mut self, command: &Command, args: &[&Str]) -> Result<()> {
        if is_7_2_or_later() {
            return Ok(());
        }
        let user = self.user_name().ok().flatten().map(|name| User::named(&name, self.db()));
        user.map_or(Ok(()), |user| user.check_categories(command, command.keys.find(args)))
    }

    /// Fails unless the caller's ACL user has this access to every one of `keys`.
    pub fn check_key_permissions(&mut self, keys: &[&Str], access: Access) -> Result<()> {
        let Some(name) = self.user_name()? else { return Ok(()) };
        User::named(&name, self.db()).check_keys(keys, access)
    }

    /// Not for a script, which has no connection.
    pub fn caller(&self) -> Caller {
        let (client, name) = (self.client_id(), self.user_of_connection(self.client_id()));
        Caller { client, user: name.map(|name| name.bytes().into()).unwrap_or_default() }
    }

    /// `None` if the connection has gone, or has another user by now. Between `ACL DELUSER` and the
    /// close, that is `default`.
    pub fn user_of(&self, caller: &Caller) -> Option<User> {
        let name = self.user_of_connection(caller.client)?;
        (*name.bytes() == *caller.user).then(|| User::named(&name, self.db()))
    }

    fn user_of_connection(&self, client_id: ClientId) -> Option<OwnedStr> {
        // SAFETY: the context is valid. The result is null, or a string that is ours to free.
        unsafe {
            let name = api!(RedisModule_GetClientUserNameById)(self.raw, client_id);
            (!name.is_null()).then(|| OwnedStr::from_raw(name))
        }
    }

    /// [`Self::read`], if the caller's ACL user may run that command.
    pub fn read_as_caller(&mut self, command: Native<Reads>, args: &[&Str]) -> Result<CallReply> {
        if self.user_name()?.is_none() {
            return self.read(command, args);
        }
        match self.try_call(command.name(), c"Cv", args).ok_or_else(io::Error::last_os_error) {
            Ok(reply) => reply.checked(),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Err(Error::NoPermissionFor(command.name()))
            }
            Err(error) => Err(Error::Refused(error.to_string())),
        }
    }

    /// `None` for a caller that ACLs do not apply to: the AOF, the primary or another module.
    fn user_name(&mut self) -> Result<Option<OwnedStr>> {
        if let Some(name) = self.user_of_connection(self.client_id()) {
            return Ok(Some(name));
        }
        // A script has a user but no connection. `GetCurrentUserName` crashes if there is no user,
        // and only a call with the `C` flag tells. Everyone may run `HELLO 0`, which does nothing.
        if self.try_call(Native::HELLO.name(), c"Cv", &[&OwnedStr::integer(0)]).is_none() {
            return match io::Error::last_os_error().kind() {
                io::ErrorKind::Unsupported => Ok(None),
                _ => Err(Error::NoPermission),
            };
        }
        // SAFETY: the context has a user, and the result is ours to free.
        Ok(Some(unsafe { OwnedStr::from_raw(api!(RedisModule_GetCurrentUserName)(self.raw)) }))
    }
}
