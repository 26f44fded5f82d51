//! What the module API's functions return.

use std::ffi::c_int;

use redis_module::raw;

pub const OK: c_int = raw::REDISMODULE_OK as _;
pub const ERR: c_int = raw::REDISMODULE_ERR as _;
