//! Sending changes to replicas and the AOF, as plain commands with absolute times.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::{io, ptr};

use redis_module::raw::RedisModuleString;

use super::{Context, ErrorReply, OK, RawString};

const COMMANDS: [&CStr; 4] = [c"SET", c"SETRANGE", c"PEXPIREAT", c"DEL"];

/// Whether the server has all of `COMMANDS`. Only a restart can rename one.
static AVAILABLE: AtomicBool = AtomicBool::new(false);

/// The string "0", made once because nearly every call passes it.
static ZERO: AtomicPtr<RedisModuleString> = AtomicPtr::new(ptr::null_mut());

pub(super) const UNAVAILABLE: &str = "module rl replicates its changes as SET, SETRANGE, PEXPIREAT \
                                      and DEL, and rename-command has taken one of them away";

/// Makes ready to replicate, and says if that is possible.
///
/// # Safety
/// `context` must be live.
pub(super) unsafe fn prepare(context: Context) -> bool {
    // SAFETY: the caller vouches for the context. Each name is freed once, after its last use. A
    // command without arguments has no keys, so no list is returned: only `errno` tells anything.
    let exists = |name: &CStr| unsafe {
        let mut name = api!(RedisModule_CreateString)(context, name.as_ptr(), name.count_bytes());
        api!(RedisModule_GetCommandKeys)(context, &mut name, 1, &mut 0);
        let unknown = io::Error::last_os_error().kind() == io::ErrorKind::NotFound;
        api!(RedisModule_FreeString)(context, name);
        !unknown
    };
    AVAILABLE.store(COMMANDS.into_iter().all(exists), Relaxed);
    // SAFETY: a string made without a context lives until `release` frees it.
    let zero = unsafe { api!(RedisModule_CreateString)(ptr::null_mut(), c"0".as_ptr(), 1) };
    ZERO.store(zero, Relaxed);
    AVAILABLE.load(Relaxed)
}

pub(super) fn release() {
    let zero = ZERO.swap(ptr::null_mut(), Relaxed);
    if !zero.is_null() {
        // SAFETY: this gives up the reference from `prepare`. Queued commands hold their own.
        unsafe { api!(RedisModule_FreeString)(ptr::null_mut(), zero) };
    }
}

/// Fails if changes cannot be replicated. Nothing may be changed before this has passed.
#[inline(always)]
pub(super) fn check() -> Result<(), ErrorReply> {
    require(AVAILABLE.load(Relaxed))
}

#[inline(always)]
fn require(possible: bool) -> Result<(), ErrorReply> {
    if possible {
        Ok(())
    } else {
        Err(ErrorReply::new(format_args!("ERR {UNAVAILABLE}")))
    }
}

/// A change to one key.
pub(super) enum Effect<'a> {
    /// The whole value, and its expiry if it has one.
    Set(&'a [u8], Option<i64>),
    SetRange(usize, &'a [u8]),
    ExpireAt(i64),
    Delete,
}

/// # Safety
/// `context` and `key` must be live.
#[inline(always)]
pub(super) unsafe fn send(
    context: Context,
    key: RawString,
    effect: Effect,
) -> Result<(), ErrorReply> {
    let [set, set_range, expire_at, delete] = COMMANDS.map(CStr::as_ptr);
    // SAFETY: the arguments match each format: `s` a string, `b` a pointer and a length, `c` a C
    // string and `l` a `long long`. The server copies or retains them all.
    let status: c_int = unsafe {
        let send = api!(RedisModule_Replicate);
        match effect {
            Effect::Set(value, None) => send(
                context,
                set,
                c"sb".as_ptr(),
                key,
                value.as_ptr(),
                value.len(),
            ),
            Effect::Set(value, Some(at)) => {
                let (start, len) = (value.as_ptr(), value.len());
                send(
                    context,
                    set,
                    c"sbcl".as_ptr(),
                    key,
                    start,
                    len,
                    c"PXAT".as_ptr(),
                    at,
                )
            }
            Effect::SetRange(0, bytes) => {
                let (start, len) = (bytes.as_ptr(), bytes.len());
                send(
                    context,
                    set_range,
                    c"ssb".as_ptr(),
                    key,
                    ZERO.load(Relaxed),
                    start,
                    len,
                )
            }
            Effect::SetRange(offset, bytes) => {
                let mut digits = itoa::Buffer::new();
                let offset = digits.format(offset);
                let (start, len) = (bytes.as_ptr(), bytes.len());
                send(
                    context,
                    set_range,
                    c"sbb".as_ptr(),
                    key,
                    offset.as_ptr(),
                    offset.len(),
                    start,
                    len,
                )
            }
            Effect::ExpireAt(at) => send(context, expire_at, c"sl".as_ptr(), key, at),
            Effect::Delete => send(context, delete, c"s".as_ptr(), key),
        }
    };
    require(status == OK)
}
