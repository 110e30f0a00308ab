//! The counters in `INFO rl`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::host::{self, Info};
use crate::limiter::{Admission, Algorithm, Row, Rule};

struct Counter(AtomicU64);

impl Counter {
    const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    /// Only the server's main thread counts, so this needs no locked instruction.
    #[inline(always)]
    fn add_one(&self) {
        self.0.store(self.get().wrapping_add(1), Relaxed);
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

struct Calls {
    allowed: Counter,
    denied: Counter,
    shadow_denied: Counter,
}

static CALLS: [Calls; Algorithm::NAMED.len()] = [const {
    Calls {
        allowed: Counter::new(),
        denied: Counter::new(),
        shadow_denied: Counter::new(),
    }
}; Algorithm::NAMED.len()];

static BANS: Counter = Counter::new();

/// Counts one limit's part in a call. One that had room in a call that another refused is neither
/// allowed nor denied.
#[inline(always)]
pub fn count_call(rule: &Rule, row: &Row, admission: &Admission) {
    let Some(calls) = CALLS.get(rule.algorithm as usize) else {
        return;
    };
    match (row.had_room, rule.options.shadow) {
        (true, _) if admission.allowed => calls.allowed.add_one(),
        (true, _) => {}
        (false, false) => calls.denied.add_one(),
        (false, true) => calls.shadow_denied.add_one(),
    }
    if row.started_ban {
        count_ban();
    }
}

#[inline(always)]
pub fn count_ban() {
    BANS.add_one();
}

pub fn report(info: &Info) {
    for ((_, name), calls) in Algorithm::NAMED.iter().zip(&CALLS) {
        info.count(&format!("{name}_allowed"), calls.allowed.get());
        info.count(&format!("{name}_denied"), calls.denied.get());
        info.count(&format!("{name}_shadow_denied"), calls.shadow_denied.get());
    }
    info.count("bans", BANS.get());
    info.count("waiting_clients", host::waiting_clients());
    info.count("caught_panics", host::caught_panics());
}
