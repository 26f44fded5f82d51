//! Handing a command's declaration to the server, as C structures.

use std::ffi::{CStr, CString, c_int};
use std::mem::zeroed;
use std::ptr::{null, null_mut};

use redis_module::raw;

use crate::server::{Access, Arg, Command, Context, Keys, OK};

pub(in crate::server) fn register(ctx: &Context, command: &Command) -> Option<()> {
    let (class, categories) = command.access.class();
    let fast = if command.fast { " fast" } else { "" };
    let flags = CString::new([class, fast].concat()).ok()?;
    let mut arg_lists = Vec::new();
    let mut key_specs = key_specs(command);
    let info = raw::RedisModuleCommandInfo {
        version: &INFO_VERSION,
        summary: command.summary.as_ptr(),
        complexity: command.complexity.as_ptr(),
        since: command.since.as_ptr(),
        history: null_mut(),
        // Every reply depends on the clock.
        tips: c"nondeterministic_output".as_ptr(),
        arity: command.arity,
        key_specs: if command.keys == Keys::None { null_mut() } else { key_specs.as_mut_ptr() },
        args: arg_list(command.args, &mut arg_lists),
    };
    let name = command.name.as_ptr();
    // SAFETY: this runs inside `OnLoad`, everything that `info` points to is alive, and the server
    // copies it. `GetCommand` finds the command that was just created.
    unsafe {
        let succeeded = |status: c_int| (status == OK).then_some(());
        succeeded(api!(RedisModule_CreateCommand)(
            ctx.raw,
            name,
            command.run.0,
            flags.as_ptr(),
            0,
            0,
            0,
        ))?;
        let created = api!(RedisModule_GetCommand)(ctx.raw, name);
        succeeded(api!(RedisModule_SetCommandInfo)(created, &info))?;
        match raw::RedisModule_SetCommandACLCategories {
            Some(set_categories) => succeeded(set_categories(created, categories.as_ptr())),
            None => Some(()),
        }
    }
}

const INFO_VERSION: raw::RedisModuleCommandInfoVersion = raw::RedisModuleCommandInfoVersion {
    version: 1,
    sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
    sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
    sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
};

/// A zero-terminated list.
fn key_specs(command: &Command) -> Vec<raw::RedisModuleCommandKeySpec> {
    // SAFETY: all zeros is a valid key spec, and the one that ends a list.
    let blank: raw::RedisModuleCommandKeySpec = unsafe { zeroed() };
    let range = |position: c_int, last_key: c_int, flags: u32| {
        let mut spec = blank;
        spec.flags = flags.into();
        spec.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
        spec.bs.index.pos = position;
        spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
        spec.fk.range.lastkey = last_key;
        spec.fk.range.keystep = 1;
        spec
    };
    let flags = command.access.key_flags();
    // A cluster routes by first/last/step, which the server derives from range specs alone. So a
    // range follows the `numkeys` spec, with NOT_KEY so that nothing else sees each key twice.
    let counted = |last_key: c_int| {
        let mut spec = range(1, 0, flags);
        spec.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_KEYNUM;
        spec.fk.keynum.firstkey = 1;
        spec.fk.keynum.keystep = 1;
        vec![spec, range(2, last_key, flags | raw::REDISMODULE_CMD_KEY_NOT_KEY), blank]
    };
    match command.keys {
        Keys::None => vec![blank],
        Keys::First => vec![range(1, 0, flags), blank],
        Keys::FirstAndFeed => {
            vec![range(1, 0, Access::Read.key_flags()), range(2, 0, flags), blank]
        }
        Keys::Counted => counted(-1),
        Keys::CountedThenOptions => counted(0),
    }
}

/// A zero-terminated list, which lives as long as `lists` does.
fn arg_list(
    args: &[Arg],
    lists: &mut Vec<Vec<raw::RedisModuleCommandArg>>,
) -> *mut raw::RedisModuleCommandArg {
    if args.is_empty() {
        return null_mut();
    }
    // SAFETY: all zeros is a valid argument, and the one that ends a list.
    let blank: raw::RedisModuleCommandArg = unsafe { zeroed() };
    let convert = |arg: &Arg| raw::RedisModuleCommandArg {
        name: arg.name.as_ptr(),
        type_: arg.arg_type,
        key_spec_index: arg.key_spec,
        token: arg.token.map_or(null(), CStr::as_ptr),
        flags: arg.flags as c_int,
        subargs: arg_list(arg.parts, lists),
        ..blank
    };
    let mut list: Vec<_> = args.iter().map(convert).chain([blank]).collect();
    let start = list.as_mut_ptr();
    lists.push(list);
    start
}
