//! The path from the server into a command's handler.

use std::ffi::c_int;

use redis_module::raw;

use super::reply::Replies;
use crate::args::Words;
use crate::error::{Error, Result};
use crate::server::{Context, OK, Str, guarded};

/// A command's arguments, after its name.
pub type Args<'a> = Words<'a, Str>;

/// The server does not say which command it is calling, so each needs its own C function. A type
/// for each command makes the compiler write one.
pub trait Handler {
    fn run(ctx: &mut Context, args: Args<'_>, out: &mut Replies) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct EntryPoint(pub(in crate::server) raw::RedisModuleCmdFunc);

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

fn serve(
    ctx: &mut Context,
    run: fn(&mut Context, Args<'_>, &mut Replies) -> Result<()>,
    args: &[&Str],
) {
    let mut out = Replies::to(ctx);
    let outcome = guarded(|| run(ctx, Args::new(args), &mut out));
    out.finish(outcome.unwrap_or(Err(Error::Internal)));
}
