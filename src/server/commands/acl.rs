//! ACL checks that key specs cannot express.

use std::ffi::{CStr, c_int};
use std::io;
use std::ptr::NonNull;

use redis_module::raw::{
    self, REDISMODULE_CMD_KEY_ACCESS as ACCESS, REDISMODULE_CMD_KEY_UPDATE as UPDATE,
};

use super::blocking::{Ticket, client_id};
use super::declare::{Access, Command};
use crate::error::{Error, Result};
use crate::server::keyspace::native::Reads;
use crate::server::{CallReply, Context, Native, OK, OwnedStr, Str};

pub(super) struct User(NonNull<raw::RedisModuleUser>);

impl User {
    /// `None` for a user that another module keeps.
    pub fn named(name: &Str) -> Option<Self> {
        // SAFETY: the name is live. The result is null, or a handle that is ours to free.
        NonNull::new(unsafe { api!(RedisModule_GetModuleUserFromUserName)(name.raw()) }).map(Self)
    }

    /// `args` must fit the command's arity.
    pub fn may_run(&self, command: &CStr, args: impl IntoIterator<Item = OwnedStr>) -> bool {
        let mut argv = Vec::from_iter([OwnedStr::new(command.to_bytes())].into_iter().chain(args));
        // SAFETY: the user and the `argv.len()` strings are live. An `OwnedStr` is its pointer.
        unsafe {
            let check = api!(RedisModule_ACLCheckCommandPermissions);
            check(self.0.as_ptr(), argv.as_mut_ptr().cast(), argv.len() as c_int) == OK
        }
    }

    fn check_keys(&self, keys: &[&Str], access: Access) -> Result<()> {
        let flags = access.key_flags() & (ACCESS | UPDATE);
        // SAFETY: the user and the key are live.
        let allows = |key: &&Str| unsafe {
            api!(RedisModule_ACLCheckKeyPermissions)(self.0.as_ptr(), key.raw(), flags as c_int)
        } == OK;
        match (keys.iter().all(allows), flags & UPDATE) {
            (true, _) => Ok(()),
            (false, 0) => Err(Error::NoPermission),
            (false, _) => Err(Error::NoPermissionToWrite),
        }
    }
}

impl Drop for User {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and not used again.
        unsafe { api!(RedisModule_FreeModuleUser)(self.0.as_ptr()) };
    }
}

impl Context {
    /// Fails unless the caller's ACL user has this access to every one of `keys`.
    pub fn check_key_permissions(&mut self, keys: &[&Str], access: Access) -> Result<()> {
        let Some(name) = self.user_name()? else { return Ok(()) };
        User::named(&name).ok_or(Error::NoPermission)?.check_keys(keys, access)
    }

    /// Fails if a blocked client's user may no longer run its command.
    pub fn check_blocked_client(
        &self,
        ticket: Ticket,
        command: &Command,
        args: &[&Str],
    ) -> Result<()> {
        let name = client_id(ticket).and_then(|id| self.user_of_connection(id));
        // Only the module that keeps a user can say more than it did when the command arrived.
        let Some(user) = name.and_then(|name| User::named(&name)) else { return Ok(()) };
        user.check_keys(command.keys.find(args), command.access)?;
        let command_name = OwnedStr::new(command.name.to_bytes());
        let mut argv: Vec<_> = [&*command_name].iter().chain(args).map(|arg| arg.raw()).collect();
        // SAFETY: the user and the `argv.len()` strings are live, and are a command of ours that
        // has passed the server's check of its arity.
        let status = unsafe {
            let check = api!(RedisModule_ACLCheckCommandPermissions);
            check(user.0.as_ptr(), argv.as_mut_ptr(), argv.len() as c_int)
        };
        if status == OK { Ok(()) } else { Err(Error::PermissionLost) }
    }

    fn user_of_connection(&self, client_id: u64) -> Option<OwnedStr> {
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
    pub(super) fn user_name(&mut self) -> Result<Option<OwnedStr>> {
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
