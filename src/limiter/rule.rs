//! A limit as the caller states it.

use super::{Duration, Kind, LeaseId, Millis, Rate, Schedule};

/// The algorithms by the names that users know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    TokenBucket,
    LeakyBucket,
    Sliding,
    SlidingCounter,
    Fixed,
    Lease,
}

impl Algorithm {
    /// Each algorithm with its name in rules and in `INFO`, in the order of their declaration.
    pub const NAMED: &[(Self, &str)] = &[
        (Self::TokenBucket, "tokenbucket"),
        (Self::LeakyBucket, "leakybucket"),
        (Self::Sliding, "sliding"),
        (Self::SlidingCounter, "slidingcounter"),
        (Self::Fixed, "fixed"),
        (Self::Lease, "lease"),
    ];

    /// Whether a charge can be corrected afterwards. A turn or a slot cannot.
    pub fn can_settle(self) -> bool {
        match self {
            Self::TokenBucket | Self::Sliding | Self::SlidingCounter | Self::Fixed => true,
            Self::LeakyBucket | Self::Lease => false,
        }
    }
}

// `INFO` finds an algorithm's counters by its place in the declaration.
const _: () = {
    let (mut named, mut place) = (Algorithm::NAMED, 0);
    while let [(algorithm, _), rest @ ..] = named {
        assert!(*algorithm as usize == place);
        (named, place) = (rest, place + 1);
    }
};

/// How usage runs out: the parameters of a meter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Bucket(Rate),
    Sliding(Duration),
    Counter(Duration),
    Fixed(Schedule),
    /// The time to live, and the caller's id. Without one, the caller holds no lease.
    Leases(Duration, Option<LeaseId>),
}

impl Shape {
    #[inline(always)]
    pub fn kind(&self) -> Kind {
        match self {
            Self::Bucket(_) => Kind::Bucket,
            Self::Sliding(_) => Kind::Sliding,
            Self::Counter(_) => Kind::Counter,
            Self::Fixed(_) => Kind::Fixed,
            Self::Leases(..) => Kind::Leases,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options<'a> {
    pub max_wait: Option<Millis>,
    pub ban: Option<Duration>,
    pub name: Option<&'a [u8]>,
    pub block: bool,
    pub partial: bool,
    pub force: bool,
    pub shadow: bool,
    /// Continue from a key that redis-cell left.
    pub adopt_cell_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule<'a> {
    pub algorithm: Algorithm,
    /// The capacity or the limit, below [`MAX_UNITS`](super::MAX_UNITS).
    pub limit: u64,
    pub shape: Shape,
    pub options: Options<'a>,
}

/// A limit of nothing.
impl Default for Rule<'_> {
    #[inline(always)]
    fn default() -> Self {
        Self {
            algorithm: Algorithm::Sliding,
            limit: 0,
            shape: Shape::Sliding(Duration::MIN),
            options: Options::default(),
        }
    }
}

impl Rule<'_> {
    /// Whether an allowed call may be told to wait.
    #[inline]
    pub fn can_queue(&self) -> bool {
        match self.options.max_wait {
            Some(max_wait) => max_wait > 0,
            None => self.algorithm == Algorithm::LeakyBucket,
        }
    }
}
