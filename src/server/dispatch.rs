//! The path from the server into a command's handler.

use std::ffi::c_int;

use redis_module::raw;

use super::{Args, Command, Context, Keys, Module, OK, Str, guarded};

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
    if guarded(|| serve(&mut ctx, &M::COMMANDS[INDEX], args)).is_none() {
        ctx.reply_error("ERR", "internal error in expset: see the server's log");
    }
    OK
}

fn serve(ctx: &mut Context, command: &Command, args: &[&Str]) {
    // SAFETY: the context is valid.
    let asked_for_keys = || unsafe { api!(RedisModule_IsKeysPositionRequest)(ctx.raw) != 0 };
    let (positions, access) = match command.keys {
        Keys::FirstWith(access) if asked_for_keys() => (1..2, access(Args::new(args))),
        Keys::Counted(count) if asked_for_keys() => (2..2 + count(Args::new(args)), command.access),
        _ => {
            return match (command.run)(ctx, Args::new(args)) {
                Ok(reply) => ctx.reply(reply),
                Err(error) => ctx.reply_error(error.code(), &error.to_string()),
            };
        }
    };
    for position in positions.take_while(|position| *position <= args.len()) {
        // SAFETY: the context is valid, and the position is inside `argv`.
        unsafe {
            api!(RedisModule_KeyAtPosWithFlags)(
                ctx.raw,
                position as c_int,
                access.key_flags() as c_int,
            )
        }
    }
}
