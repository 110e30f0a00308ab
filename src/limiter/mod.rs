//! Pure arithmetic over stored bytes. Time is an argument, and nothing here touches a server.
//!
//! An [`Account`] is one key, opened under one [`Rule`] at one moment. It holds a meter, which is
//! the algorithm, and what all algorithms share: the ban and the handling of a wrong clock.
//! [`admit`] decides a call over several accounts and applies the options. An account that changed
//! then yields an [`Edit`]: the bytes to write and the expiry to set.

mod account;
mod admit;
mod bucket;
mod codec;
mod counter;
mod edit;
mod expiry;
mod fixed;
mod header;
mod lease;
mod meter;
mod rule;
mod schedule;
mod sliding;
mod steps;
mod time;

pub use account::Account;
pub use admit::{Admission, Intent, Row, Wait, admit};
pub use bucket::Rate;
pub use edit::Edit;
pub use header::{Foreign, SHORTEST_VALUE};
pub use lease::{LeaseId, MAX_LEASES};
pub use meter::{Charge, Kind, identify};
pub use rule::{Algorithm, Options, Rule, Shape};
pub use schedule::{Anchor, Period, Schedule};
pub use time::{Duration, LATEST, Micros, Millis};

/// Counts lie below this, and usage saturates at it.
pub const MAX_UNITS: u64 = 1_000_000_000_000_000;
