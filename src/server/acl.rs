//! ACL checks that key specs cannot express.

use std::ffi::c_int;
use std::io;
use std::ptr::NonNull;

use redis_module::raw;

use super::{CallReply, Context, Native, OK, OwnedStr, Str};
use crate::error::{Error, Result};

impl Context {
    /// Fails unless the caller's ACL user may read every one of `keys`.
    pub fn check_may_read(&mut self, keys: &[&Str]) -> Result<()> {
        let Some(name) = self.user_name()? else { return Ok(()) };
        // SAFETY: the name is live. The result is null for a user that another module keeps.
        let user = unsafe { api!(RedisModule_GetModuleUserFromUserName)(name.raw()) };
        let user = NonNull::new(user).ok_or(Error::NoPermission)?.as_ptr();
        let access = raw::REDISMODULE_CMD_KEY_ACCESS as c_int;
        // SAFETY: the keys are live, and the user's handle is ours to free after its last use.
        let allowed = unsafe {
            let check = api!(RedisModule_ACLCheckKeyPermissions);
            let allowed = keys.iter().all(|key| check(user, key.raw(), access) == OK);
            api!(RedisModule_FreeModuleUser)(user);
            allowed
        };
        if allowed { Ok(()) } else { Err(Error::NoPermission) }
    }

    /// [`Self::read`], if the caller's ACL user may run that command.
    pub fn read_as_caller(&mut self, command: Native, args: &[&Str]) -> Result<CallReply> {
        if self.user_name()?.is_none() {
            return self.read(command, args);
        }
        match self.try_call(command, c"Cv", args).ok_or_else(io::Error::last_os_error) {
            Ok(reply) => reply.checked(),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                Err(Error::NoPermissionFor(command.name()))
            }
            Err(error) => Err(Error::Refused(error.to_string())),
        }
    }

    /// `None` for a caller that ACLs do not apply to: the AOF, the primary or another module.
    fn user_name(&mut self) -> Result<Option<OwnedStr>> {
        // SAFETY: the context is valid. The result is null, or a string that is ours to free.
        let connected = unsafe {
            let id = api!(RedisModule_GetClientId)(self.raw);
            api!(RedisModule_GetClientUserNameById)(self.raw, id)
        };
        if !connected.is_null() {
            // SAFETY: as above.
            return Ok(Some(unsafe { OwnedStr::from_raw(connected) }));
        }
        // A script has a user but no connection. `GetCurrentUserName` crashes if there is no user,
        // and only a call with the `C` flag tells. Everyone may run `HELLO 0`, which does nothing.
        if self.try_call(Native::HELLO, c"Cv", &[&OwnedStr::integer(0)]).is_none() {
            return match io::Error::last_os_error().kind() {
                io::ErrorKind::Unsupported => Ok(None),
                _ => Err(Error::NoPermission),
            };
        }
        // SAFETY: the context has a user, and the result is ours to free.
        Ok(Some(unsafe { OwnedStr::from_raw(api!(RedisModule_GetCurrentUserName)(self.raw)) }))
    }
}
