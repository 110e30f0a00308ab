//! When a key expires.
//!
//! A key must outlive its usage, and be gone within twice that long plus a second. Setting and
//! replicating an expiry costs as much as the write itself, so one that still lies in that range
//! is left alone.

use super::Millis;
use super::time::MAX_WAIT;

/// Nearly the whole second of slack: a key goes a millisecond after its time at the earliest.
const GRACE: Millis = 990;

/// The expiry to set on a key that equals a fresh one at `fresh_at`, unless `current` will do.
#[inline(always)]
pub fn renewed(current: Option<Millis>, clock: Millis, fresh_at: Millis) -> Option<Millis> {
    let need = (fresh_at - clock).clamp(0, MAX_WAIT);
    let after = |slack: Millis| clock + (need + slack + GRACE).min(MAX_WAIT);
    match current {
        // The key is in steady use, so the next renewals are put off.
        Some(current) if current < clock + need => Some(after(need / 2)),
        Some(current) if current <= after(need) => None,
        _ => Some(after(0)),
    }
}
