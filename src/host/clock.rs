//! The time of a call.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

use redis_module::raw;

/// The test clock in Unix microseconds, or `RUNNING`.
static FROZEN: AtomicI64 = AtomicI64::new(RUNNING);
const RUNNING: i64 = -1;

/// Freezes the clock at a Unix microsecond, or lets it run.
pub fn freeze(at: Option<i64>) {
    FROZEN.store(at.unwrap_or(RUNNING), Relaxed);
}

#[inline(always)]
pub fn is_frozen() -> bool {
    FROZEN.load(Relaxed) != RUNNING
}

/// Unix microseconds. From Redis 7.2 on this is the time that the server has already read for the
/// call, and by which it expires keys: it stands still within a transaction or a script.
#[inline(always)]
pub fn now() -> i64 {
    // SAFETY: the pointer is written only while the module loads.
    let cached = unsafe { raw::RedisModule_CachedMicroseconds };
    match (FROZEN.load(Relaxed), cached) {
        // SAFETY: the function takes nothing, and reads one of the server's fields.
        (RUNNING, Some(cached)) => unsafe { cached() },
        (RUNNING, None) => {
            let time = SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default();
            time.as_secs().cast_signed() * 1_000_000 + i64::from(time.subsec_micros())
        }
        (frozen, _) => frozen,
    }
}
