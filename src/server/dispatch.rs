//! The path from the server into a command's handler.

use std::ffi::c_int;

use redis_module::raw;

use super::{Args, Command, Context, Module, OK, Str, guarded};

/// The server does not say which command it is calling, so each needs its own C function.
/// `None` past the end of this list, which may be longer than the command table.
pub(super) fn entry_point<M: Module>(index: usize) -> raw::RedisModuleCmdFunc {
    macro_rules! among {
        ($($index:literal)*) => {
            match index {
                $($index if const { $index < M::COMMANDS.len() } => Some(enter::<M, $index>),)*
                _ => None,
            }
        };
    }
    among!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
}

unsafe extern "C" fn enter<M: Module, const INDEX: usize>(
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
    if guarded(|| serve::<M>(&mut ctx, &M::COMMANDS[INDEX], args)).is_none() {
        ctx.reply_error("ERR", "internal error in expset: see the server's log");
    }
    OK
}

fn serve<M: Module>(ctx: &mut Context, command: &Command, args: &[&Str]) {
    M::before_command(ctx, args);
    match (command.run)(ctx, Args::new(args)) {
        Ok(reply) => ctx.reply(reply),
        Err(error) => ctx.reply_error(error.code(), &error.to_string()),
    }
}
