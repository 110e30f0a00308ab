//! One call of a command: its entry point, its arguments and its reply.

use std::ffi::{CString, c_int, c_long};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fmt, slice};

use redis_module::raw;

use super::{Context, OK, RawString};

static PANICS: AtomicU64 = AtomicU64::new(0);

/// How many panics have been kept from the server. Each one is a bug.
pub fn caught_panics() -> u64 {
    PANICS.load(Relaxed)
}

/// Runs `work` for the server, which a panic must not unwind into.
#[inline(always)]
pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(work));
    outcome.map_err(|_| PANICS.fetch_add(1, Relaxed)).ok()
}

/// An argument, which the server keeps unchanged until the call returns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Arg<'a>(pub(super) RawString, PhantomData<&'a [u8]>);

impl<'a> Arg<'a> {
    /// # Safety
    /// `argv` must point to `argc` strings that live for `'a`, or `argc` must be 0.
    #[inline(always)]
    pub(super) unsafe fn all(argv: *mut RawString, argc: c_int) -> &'a [Self] {
        match usize::try_from(argc) {
            // SAFETY: the caller vouches for the strings, and `Arg` has the layout of a pointer.
            Ok(count @ 1..) => unsafe { slice::from_raw_parts(argv.cast(), count) },
            _ => &[],
        }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        let mut len = 0;
        // SAFETY: the string lives for `'a`, and the pointer to its `len` bytes is never null.
        unsafe {
            let start = api!(RedisModule_StringPtrLen)(self.0, &mut len);
            slice::from_raw_parts(start.cast(), len)
        }
    }
}

/// The text of an error reply, which starts with its code.
#[derive(Debug)]
pub struct ErrorReply(Box<str>);

impl ErrorReply {
    #[cold]
    pub fn new(text: impl fmt::Display) -> Self {
        Self(text.to_string().into())
    }
}

pub struct Call<'a> {
    pub(super) context: Context,
    args: &'a [Arg<'a>],
}

impl<'a> Call<'a> {
    /// The arguments after the command's name.
    #[inline(always)]
    pub fn args(&self) -> &'a [Arg<'a>] {
        self.args.get(1..).unwrap_or_default()
    }

    pub(super) fn has_flag(&self, flags: u32) -> bool {
        // SAFETY: the context is live while `self` is.
        unsafe { api!(RedisModule_GetContextFlags)(self.context) }.cast_unsigned() & flags != 0
    }

    /// Starts an array. The next `len` replies are its items.
    #[inline(always)]
    pub fn reply_array(&self, len: usize) {
        // SAFETY: the context is live while `self` is.
        unsafe { api!(RedisModule_ReplyWithArray)(self.context, len as c_long) };
    }

    #[inline(always)]
    pub fn reply_integer(&self, value: i64) {
        // SAFETY: the context is live while `self` is.
        unsafe { api!(RedisModule_ReplyWithLongLong)(self.context, value) };
    }

    #[inline(always)]
    pub fn reply_integers<const N: usize>(&self, values: [i64; N]) {
        self.reply_array(N);
        for value in values {
            self.reply_integer(value);
        }
    }

    #[inline(always)]
    pub fn reply_bytes(&self, bytes: &[u8]) {
        let (start, len) = (bytes.as_ptr().cast(), bytes.len());
        // SAFETY: the context is live while `self` is, and the server copies the bytes.
        unsafe { api!(RedisModule_ReplyWithStringBuffer)(self.context, start, len) };
    }

    pub fn reply_ok(&self) {
        // SAFETY: the context is live while `self` is.
        unsafe { api!(RedisModule_ReplyWithSimpleString)(self.context, c"OK".as_ptr()) };
    }

    #[cold]
    fn reply_error(&self, error: ErrorReply) {
        let text = CString::new(&*error.0).unwrap_or_else(|_| c"ERR".into());
        // SAFETY: the context is live while `self` is. The server copies the text, and does not
        // read it as a format.
        unsafe { api!(RedisModule_ReplyWithError)(self.context, text.as_ptr()) };
    }
}

/// A command's code. It either replies or returns an error, and never both.
pub trait Run {
    fn run(call: &mut Call) -> Result<(), ErrorReply>;
}

/// A function that the server can call.
#[derive(Clone, Copy)]
pub struct Handler(pub(super) raw::RedisModuleCmdFunc);

impl Handler {
    pub const fn of<R: Run>() -> Self {
        Self(Some(enter::<R>))
    }
}

/// The [`Handler`] that evaluates an expression of the call.
macro_rules! handler {
    (|$call:ident| $body:expr) => {{
        struct Code;
        impl $crate::host::Run for Code {
            #[inline(always)]
            fn run($call: &mut $crate::host::Call) -> Result<(), $crate::host::ErrorReply> {
                $body
            }
        }
        $crate::host::Handler::of::<Code>()
    }};
}
pub(crate) use handler;

/// # Safety
/// `context` and the `argc` strings at `argv` must stay live until this returns.
unsafe extern "C" fn enter<R: Run>(context: Context, argv: *mut RawString, argc: c_int) -> c_int {
    // SAFETY: the server passes the client's arguments, and frees them after the call.
    let args = unsafe { Arg::all(argv, argc) };
    let mut call = Call { context, args };
    match guarded(|| R::run(&mut call)) {
        Some(Ok(())) => {}
        Some(Err(error)) => call.reply_error(error),
        None => call.reply_error(ErrorReply::new("ERR internal error in module rl")),
    }
    OK
}
