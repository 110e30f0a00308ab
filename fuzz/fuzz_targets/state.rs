//! Stored values: any bytes, or a valid value that is then damaged, under any rule, clock and
//! operation. Nothing may panic or overflow, and what is written must open again.

#![no_main]

use std::sync::LazyLock;

use arbitrary::Arbitrary;
use libfuzzer_sys::fuzz_target;
use redis_rl::limiter::{
    Account, Algorithm, Anchor, Charge, Duration, Intent, LATEST, LeaseId, MAX_LEASES, MAX_UNITS,
    Micros, Options, Period, Rate, Rule, Schedule, Shape, identify,
};
use redis_rl_fuzz::{CENTURY, Key, START, decide};

/// A number of any magnitude, or one just under its bound.
#[derive(Arbitrary, Clone, Copy, Debug)]
enum Number {
    Small(u8),
    Medium(u16),
    Any(u64),
    NearBound(u8),
}

impl Number {
    fn below(self, bound: u64) -> u64 {
        match self {
            Self::Small(number) => u64::from(number) % bound,
            Self::Medium(number) => u64::from(number) % bound,
            Self::Any(number) => number % bound,
            Self::NearBound(gap) => bound - 1 - u64::from(gap) % bound,
        }
    }

    fn time_below(self, bound: i64) -> i64 {
        self.below(bound.cast_unsigned()).cast_signed()
    }

    fn duration(self) -> Duration {
        Duration::from_millis(1 + self.time_below(Duration::MAX.millis())).unwrap()
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
struct AnyRule {
    algorithm: u8,
    limit: Number,
    span: Number,
    second: Number,
    max_wait: Option<Number>,
    ban: Option<Number>,
    flags: u8,
}

impl AnyRule {
    fn build(self, id: u16) -> Rule<'static> {
        let (algorithm, _) = Algorithm::NAMED[usize::from(self.algorithm) % Algorithm::NAMED.len()];
        let flag = |bit: u8| self.flags >> bit & 1 == 1;
        let span = self.span.duration();
        let shape = match algorithm {
            Algorithm::TokenBucket | Algorithm::LeakyBucket => {
                let [units, micros] = [self.second, self.span].map(|n| 1 + n.below(u64::MAX));
                Shape::Bucket(Rate::new(units, micros).unwrap())
            }
            Algorithm::Sliding => Shape::Sliding(span),
            Algorithm::SlidingCounter => Shape::Counter(span),
            Algorithm::Fixed => Shape::Fixed(Schedule {
                period: match flag(0) {
                    true => Period::Months(1 + self.span.below(Period::MAX_MONTHS.into()) as u8),
                    false => Period::Exact(span),
                },
                anchor: match flag(1) {
                    true => Anchor::First,
                    false => Anchor::At(self.second.time_below(LATEST)),
                },
            }),
            Algorithm::Lease => Shape::Leases(span, Some(LeaseId::of(&id.to_le_bytes()))),
        };
        let lease = algorithm == Algorithm::Lease;
        let max_wait = self.max_wait.filter(|_| matches!(shape, Shape::Bucket(_)));
        let mut options = Options {
            max_wait: max_wait.map(|wait| wait.time_below(Duration::MAX.millis() + 1)),
            ban: self.ban.map(Number::duration),
            force: flag(2) && !lease,
            shadow: flag(3) && self.ban.is_none(),
            adopt_cell_key: flag(4),
            ..Options::default()
        };
        options.partial =
            flag(5) && !(lease || options.force || options.shadow || max_wait.is_some());
        Rule {
            algorithm,
            limit: (self.limit).below(if lease { MAX_LEASES + 1 } else { MAX_UNITS }),
            shape,
            options,
        }
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Operation {
    Call(Number),
    Peek(Number),
    Surcharge(Number),
    RefundNewest(Number),
    Refund { units: Number, age: Number },
    Ban(Number),
    Lift,
}

impl Operation {
    fn apply(self, account: &mut Account, clock: Micros) {
        let units = |number: Number| number.below(MAX_UNITS);
        match self {
            Self::Call(cost) => _ = decide(account, units(cost), Intent::Charge),
            Self::Peek(cost) => _ = decide(account, units(cost), Intent::Peek),
            Self::Surcharge(delta) if account.rule.algorithm.can_settle() => {
                account.charge(units(delta), MAX_UNITS);
            }
            Self::Surcharge(_) => {}
            Self::RefundNewest(delta) => _ = account.refund(units(delta).max(1), Charge::Newest),
            Self::Refund { units: delta, age } => {
                let at = (clock / 1000 - age.time_below(LATEST)).rem_euclid(LATEST);
                account.refund(units(delta).max(1), Charge::At(at));
            }
            Self::Ban(duration) => _ = account.ban(duration.duration()),
            Self::Lift => account.lift_ban(),
        }
        assert!(account.remaining() <= account.rule.limit);
    }
}

#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Do(Operation),
    /// Enough calls, a millisecond or more apart and with new lease ids, to grow a log or a table.
    Repeat(Operation, u8, u8),
    Rule(AnyRule),
    Id(u16),
    Forward(Number),
    Back(Number),
    FullLog,
    Set(&'a [u8]),
    Overwrite(u16, &'a [u8]),
    Flip(u16, u8),
    Resize(u16),
    Expire(Option<Number>),
}

/// A log with the most entries that are kept exact. No input is long enough to build one.
static FULL_LOG: LazyLock<Run> = LazyLock::new(|| {
    let mut run = Run::new(AnyRule {
        algorithm: Algorithm::Sliding as u8,
        limit: Number::Medium(4100),
        span: Number::Medium(60_000),
        second: Number::Small(0),
        max_wait: None,
        ban: None,
        flags: 0,
    });
    (0..4096 / 32).for_each(|_| run.take(Step::Repeat(Operation::Call(Number::Small(1)), 32, 9)));
    run
});

#[derive(Clone)]
struct Run {
    key: Key,
    rule: AnyRule,
    id: u16,
    clock: Micros,
    damaged: bool,
}

impl Run {
    fn new(rule: AnyRule) -> Self {
        Self {
            key: Key::default(),
            rule,
            id: 0,
            clock: START,
            damaged: false,
        }
    }

    fn operate(&mut self, operation: Operation) {
        let (rule, clock, before) = (self.rule.build(self.id), self.clock, self.key.clone());
        let kind = rule.shape.kind();
        let held = before.value.as_deref().map_or(Ok(kind), identify);
        assert!(self.damaged || held.is_ok());
        let act = |account: &mut Account| {
            operation.apply(account, clock);
            (account.changed(), account.used())
        };
        let Ok((changed, used)) = self.key.change(&rule, clock, act) else {
            return assert!(self.damaged || held != Ok(kind));
        };
        if !changed {
            return;
        }
        assert_eq!(identify(self.key.value.as_ref().unwrap()), Ok(kind));
        let expiry = self.key.expiry.expect("every key expires");
        assert!(expiry > clock / 1000 - 1 && expiry <= clock / 1000 + CENTURY);
        let stored = Account::open(self.key.value.as_deref(), &rule, clock).expect("it reopens");
        if !self.damaged && matches!(operation, Operation::Call(_) | Operation::Surcharge(_)) {
            assert!(stored.used() >= used, "a write lost usage");
        }
    }

    fn move_clock(&mut self, by: Micros) {
        self.clock = (self.clock + by).rem_euclid(LATEST * 1000);
    }

    fn damage(&mut self, change: impl FnOnce(&mut Vec<u8>)) {
        change(self.key.value.get_or_insert_default());
        self.damaged = true;
    }

    fn take(&mut self, step: Step) {
        let micros = |number: Number| match number {
            Number::Small(_) | Number::Medium(_) => number.time_below(LATEST) * 1000,
            _ => number.time_below(LATEST * 1000),
        };
        match step {
            Step::Do(operation) => self.operate(operation),
            Step::Repeat(operation, times, gap) => (0..times % 48).for_each(|_| {
                self.operate(operation);
                self.move_clock(1000 * (1 + i64::from(gap)));
                self.id = self.id.wrapping_add(1);
            }),
            Step::Rule(rule) => self.rule = rule,
            Step::Id(id) => self.id = id,
            Step::Forward(time) => self.move_clock(micros(time)),
            Step::Back(time) => self.move_clock(-micros(time)),
            Step::FullLog => self.clone_from(&FULL_LOG),
            Step::Set(bytes) => self.damage(|value| *value = bytes.to_vec()),
            Step::Overwrite(at, bytes) => self.damage(|value| {
                let from = usize::from(at) % (value.len() + 1);
                (value[from..].iter_mut().zip(bytes)).for_each(|(to, byte)| *to = *byte);
            }),
            Step::Flip(at, bits) => self.damage(|value| {
                let at = usize::from(at) % value.len().max(1);
                value.get_mut(at).into_iter().for_each(|byte| *byte ^= bits);
            }),
            Step::Resize(len) => self.damage(|value| value.resize(len.into(), 0)),
            Step::Expire(at) => self.key.expiry = at.map(|at| at.time_below(i64::MAX)),
        }
    }
}

fuzz_target!(|input: (AnyRule, Vec<Step>)| {
    let mut run = Run::new(input.0);
    input.1.into_iter().for_each(|step| run.take(step));
});
