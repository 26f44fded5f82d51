//! The path from the server into a command's handler.

use std::ffi::c_int;

use redis_module::raw;

use super::{Args, Context, OK, Reply, Str, guarded};
use crate::error::Result;

/// The server does not say which command it is calling, so each needs its own C function. A type
/// for each command makes the compiler write one.
pub trait Handler {
    fn run(ctx: &mut Context, args: Args<'_>) -> Result<Reply>;
}

#[derive(Clone, Copy)]
pub struct EntryPoint(pub(super) raw::RedisModuleCmdFunc);

impl EntryPoint {
    pub const fn of<H: Handler>() -> Self {
        Self(Some(enter::<H>))
    }
}

unsafe extern "C" fn enter<H: Handler>(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server passes this call's context and `argc` live strings, the name first.
    let (mut ctx, args) = unsafe {
        (
            Context::new(ctx),
            std::slice::from_raw_parts(argv.cast::<&Str>().add(1), argc as usize - 1),
        )
    };
    serve(&mut ctx, H::run, args);
    OK
}

fn serve(ctx: &mut Context, run: fn(&mut Context, Args<'_>) -> Result<Reply>, args: &[&Str]) {
    let served = guarded(|| match run(ctx, Args::new(args)) {
        Ok(reply) => ctx.reply(reply),
        Err(error) => ctx.reply_error(error.code(), &error.to_string()),
    });
    if served.is_none() {
        ctx.reply_error("ERR", "internal error in expset: see the server's log");
    }
}
