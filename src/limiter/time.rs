//! Moments and lengths of time.

/// Microseconds: since the Unix epoch, or as a length.
pub type Micros = i64;
/// Milliseconds: since the Unix epoch, or as a length.
pub type Millis = i64;

const DAY: Millis = 86_400_000;

/// Waits and expiries saturate at 100 years.
pub const MAX_WAIT: Millis = 36_525 * DAY;

/// Clocks and anchors lie below this, in the year 5138.
pub const LATEST: Millis = 100_000_000_000_000;

/// A length of time from 1 ms to 400 days.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Duration(Millis);

impl Duration {
    pub const MIN: Self = Self(1);
    pub const MAX: Self = Self(400 * DAY);

    #[inline]
    pub fn from_millis(millis: Millis) -> Option<Self> {
        (Self::MIN.0..=Self::MAX.0)
            .contains(&millis)
            .then_some(Self(millis))
    }

    #[inline]
    pub fn millis(self) -> Millis {
        self.0
    }
}

/// The time as one key sees it: the clock's, or the key's own while that is ahead.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    pub micros: Micros,
    pub millis: Millis,
    /// How far back every stored time is to be moved. It is 0 unless the key was far ahead.
    pub moved_by: Millis,
}

impl Moment {
    #[inline]
    pub fn new(micros: Micros, moved_by: Millis) -> Self {
        Self {
            micros,
            millis: micros / 1000,
            moved_by,
        }
    }
}

/// A length in whole milliseconds, rounded up; 0 if it is negative.
#[inline]
#[expect(
    clippy::manual_div_ceil,
    reason = "half the instructions, and it cannot overflow"
)]
pub fn millis_up(length: Micros) -> Millis {
    ((length.max(0).cast_unsigned() + 999) / 1000).cast_signed()
}
