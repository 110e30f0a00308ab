//! The token bucket and the leaky bucket: usage that drains at a steady rate.
//!
//! ```text
//! last charge, in µs: 8 | whole units in use: 7 | fraction of a unit, in 2^-64: 8
//! ```
//!
//! A rate of `units` per `micros` makes usage a whole number of `1 / micros` units, so the
//! arithmetic is exact. The fraction is stored rounded down and read rounded up, which restores it
//! exactly under the same rate. Under another it rises by less than a microsecond's refill.

use super::codec::{Reader, div_up, product};
use super::edit::Draft;
use super::meter::Meter;
use super::time::{MAX_WAIT, Moment, millis_up};
use super::{Charge, MAX_UNITS, Micros, Millis, Rule, SHORTEST_VALUE, Shape};

const BODY_LEN: usize = 23;

/// `units` every `micros`; both are above 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    units: u64,
    micros: u64,
}

impl Rate {
    #[inline]
    pub fn new(units: u64, micros: u64) -> Option<Self> {
        (units > 0 && micros > 0).then_some(Self { units, micros })
    }

    /// `units` in the scale that usage is kept in.
    #[inline(always)]
    fn scaled(self, units: u64) -> u128 {
        product(units, self.micros)
    }

    /// The scaled usage that drains in `time`.
    #[inline(always)]
    fn drained(self, time: Micros) -> u128 {
        product(time.max(0).cast_unsigned(), self.units)
    }

    /// The time that `scaled` takes to drain. It saturates well past the longest wait.
    #[inline(always)]
    fn time_for(self, scaled: u128) -> Micros {
        div_up(scaled, self.units)
            .min(2000 * MAX_WAIT.cast_unsigned())
            .cast_signed()
    }
}

pub struct Bucket {
    capacity: u64,
    rate: Rate,
    charged_at: Micros,
    now: Micros,
    /// Usage is `used` less `slack`, which is scaled and under one unit.
    used: u64,
    slack: u64,
}

/// The last charge, the whole units and the fraction.
#[inline(always)]
fn decode(body: &[u8]) -> Option<(Micros, u64, u64)> {
    let mut reader = Reader(body);
    let charged_at = reader.uint::<8>().filter(|&micros| micros < 1 << 57)?;
    let (whole, fraction) = (reader.units()?, reader.uint::<8>()?);
    (reader.0.is_empty()).then_some((charged_at.cast_signed(), whole, fraction))
}

impl Bucket {
    /// A bucket that holds nothing, to stand in until a meter is opened.
    pub const EMPTY: Self = Self {
        capacity: 0,
        rate: Rate {
            units: 1,
            micros: 1,
        },
        charged_at: 0,
        now: 0,
        used: 0,
        slack: 0,
    };

    #[inline(always)]
    pub fn open(body: Option<&[u8]>, capacity: u64, rate: Rate, now: Moment) -> Option<Self> {
        let (charged_at, whole, fraction) = match body {
            Some(body) => decode(body)?,
            None => (0, 0, 0),
        };
        let mut bucket = Self {
            capacity,
            rate,
            charged_at: charged_at - now.moved_by * 1000,
            now: now.micros,
            used: 0,
            slack: 0,
        };
        let usage = rate.scaled(whole) + rate.scaled(fraction).div_ceil(1 << 64);
        bucket.set_usage(usage.saturating_sub(rate.drained(now.micros - bucket.charged_at)));
        Some(bucket)
    }

    /// Opens what redis-cell stores, if `rule` asks for that: the Unix nanosecond at which the
    /// bucket is full again, in decimal. From 2001 to 2286 that has 19 digits.
    #[cold]
    pub fn adopt_cell_key(value: &[u8], rule: &Rule, now: Moment) -> Option<Self> {
        let (Shape::Bucket(rate), true) = (rule.shape, rule.options.adopt_cell_key) else {
            return None;
        };
        let digits = str::from_utf8(<&[u8; SHORTEST_VALUE]>::try_from(value).ok()?).ok()?;
        let full_at = digits
            .parse::<u64>()
            .ok()
            .filter(|&nanos| nanos >= 10_u64.pow(18))?;
        let nanos = full_at.saturating_sub(now.micros.cast_unsigned().saturating_mul(1000));
        let mut bucket = Self::open(None, rule.limit, rate, now)?;
        bucket.set_usage(product(nanos, rate.units) / 1000);
        Some(bucket)
    }

    #[inline(always)]
    fn set_usage(&mut self, scaled: u128) {
        self.used = div_up(scaled, self.rate.micros).min(MAX_UNITS);
        self.slack = self.rate.scaled(self.used).saturating_sub(scaled) as u64;
    }
}

impl Meter for Bucket {
    fn accepts(body: &[u8]) -> bool {
        decode(body).is_some()
    }

    #[inline(always)]
    fn charged_at(&self) -> Micros {
        self.charged_at
    }

    #[inline(always)]
    fn used(&self) -> u64 {
        self.used
    }

    #[inline(always)]
    fn falls_to(&self, level: u64) -> Micros {
        let excess = self.rate.scaled(self.used - level) - u128::from(self.slack);
        self.now + self.rate.time_for(excess)
    }

    fn period(&self) -> Millis {
        millis_up(self.rate.time_for(self.rate.scaled(self.capacity))).min(MAX_WAIT)
    }

    #[inline(always)]
    fn charge(&mut self, units: u64, ceiling: u64) -> bool {
        let before = (self.used, self.slack);
        if self.used + units <= ceiling {
            self.used += units;
        } else if self.used <= ceiling {
            (self.used, self.slack) = (ceiling, 0);
        }
        (self.used, self.slack) != before
    }

    #[inline]
    fn refund(&mut self, units: u64, charge: Charge) -> bool {
        // The refund of a charge that has drained, or was never made, would free someone else's.
        let gone = |at: Millis| {
            let age = (self.now / 1000 - at) * 1000;
            age < 0 || self.rate.drained(age) >= self.rate.scaled(self.capacity)
        };
        if self.used == 0 || matches!(charge, Charge::At(at) if gone(at)) {
            return false;
        }
        self.used = self.used.saturating_sub(units);
        if self.used == 0 {
            self.slack = 0;
        }
        true
    }

    #[inline(always)]
    fn store(&self, draft: &mut Draft) -> usize {
        let (whole, fraction) = match self.slack {
            0 => (self.used, 0),
            slack => {
                let part = u128::from(self.rate.micros - slack) << 64;
                (self.used - 1, part / u128::from(self.rate.micros.max(1)))
            }
        };
        draft.front.uint(self.now.cast_unsigned(), 8);
        draft.front.units(whole);
        draft.front.uint(fraction as u64, 8);
        BODY_LEN
    }
}
