//! Loading and unloading, and the module's section of `INFO`.
//!
//! `redis_module!` is not used: each load would leave one of the server's clients behind.

use std::ffi::{CStr, CString, c_int};
use std::io;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use redis_module::raw::{self, RedisModuleInfoCtx};

use super::call::guarded;
use super::{Arg, Command, Context, FAILED, OK, RawString, block, options, replicate, unload};

pub struct Module {
    pub name: &'static CStr,
    pub version: c_int,
    /// The ACL category that all commands are in.
    pub category: &'static CStr,
    /// Reads the load arguments, and returns the commands to register or a line for the log.
    pub start: fn(&[Arg]) -> Result<Vec<&'static Command>, String>,
    pub info: fn(&Info),
}

static MODULE: OnceLock<&Module> = OnceLock::new();

/// The names of the commands that this load added.
fn registered() -> MutexGuard<'static, Vec<&'static CStr>> {
    static NAMES: Mutex<Vec<&CStr>> = Mutex::new(Vec::new());
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Defines the two functions that the server looks for in the library.
macro_rules! export_module {
    ($module:path) => {
        #[allow(unsafe_code)]
        const _: () = {
            use std::ffi::c_int;
            use $crate::host::{Context, RawString};

            #[unsafe(no_mangle)]
            unsafe extern "C" fn RedisModule_OnLoad(
                context: Context,
                argv: *mut RawString,
                argc: c_int,
            ) -> c_int {
                // SAFETY: the server passes the context and the arguments of this load.
                unsafe { $crate::host::on_load(&$module, context, argv, argc) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn RedisModule_OnUnload(context: Context) -> c_int {
                // SAFETY: the server passes a live context.
                unsafe { $crate::host::on_unload(context) }
            }
        };
    };
}
pub(crate) use export_module;

/// # Safety
/// The arguments must be those that the server passed to `RedisModule_OnLoad`.
pub unsafe fn on_load(
    module: &'static Module,
    context: Context,
    argv: *mut RawString,
    argc: c_int,
) -> c_int {
    // SAFETY: the caller vouches for the arguments. `Init` fills in the API's pointers, the log's
    // among them, even if it then fails because the module is loaded already.
    unsafe {
        let api_version = raw::REDISMODULE_APIVER_1 as c_int;
        if raw::Export_RedisModule_Init(context, module.name.as_ptr(), module.version, api_version)
            != OK
        {
            return FAILED;
        }
        match guarded(|| load(module, context, Arg::all(argv, argc))) {
            Some(Ok(())) => return OK,
            Some(Err(reason)) => warn(context, &reason),
            None => {}
        }
    }
    FAILED
}

/// # Safety
/// `context` must be the one that the module is being loaded with, after `Init`.
unsafe fn load(module: &'static Module, context: Context, args: &[Arg]) -> Result<(), String> {
    // SAFETY: the caller vouches for the context. `SetCommandInfo` came with Redis 7.0, so once it
    // is found, all that `api!` is used for is there.
    unsafe {
        let (has_7_0, add_category) = (
            raw::RedisModule_SetCommandInfo,
            raw::RedisModule_AddACLCategory,
        );
        has_7_0.ok_or("needs Redis 7.0 or later, or Valkey")?;
        let commands = (module.start)(args)?;
        // A category outlives an unload, so it may be there already.
        let has_category = add_category.is_some_and(|add| {
            add(context, module.category.as_ptr()) == OK
                || io::Error::last_os_error().kind() == io::ErrorKind::ResourceBusy
        });
        for command in &commands {
            let registered = command.register(context, has_category.then_some(module.category));
            registered.ok_or_else(|| {
                format!(
                    "cannot add {:?}: does another module have it?",
                    command.name
                )
            })?;
        }
        *registered() = commands.iter().map(|command| command.name).collect();
        MODULE.get_or_init(|| module);
        api!(RedisModule_RegisterInfoFunc)(context, Some(on_info));
        options::choose(context);
        if !replicate::prepare(context) {
            warn(
                context,
                &format!("{}: every write will fail", replicate::UNAVAILABLE),
            );
        }
    }
    Ok(())
}

/// # Safety
/// `context` must be live.
pub unsafe fn on_unload(context: Context) -> c_int {
    // SAFETY: the caller vouches for the context.
    unsafe {
        match guarded(|| unload::prepare(context, &registered())) {
            Some(Ok(0)) => {}
            Some(Ok(closed)) => {
                warn(
                    context,
                    &format!("closed {closed} connections, to unload safely"),
                );
            }
            Some(Err(reason)) => {
                warn(context, &format!("cannot unload: {reason}"));
                return FAILED;
            }
            None => return FAILED,
        }
    }
    *registered() = Vec::new();
    // SAFETY: the server unloads only a module that has loaded, and then calls it no more.
    unsafe { replicate::release() };
    block::release();
    OK
}

/// # Safety
/// `context` must be live.
unsafe fn warn(context: Context, line: &str) {
    let line = CString::new(line).unwrap_or_default();
    // SAFETY: the caller vouches for the context, and the line is an argument, not the format.
    unsafe { api!(RedisModule_Log)(context, c"warning".as_ptr(), c"%s".as_ptr(), line.as_ptr()) };
}

/// The section of `INFO` that has the module's name.
pub struct Info(*mut RedisModuleInfoCtx);

impl Info {
    /// Adds a field. The server puts the module's name before `name`.
    pub fn count(&self, name: &str, value: u64) {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: the context is live while `self` is, and the server copies the name.
        unsafe { api!(RedisModule_InfoAddFieldULongLong)(self.0, name.as_ptr(), value) };
    }
}

unsafe extern "C" fn on_info(context: *mut RedisModuleInfoCtx, for_crash_report: c_int) {
    // A crash report is written from a signal handler, where allocating may hang.
    if for_crash_report != 0 {
        return;
    }
    // SAFETY: the server passes a live context. The call fails if the section was not asked for.
    let wanted = unsafe { api!(RedisModule_InfoAddSection)(context, c"".as_ptr()) } == OK;
    if let (true, Some(module)) = (wanted, MODULE.get()) {
        guarded(|| (module.info)(&Info(context)));
    }
}
