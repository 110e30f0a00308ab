//! One key: its usage, its ban, and its own time while the clock is behind it.

use super::bucket::Bucket;
use super::ledger::Ledger;
use super::{Anchor, At, CENTURY, Length, MAX_UNITS, Millis, Rule, Shape};

#[derive(Clone, Debug, PartialEq)]
pub struct Limiter {
    /// Of the rule that last charged it.
    pub shape: Shape,
    charged_at: Millis,
    /// When the ban was set, and when it ends.
    ban: Option<(Millis, Millis)>,
    bucket: Bucket,
    /// What the clock read at each of a bucket's charges, and the key's own time then.
    bucket_charges: Vec<(Millis, Millis)>,
    ledger: Ledger,
}

/// One way to read a key during a call.
#[derive(Clone)]
pub struct Open<'a> {
    pub rule: &'a Rule,
    pub clock: Millis,
    now: Millis,
    limiter: Limiter,
    /// What the key holds if the call charges and refunds nothing.
    stored: Option<Limiter>,
    moved: bool,
    usage_changed: bool,
    ban_changed: bool,
}

impl Limiter {
    fn new(shape: Shape) -> Self {
        Self {
            shape,
            charged_at: 0,
            ban: None,
            bucket: Bucket::default(),
            bucket_charges: Vec::new(),
            ledger: Ledger::default(),
        }
    }

    fn written_at(&self) -> Millis {
        self.charged_at.max(self.ban.map_or(0, |(since, _)| since))
    }

    fn move_back(&mut self, by: Millis) {
        // Aligned windows stay where they are, so usage moves as one count, at the last charge.
        match self.shape {
            Shape::Counter(window) if by % window == 0 => {}
            Shape::Counter(_) | Shape::Fixed(_, Anchor::Seconds(_)) => {
                let used = self.ledger.used(self.shape, self.charged_at);
                self.ledger.fold(self.charged_at, used);
            }
            _ => {}
        }
        self.charged_at -= by;
        self.ban = self.ban.map(|(since, until)| (since - by, until - by));
        self.bucket_charges.iter_mut().for_each(|c| c.1 -= by);
        self.ledger.move_back(by);
    }

    /// Every way that the contract lets a call under `rule` read `stored`.
    pub fn open<'a>(stored: Option<&Self>, rule: &'a Rule, clock: Millis) -> Vec<Open<'a>> {
        let mut limiter = stored.cloned().unwrap_or(Self::new(rule.shape));
        let moved = limiter.written_at() - clock > 60_000;
        if moved {
            limiter.move_back(limiter.written_at() - clock);
        }
        let now = clock.max(limiter.written_at());
        limiter.ledger.note_run_out(limiter.shape, now);
        let stored = stored.map(|_| limiter.clone());

        let Self { charged_at, .. } = limiter;
        if limiter.shape != rule.shape && matches!(rule.shape, Shape::Counter(_) | Shape::Fixed(..))
        {
            limiter.ledger.fold(charged_at, MAX_UNITS);
        }
        let open = |bucket, ledger| Open {
            rule,
            clock,
            now,
            limiter: Self {
                bucket,
                ledger,
                ..limiter.clone()
            },
            stored: stored.clone(),
            moved,
            usage_changed: false,
            ban_changed: false,
        };
        match limiter.shape.rate().zip(rule.shape.rate()) {
            Some((old, new)) => (limiter.bucket.readings(old, new, now - charged_at))
                .into_iter()
                .map(|bucket| open(bucket, Ledger::default()))
                .collect(),
            None => (limiter.ledger.readings(rule.shape, now).into_iter())
                .map(|ledger| open(Bucket::default(), ledger))
                .collect(),
        }
    }
}

impl Open<'_> {
    /// What the key holds after a call that is not a peek.
    pub fn close(mut self) -> Option<Limiter> {
        if !(self.usage_changed || self.ban_changed || self.moved) {
            return self.stored;
        }
        // A call that moves or creates a key leaves it under its own rule, as a charge does.
        let rewritten = self.moved || !self.exists();
        if let Some(rate) = self.rule.shape.rate().filter(|_| rewritten) {
            let age = self.age();
            self.limiter.bucket.drain(rate, age);
            self.note_charge();
        } else if rewritten && self.rule.shape.is_lease() {
            self.note_charge();
        }
        self.limiter.shape = self.rule.shape;
        self.limiter.ledger.note_run_out(self.rule.shape, self.now);
        let ban = self.limiter.ban.filter(|&(_, until)| until > self.now);
        let limiter = self.stored.filter(|_| !self.usage_changed && !rewritten);
        Some(Limiter {
            ban,
            ..limiter.unwrap_or(self.limiter)
        })
    }

    pub fn exists(&self) -> bool {
        self.stored.is_some()
    }

    /// Whether this reading is one end of a range.
    pub fn is_bound(&self) -> bool {
        self.limiter.bucket.is_bound()
    }

    fn age(&self) -> Millis {
        self.now - self.limiter.charged_at
    }

    pub fn used(&self) -> i64 {
        match self.rule.shape.rate() {
            Some(rate) => self.limiter.bucket.used(rate, self.age()),
            None => self.limiter.ledger.used(self.rule.shape, self.now),
        }
    }

    /// How long, by the clock, until usage is within `level`.
    pub fn time_to(&self, level: i64) -> Millis {
        if self.used() <= level {
            return 0;
        }
        let limiter = &self.limiter;
        let moment = match self.rule.shape.rate() {
            Some(rate) => limiter.charged_at + limiter.bucket.age_at(rate, level),
            None => limiter.ledger.falls_to(self.rule.shape, self.now, level),
        };
        moment - self.clock
    }

    pub fn ban_left(&self) -> Millis {
        match self.limiter.ban {
            Some((_, until)) if until > self.now => until - self.clock,
            _ => 0,
        }
    }

    /// The window, or the time that a bucket takes to fill.
    pub fn period(&self) -> Millis {
        match self.rule.shape {
            Shape::Token(rate) | Shape::Leaky(rate) => rate.time_for(self.rule.limit).min(CENTURY),
            Shape::Sliding(millis)
            | Shape::Counter(millis)
            | Shape::Lease(millis)
            | Shape::Fixed(Length::Exact(millis), _) => millis,
            Shape::Fixed(Length::Months(_), _) => {
                let fresh = Ledger::default();
                let in_use = self.used() > 0;
                let ledger = if in_use { &self.limiter.ledger } else { &fresh };
                let month = ledger.slot(self.rule.shape, self.now);
                month.end - month.start
            }
        }
    }

    pub fn renews(&self) -> bool {
        self.limiter.ledger.holds(self.rule, self.now)
    }

    fn note_charge(&mut self) {
        (self.limiter.charged_at, self.usage_changed) = (self.now, true);
    }

    /// Adds as much of `units` as keeps usage within `most`.
    pub fn charge(&mut self, units: i64, most: i64) {
        let (age, most) = (self.age(), most.min(MAX_UNITS));
        let fitting = units.min(most - self.used());
        let limiter = &mut self.limiter;
        if let Some(rate) = self.rule.shape.rate() {
            if limiter.bucket.add(rate, age, units, most) {
                limiter.bucket_charges.push((self.clock, self.now));
                self.note_charge();
            }
        } else if fitting > 0 {
            let units = limiter
                .ledger
                .release(self.rule, self.now)
                .unwrap_or(fitting);
            (limiter.ledger).charge(self.rule, self.clock, self.now, units);
            self.note_charge();
        }
    }

    pub fn refund(&mut self, units: i64, at: At) {
        let (age, limiter) = (self.age(), &mut self.limiter);
        let Some(rate) = self.rule.shape.rate() else {
            self.usage_changed |= limiter.ledger.refund(self.rule.shape, self.now, units, at);
            return;
        };
        if let At::Time(at) = at {
            let named = limiter.bucket_charges.iter().rfind(|c| c.0 == at);
            if self.now - named.map_or(at, |c| c.1) >= rate.time_for(self.rule.limit) {
                return;
            }
        }
        if limiter.bucket.add(rate, age, -units, MAX_UNITS) {
            self.note_charge();
        }
    }

    pub fn release(&mut self) -> bool {
        self.usage_changed = self.limiter.ledger.release(self.rule, self.now).is_some();
        self.usage_changed
    }

    pub fn ban(&mut self, length: Millis) {
        if self.now + length - self.clock > self.ban_left() {
            self.limiter.ban = Some((self.now, self.now + length));
            self.ban_changed = true;
        }
    }

    pub fn lift_ban(&mut self) {
        if self.ban_left() > 0 {
            self.limiter.ban = None;
            self.ban_changed = true;
        }
    }
}
