//! What an algorithm has to provide, and the table of algorithms.

use super::bucket::Bucket;
use super::counter::Counter;
use super::edit::Draft;
use super::fixed::Fixed;
use super::header::{Foreign, Header};
use super::lease::Leases;
use super::sliding::Sliding;
use super::time::Moment;
use super::{Micros, Millis, Rule, Shape};

/// The charge that a refund goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Charge {
    At(Millis),
    Newest,
}

/// The usage of one key under one rule, at the moment that it was opened.
///
/// A meter knows no option or ban. It takes at most one `charge` or `refund`, answers as if that had
/// been stored, and changes no byte. Its body is untrusted: whatever that holds, no method may
/// panic. Its `open` takes [`Moment::moved_by`] off every time that it reads.
pub trait Meter {
    /// Whether `body` is one that this meter can open.
    fn accepts(body: &[u8]) -> bool
    where
        Self: Sized;

    /// When the key was last charged. If that is after the meter's moment, it is opened again.
    fn charged_at(&self) -> Micros;

    /// The units in use, rounded up.
    fn used(&self) -> u64;

    /// When usage, which is now above `level`, will have fallen to it.
    fn falls_to(&self, level: u64) -> Micros;

    /// The window, or what stands for it.
    fn period(&self) -> Millis;

    /// Whether the caller already holds its units, so that a charge only renews them.
    fn renews(&self) -> bool {
        false
    }

    /// Adds `units`, or as much of them as keeps usage within `ceiling`. Says if anything changed.
    fn charge(&mut self, units: u64, ceiling: u64) -> bool;

    /// Takes up to `units` off `charge`. Says if that charge still counts and had any.
    fn refund(&mut self, units: u64, charge: Charge) -> bool;

    /// Writes the body's changes, and returns its whole length, which is at least 15. Up to 118
    /// bytes go in the draft's front, and the rest in its patch. A body that changes its length
    /// starts from zeros.
    fn store(&self, draft: &mut Draft) -> usize;
}

/// Declares the meters: the name in [`Shape`], the type, the stored tag and the words for errors.
macro_rules! meters {
    ($($name:ident($meter:ty) = $tag:literal, $words:literal;)*) => {
        /// The layouts that a body can have.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($name = $tag,)*
        }

        impl Kind {
            pub(super) fn from_tag(tag: u8) -> Option<Self> {
                match tag {
                    $($tag => Some(Self::$name),)*
                    _ => None,
                }
            }

            pub fn words(self) -> &'static str {
                match self {
                    $(Self::$name => $words,)*
                }
            }

            fn accepts<'a>(self, body: &'a [u8]) -> bool {
                match self {
                    $(Self::$name => <$meter>::accepts(body),)*
                }
            }
        }

        #[repr(u8)]
        pub enum AnyMeter<'a> {
            $($name($meter),)*
        }

        /// Evaluates `$call` with `$m` bound to whichever meter `$any` holds.
        macro_rules! with_meter {
            ($any:expr, $m:ident => $call:expr) => {
                match $any {
                    $($crate::limiter::meter::AnyMeter::$name($m) => $call,)*
                }
            };
        }
        pub(super) use with_meter;
    };
}

meters! {
    Bucket(Bucket) = 1, "a token or leaky bucket";
    Sliding(Sliding<'a>) = 2, "a sliding window";
    Counter(Counter) = 3, "a sliding counter";
    Fixed(Fixed) = 4, "a fixed window";
    Leases(Leases<'a>) = 5, "leases";
}

impl<'a> AnyMeter<'a> {
    /// Becomes the meter of `body`, or a fresh one if there is none, and returns when it was last
    /// charged. Fails on a damaged body.
    #[inline(always)]
    pub fn open(&mut self, body: Option<&'a [u8]>, rule: &Rule, now: Moment) -> Option<Micros> {
        let limit = rule.limit;
        match rule.shape {
            Shape::Bucket(rate) => *self = Self::Bucket(Bucket::open(body, limit, rate, now)?),
            Shape::Sliding(window) => {
                *self = Self::Sliding(Sliding::open(body, limit, window, now)?)
            }
            Shape::Counter(window) => *self = Self::Counter(Counter::open(body, window, now)?),
            Shape::Fixed(schedule) => *self = Self::Fixed(Fixed::open(body, schedule, now)?),
            Shape::Leases(ttl, id) => {
                *self = Self::Leases(Leases::open(body, limit, ttl, id, now)?)
            }
        }
        Some(with_meter!(self, m => m.charged_at()))
    }
}

/// The kind of limiter that `value` is, or what it is instead.
pub fn identify(value: &[u8]) -> Result<Kind, Foreign> {
    let (header, body) = Header::read(value)?;
    if header.kind.accepts(body) {
        Ok(header.kind)
    } else {
        Err(Foreign::Damaged)
    }
}
