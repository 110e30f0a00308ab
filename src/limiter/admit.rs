//! The decision over one or more limits. Every option that bears on it is written here, once.

use arrayvec::ArrayVec;

use super::time::MAX_WAIT;
use super::{Account, Algorithm, MAX_UNITS, Millis};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Charge,
    Peek,
}

/// How long until a call is allowed or has its turn. `Never` orders after any time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wait(u64);

impl Wait {
    pub const NONE: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    #[inline(always)]
    fn of(millis: Millis) -> Self {
        Self(millis.clamp(0, MAX_WAIT).cast_unsigned())
    }

    /// As replies give it: milliseconds, or -1 for never.
    #[inline(always)]
    pub fn millis(self) -> Millis {
        self.0.cast_signed()
    }

    /// Whole seconds, rounded up; `None` for never.
    #[inline(always)]
    pub fn seconds(self) -> Option<u64> {
        (self != Self::NEVER).then(|| self.0.div_ceil(1000))
    }
}

/// One limit's part in a decision.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub had_room: bool,
    /// The cost, or with `PARTIAL` the part of it that was asked for in the end.
    units: u64,
    pub remaining: u64,
    pub wait: Wait,
    pub started_ban: bool,
}

/// The decision as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Admission {
    pub allowed: bool,
    /// 1 or 0 as `allowed` is; with `PARTIAL`, the units granted.
    pub granted: u64,
    pub remaining: u64,
    pub wait: Wait,
}

/// Decides a call that costs `costs` on `accounts`, charges them, and gives each a row.
#[inline(always)]
pub fn admit<const N: usize>(
    accounts: &mut [Account],
    costs: impl Iterator<Item = u64>,
    intent: Intent,
    rows: &mut ArrayVec<Row, N>,
) -> Admission {
    let (mut allowed, mut granted) = (true, 1);
    rows.clear();
    for (account, cost) in accounts.iter().zip(costs).take(N) {
        let units = if account.rule.options.partial {
            granted = cost.min(account.remaining().max(1));
            granted
        } else {
            cost
        };
        let (had_room, wait) = account.check(units);
        allowed &= had_room || account.rule.options.shadow;
        rows.push(Row {
            had_room,
            units,
            remaining: 0,
            wait,
            started_ban: false,
        });
    }

    let (mut wait, mut least, mut least_enforced) = (Wait::NONE, u64::MAX, None::<u64>);
    for (account, row) in accounts.iter_mut().zip(rows) {
        if intent == Intent::Charge && row.units > 0 {
            if allowed && row.had_room {
                account.charge(row.units, MAX_UNITS);
            } else if account.rule.options.force || account.rule.options.ban.is_some() {
                account.penalise(row);
            }
        }
        row.remaining = account.remaining();
        least = least.min(row.remaining);
        if !account.rule.options.shadow {
            least_enforced = Some(least_enforced.unwrap_or(u64::MAX).min(row.remaining));
            wait = wait.max(row.wait);
        }
    }
    Admission {
        allowed,
        granted: if allowed { granted } else { 0 },
        remaining: least_enforced.unwrap_or(least),
        wait,
    }
}

impl Account<'_> {
    /// Whether `units` fit: if so, with the wait for their turn, and if not, for when they will.
    #[inline(always)]
    fn check(&self, units: u64) -> (bool, Wait) {
        if self.renews() {
            return (true, Wait::NONE);
        }
        let Some(level) = self.rule.limit.checked_sub(units) else {
            return (false, Wait::NEVER);
        };
        let room_in = self.time_to(level);
        let (turn_in, allowed_in) = if units == 0 {
            (0, room_in)
        } else if self.rule.algorithm == Algorithm::LeakyBucket {
            (self.time_to(0), room_in.max(self.queue_excess()))
        } else {
            (room_in, room_in - self.rule.options.max_wait.unwrap_or(0))
        };
        match allowed_in.max(self.ban_left()) {
            ..=0 => (true, Wait::of(turn_in)),
            retry_in => (false, Wait::of(retry_in)),
        }
    }

    /// By how much a leaky bucket's queue is longer than `MAXWAIT`.
    #[inline(always)]
    fn queue_excess(&self) -> Millis {
        match self.rule.options.max_wait {
            Some(max) if self.rule.algorithm == Algorithm::LeakyBucket => self.time_to(0) - max,
            _ => 0,
        }
    }

    /// Applies `FORCE` and `BAN` to a limit that the call was not granted on.
    fn penalise(&mut self, row: &mut Row) {
        let options = &self.rule.options;
        if options.force {
            self.charge_is_optional = true;
            self.charge(row.units, (2 * self.rule.limit).min(MAX_UNITS));
        }
        if let Some(duration) = options.ban
            && !row.had_room
            && row.wait != Wait::NEVER
            && self.ban_left() == 0
        {
            row.started_ban = self.ban(duration);
        }
        if let (false, wait) = self.check(row.units) {
            row.wait = wait;
        }
    }

    /// The most units that a call could take now. A ban or a queue longer than `MAXWAIT` refuses
    /// any cost, so either leaves none.
    #[inline(always)]
    pub fn remaining(&self) -> u64 {
        if self.queue_excess() > 0 || self.ban_left() > 0 {
            0
        } else {
            self.rule.limit.saturating_sub(self.used())
        }
    }

    /// How long until the key is as good as fresh.
    #[inline(always)]
    pub fn replenished_in(&self) -> Wait {
        Wait::of(self.time_to(0).max(self.ban_left()))
    }

    /// How long until `remaining` next rises; no time if it cannot.
    pub fn rises_in(&self) -> Wait {
        let Some(level) = self.rule.limit.checked_sub(self.remaining() + 1) else {
            return Wait::NONE;
        };
        Wait::of(
            self.time_to(level)
                .max(self.queue_excess())
                .max(self.ban_left()),
        )
    }
}
