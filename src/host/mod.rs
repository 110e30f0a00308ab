//! A thin, safe layer over the server's module API.
//!
//! The server calls the module on its main thread only, and the module starts no thread. Every
//! `unsafe` block here relies on that, besides the reason that it gives.

/// The server's function of this name. Loading checks for Redis 7.0, which has all that are used
/// this way; anything newer is tested for where it is used.
macro_rules! api {
    ($name:ident) => {
        redis_module::raw::$name.unwrap_unchecked()
    };
}

mod block;
mod call;
pub mod clock;
mod describe;
mod keys;
mod load;
mod options;
mod replicate;
mod unload;

pub use block::waiting_clients;
pub(crate) use call::handler;
pub use call::{Arg, Call, ErrorReply, Handler, Run, caught_panics};
pub use describe::{Access, Command, Keyed, Param, ParamKind};
pub use keys::{Key, Keys, Value, Write};
pub(crate) use load::export_module;
pub use load::{Info, Module, on_load, on_unload};

use std::ffi::c_int;

const OK: c_int = redis_module::raw::REDISMODULE_OK as c_int;
const FAILED: c_int = redis_module::raw::REDISMODULE_ERR as c_int;

pub type Context = *mut redis_module::raw::RedisModuleCtx;
pub type RawString = *mut redis_module::raw::RedisModuleString;
