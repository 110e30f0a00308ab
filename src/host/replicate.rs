//! Sending changes to replicas and the AOF, as plain commands with absolute times.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::{io, ptr};

use redis_module::raw::RedisModuleString;

use super::{Context, ErrorReply, OK, RawString};

const COMMANDS: [&CStr; 4] = [c"SET", c"SETRANGE", c"PEXPIREAT", c"DEL"];

/// Whether the server has all of `COMMANDS`. Only a restart can rename one.
static AVAILABLE: AtomicBool = AtomicBool::new(false);

/// The words that nearly every call passes, which are made into strings once.
static ZERO: Word = Word(c"0", AtomicPtr::new(ptr::null_mut()));
static KEEPTTL: Word = Word(c"KEEPTTL", AtomicPtr::new(ptr::null_mut()));
static PXAT: Word = Word(c"PXAT", AtomicPtr::new(ptr::null_mut()));
static WORDS: [&Word; 3] = [&ZERO, &KEEPTTL, &PXAT];

struct Word(&'static CStr, AtomicPtr<RedisModuleString>);

impl Word {
    #[inline(always)]
    fn get(&self) -> RawString {
        self.1.load(Relaxed)
    }
}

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
    for Word(text, string) in WORDS {
        let (start, len) = (text.as_ptr(), text.count_bytes());
        // SAFETY: a string made without a context lives until `release` frees it.
        string.store(
            unsafe { api!(RedisModule_CreateString)(ptr::null_mut(), start, len) },
            Relaxed,
        );
    }
    AVAILABLE.load(Relaxed)
}

/// # Safety
/// This must follow `prepare`, and nothing may be sent after it.
pub(super) unsafe fn release() {
    for word in WORDS {
        // SAFETY: this gives up the reference from `prepare`. Queued commands hold their own.
        unsafe { api!(RedisModule_FreeString)(ptr::null_mut(), word.get()) };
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
    /// The whole value, which does not expire.
    Set(&'a [u8]),
    SetKeepingExpiry(&'a [u8]),
    SetExpiringAt(&'a [u8], i64),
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
    let mut digits = itoa::Buffer::new();
    // SAFETY: the arguments match each format: `s` is a string, and `b` a pointer and a length.
    // The server copies or retains them all. Numbers go as `b`, which it allocates once, not twice.
    let status: c_int = unsafe {
        let send = api!(RedisModule_Replicate);
        match effect {
            Effect::Set(v) => send(context, set, c"sb".as_ptr(), key, v.as_ptr(), v.len()),
            Effect::SetKeepingExpiry(v) => send(
                context,
                set,
                c"sbs".as_ptr(),
                key,
                v.as_ptr(),
                v.len(),
                KEEPTTL.get(),
            ),
            Effect::SetExpiringAt(v, at) => {
                let (format, at) = (c"sbsb".as_ptr(), digits.format(at));
                send(
                    context,
                    set,
                    format,
                    key,
                    v.as_ptr(),
                    v.len(),
                    PXAT.get(),
                    at.as_ptr(),
                    at.len(),
                )
            }
            Effect::SetRange(0, v) => send(
                context,
                set_range,
                c"ssb".as_ptr(),
                key,
                ZERO.get(),
                v.as_ptr(),
                v.len(),
            ),
            Effect::SetRange(at, v) => {
                let (format, at) = (c"sbb".as_ptr(), digits.format(at));
                send(
                    context,
                    set_range,
                    format,
                    key,
                    at.as_ptr(),
                    at.len(),
                    v.as_ptr(),
                    v.len(),
                )
            }
            Effect::ExpireAt(at) => {
                let at = digits.format(at);
                send(
                    context,
                    expire_at,
                    c"sb".as_ptr(),
                    key,
                    at.as_ptr(),
                    at.len(),
                )
            }
            Effect::Delete => send(context, delete, c"s".as_ptr(), key),
        }
    };
    require(status == OK)
}
