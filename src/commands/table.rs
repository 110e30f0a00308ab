//! The table of commands.

use super::{http, manage, params, several, single, throttle};
use crate::host::Access::{Delete, Read, Update};
use crate::host::{Command, Keyed, handler};
use crate::limiter::{Algorithm, Intent};

pub static COMMANDS: &[Command] = &[
    Command {
        name: c"rl.tokenbucket",
        summary: c"Takes tokens from a bucket that refills at a steady rate.",
        complexity: c"O(1)",
        arity: -4,
        keys: Keyed::First(Update),
        params: params::BUCKET,
        handler: handler!(|call| single::run(call, Algorithm::TokenBucket)),
    },
    Command {
        name: c"rl.leakybucket",
        summary: c"Takes a turn in a queue that drains at a steady rate.",
        complexity: c"O(1)",
        arity: -4,
        keys: Keyed::First(Update),
        params: params::BUCKET,
        handler: handler!(|call| single::run(call, Algorithm::LeakyBucket)),
    },
    Command {
        name: c"rl.sliding",
        summary: c"Charges an exact sliding window.",
        complexity: c"O(log N) for N charges in the window",
        arity: -4,
        keys: Keyed::First(Update),
        params: params::SLIDING,
        handler: handler!(|call| single::run(call, Algorithm::Sliding)),
    },
    Command {
        name: c"rl.slidingcounter",
        summary: c"Charges a sliding window that two counters estimate.",
        complexity: c"O(1)",
        arity: -4,
        keys: Keyed::First(Update),
        params: params::SLIDING,
        handler: handler!(|call| single::run(call, Algorithm::SlidingCounter)),
    },
    Command {
        name: c"rl.fixed",
        summary: c"Charges a fixed window.",
        complexity: c"O(1)",
        arity: -4,
        keys: Keyed::First(Update),
        params: params::FIXED,
        handler: handler!(|call| single::run(call, Algorithm::Fixed)),
    },
    Command {
        name: c"rl.lease",
        summary: c"Takes or renews a slot under a concurrency limit.",
        complexity: c"O(N) for N leases",
        arity: -6,
        keys: Keyed::First(Update),
        params: params::LEASE,
        handler: handler!(|call| single::run(call, Algorithm::Lease)),
    },
    Command {
        name: c"rl.release",
        summary: c"Frees a lease.",
        complexity: c"O(N) for N leases",
        arity: 3,
        keys: Keyed::First(Update),
        params: params::RELEASE,
        handler: handler!(|call| manage::release(call)),
    },
    Command {
        name: c"rl.all",
        summary: c"Charges several limits, all or none.",
        complexity: c"O(N) for N limits",
        arity: -4,
        keys: Keyed::Every(3, Update),
        params: params::LIMITS,
        handler: handler!(|call| several::all(call, Intent::Charge)),
    },
    Command {
        name: c"rl.peek",
        summary: c"Reports on several limits without charging them.",
        complexity: c"O(N) for N limits",
        arity: -4,
        keys: Keyed::Every(3, Read),
        params: params::LIMITS,
        handler: handler!(|call| several::all(call, Intent::Peek)),
    },
    Command {
        name: c"rl.http",
        summary: c"Charges several limits, and gives an HTTP status and headers.",
        complexity: c"O(N) for N limits",
        arity: -4,
        keys: Keyed::Every(3, Update),
        params: params::LIMITS,
        handler: handler!(|call| http::run(call)),
    },
    Command {
        name: c"rl.settle",
        summary: c"Corrects earlier charges, up or down.",
        complexity: c"O(N) for N limits",
        arity: -5,
        keys: Keyed::Every(4, Update),
        params: params::SETTLE,
        handler: handler!(|call| several::settle(call)),
    },
    Command {
        name: c"rl.ban",
        summary: c"Bans a key for a time, or lifts its ban.",
        complexity: c"O(1)",
        arity: 4,
        keys: Keyed::First(Update),
        params: params::BAN_OR_LIFT,
        handler: handler!(|call| manage::ban(call)),
    },
    Command {
        name: c"rl.reset",
        summary: c"Deletes rate limiter keys, and no others.",
        complexity: c"O(N) for N keys",
        arity: -2,
        keys: Keyed::Every(1, Delete),
        params: params::KEYS,
        handler: handler!(|call| manage::reset(call)),
    },
];

/// Added by the load argument `test-clock yes`.
pub static CLOCK: Command = Command {
    name: c"rl.clock",
    summary: c"Freezes the module's clock for tests, or lets it run.",
    complexity: c"O(1)",
    arity: 2,
    keys: Keyed::None,
    params: params::CLOCK,
    handler: handler!(|call| manage::set_clock(call)),
};

/// Added by the load argument `cl-throttle yes`.
pub static THROTTLE: Command = Command {
    name: c"cl.throttle",
    summary: c"Takes tokens from a bucket, as redis-cell does.",
    complexity: c"O(1)",
    arity: -5,
    keys: Keyed::First(Update),
    params: params::THROTTLE,
    handler: handler!(|call| throttle::run(call)),
};
