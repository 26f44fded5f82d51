//! A message from the module on a primary to the module on its replicas.
//!
//! It travels as the argument of a `PING`, which a replica without the module ignores, and stays out
//! of the AOF. On a replica a filter renames that `PING` to a command of ours, because only a command
//! can ask whether its caller is the primary.

use std::ffi::CStr;
use std::marker::PhantomData;

use redis_module::raw;

use super::dispatch::{Args, EntryPoint, Handler};
use crate::error::{Error, Result};
use crate::server::events::filter::Filter;
use crate::server::{Context, Module, OK, OwnedStr, Replies, Reply, Str, guarded};

/// The one command that is not for clients.
pub(super) const INTERNAL_COMMAND: &CStr = c"_expset.rules";
const PREFIX: &[u8] = b"__expset__:rules:";

static FILTER: Filter = Filter::new(rename_ping);

impl Context {
    /// It replicates, so writes must not be paused.
    pub fn tell_replicas(&self, message: &[u8]) {
        let text = OwnedStr::new([PREFIX, message].concat());
        // SAFETY: the context is valid, `A` is a flag, and `s` takes a string.
        unsafe {
            api!(RedisModule_Replicate)(self.raw, c"PING".as_ptr(), c"As".as_ptr(), text.raw())
        };
    }

    /// Makes the server's `WAIT` on this connection cover all that has been written so far. From 7.2
    /// on, it covers only what came before the connection's own last write.
    pub fn cover_by_wait(&self) {
        // SAFETY: the context is valid, and `A` is a flag.
        unsafe { api!(RedisModule_Replicate)(self.raw, c"PING".as_ptr(), c"A".as_ptr()) };
    }

    /// While it is on, [`Module::on_primary_message`] gets the messages.
    pub fn listen_to_primary(&self, on: bool) {
        FILTER.switch(self, on);
    }
}

pub(in crate::server) fn register<M: Module>(ctx: &Context) -> bool {
    let (name, run) = (INTERNAL_COMMAND.as_ptr(), EntryPoint::of::<Receive<M>>().0);
    let flags = c"admin deny-script allow-stale".as_ptr();
    // SAFETY: this runs inside `OnLoad`, and the server copies the name.
    unsafe { api!(RedisModule_CreateCommand)(ctx.raw, name, run, flags, 0, 0, 0) == OK }
}

unsafe extern "C" fn rename_ping(filter: *mut raw::RedisModuleCommandFilterCtx) {
    // SAFETY: the server passes this call's filter, whose arguments live until they are replaced.
    // It takes over the new one.
    guarded(|| unsafe {
        let arg = |at| Str::from_raw(api!(RedisModule_CommandFilterArgGet)(filter, at)).bytes();
        if api!(RedisModule_CommandFilterArgsCount)(filter) == 2
            && arg(0) == b"PING"
            && arg(1).starts_with(PREFIX)
        {
            let name = OwnedStr::new(INTERNAL_COMMAND.to_bytes()).into_raw();
            api!(RedisModule_CommandFilterArgReplace)(filter, 0, name);
        }
    });
}

struct Receive<M>(PhantomData<M>);

impl<M: Module> Handler for Receive<M> {
    fn run(ctx: &mut Context, args: Args<'_>, out: &mut Replies) -> Result<()> {
        let is_from_primary =
            ctx.has_any_flag(raw::REDISMODULE_CTX_FLAGS_REPLICATED) && !ctx.is_primary();
        let message = args.rest().first().and_then(|text| text.bytes().strip_prefix(PREFIX));
        M::on_primary_message(
            ctx,
            message.filter(|_| is_from_primary).ok_or(Error::NotFromPrimary)?,
        );
        out.send(Reply::Nil);
        Ok(())
    }
}
