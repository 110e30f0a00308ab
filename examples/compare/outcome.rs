//! Plays calls through the module's own limiter, on a simulated clock.

use arrayvec::ArrayVec;
use redis_rl::limiter::{Account, Edit, Intent, Micros, Row, Rule, admit};

use crate::traffic::{Call, Scale};

#[derive(Default)]
pub struct Outcome {
    /// The allowed calls, each at the time that it may act, in order of that time.
    pub passed: Vec<Call>,
    /// The longest that an allowed call was queued.
    pub longest_wait: Micros,
    /// The most units that passed in any stretch of one window's length.
    pub peak: u64,
}

impl Outcome {
    pub fn of(rule: &Rule, calls: &[Call], scale: Scale) -> Self {
        let mut outcome = Self::default();
        let mut stored: Option<Vec<u8>> = None;
        for &Call { at, units } in calls {
            let account = Account::open(stored.as_deref(), rule, at);
            let mut accounts = [account.expect("a limiter reads what it wrote")];
            let mut rows = ArrayVec::<Row, 1>::new();
            let admission = admit(
                &mut accounts,
                [units].into_iter(),
                Intent::Charge,
                &mut rows,
            );
            let [mut account] = accounts;
            if account.changed() {
                let mut edit = Edit::default();
                account.write(None, &mut edit);
                edit.apply(stored.get_or_insert_default());
            }
            if admission.allowed {
                let wait = admission.wait.millis() * 1000;
                outcome.longest_wait = outcome.longest_wait.max(wait);
                let partial = rule.options.partial;
                outcome.passed.push(Call {
                    at: at + wait,
                    units: if partial { admission.granted } else { units },
                });
            }
        }
        outcome.passed.sort_by_key(|call| call.at);
        outcome.peak = peak(&outcome.passed, scale.window);
        outcome
    }
}

fn peak(calls: &[Call], window: Micros) -> u64 {
    let (mut oldest, mut inside, mut peak) = (0, 0, 0);
    for call in calls {
        inside += call.units;
        while calls[oldest].at + window <= call.at {
            inside -= calls[oldest].units;
            oldest += 1;
        }
        peak = peak.max(inside);
    }
    peak
}
