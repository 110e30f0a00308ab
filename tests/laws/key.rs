//! A key held in this process, for what a server cannot show: microseconds, and expiry under a
//! clock that the test sets. The fuzzers use it too.

use arrayvec::ArrayVec;
use redis_rl::limiter::{Account, Admission, Edit, Foreign, Intent, Micros, Millis, Rule, admit};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Key {
    pub value: Option<Vec<u8>>,
    pub expiry: Option<Millis>,
}

impl Key {
    /// Opens the key, lets `act` work on it, and writes what changed, as a command does.
    pub fn change<R>(
        &mut self,
        rule: &Rule,
        clock: Micros,
        act: impl FnOnce(&mut Account) -> R,
    ) -> Result<R, Foreign> {
        let mut edit = Edit::default();
        let outcome = {
            let mut account = Account::open(self.value.as_deref(), rule, clock)?;
            let outcome = act(&mut account);
            if account.changed() {
                account.write(self.expiry, &mut edit);
            }
            outcome
        };
        if !edit.is_empty() {
            edit.apply(self.value.get_or_insert_default());
            self.expiry = edit.expiry.or(self.expiry.filter(|_| !edit.resizes));
        }
        Ok(outcome)
    }
}

/// Decides a call with one limit.
pub fn decide(account: &mut Account, cost: u64, intent: Intent) -> Admission {
    let (accounts, mut rows) = (std::slice::from_mut(account), ArrayVec::<_, 1>::new());
    admit(accounts, [cost].into_iter(), intent, &mut rows)
}
