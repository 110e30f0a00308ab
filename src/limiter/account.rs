//! One key, opened under one rule: its meter, its ban, and its defence against a wrong clock.

use super::bucket::Bucket;
use super::header::{Ban, Header};
use super::meter::{AnyMeter, Meter, with_meter};
use super::time::{Moment, millis_up};
use super::{Charge, Duration, Edit, Foreign, Micros, Millis, Rule, expiry};

/// A key up to this far ahead of the clock waits for it. One further ahead is moved back.
const MAX_AHEAD: Micros = 60_000_000;

/// A body up to this long holds a fixed set of numbers, so it never counts as growing.
const SMALL_BODY: usize = 40;

pub struct Account<'a> {
    pub rule: &'a Rule<'a>,
    meter: AnyMeter<'a>,
    header: Header,
    /// The value as it is stored (empty for a missing key), and the body within it.
    value: &'a [u8],
    body: Option<&'a [u8]>,
    clock: Micros,
    now: Moment,
    meter_changed: bool,
    header_changed: bool,
}

impl<'a> Account<'a> {
    /// Opens `value`, which is `None` for a missing key, when the clock reads `clock`.
    #[inline(always)]
    pub fn open(value: Option<&'a [u8]>, rule: &'a Rule, clock: Micros) -> Result<Self, Foreign> {
        let kind = rule.shape.kind();
        let now = Moment::new(clock, 0);
        let (header, body, adopted) = match value.map(Header::read) {
            None => (Header::new(kind), None, None),
            Some(Ok((header, body))) if header.kind == kind => (header, Some(body), None),
            Some(Ok((header, _))) => return Err(Foreign::Other(header.kind)),
            Some(Err(foreign)) => {
                let bucket = value.and_then(|value| Bucket::adopt_cell_key(value, rule, now));
                (Header::new(kind), None, Some(bucket.ok_or(foreign)?))
            }
        };
        let meter = match adopted {
            Some(bucket) => AnyMeter::Bucket(bucket),
            None => AnyMeter::open(body, rule, now).ok_or(Foreign::Damaged)?,
        };
        let banned_at = header.ban.map_or(0, |ban| ban.since * 1000);
        let written_at = with_meter!(&meter, m => m.charged_at()).max(banned_at);
        let mut account = Self {
            rule,
            meter,
            header,
            value: value.unwrap_or_default(),
            body,
            clock,
            now,
            meter_changed: false,
            header_changed: false,
        };
        if written_at > clock {
            account.reopen_ahead(written_at)?;
        }
        Ok(account)
    }

    /// Time stands still for a key that is a little ahead of the clock, and so a step back neither
    /// gives nor takes. A key far ahead would lock its user out, so it is moved to the clock.
    #[cold]
    fn reopen_ahead(&mut self, written_at: Micros) -> Result<(), Foreign> {
        let mut moved_by = 0;
        if written_at - self.clock > MAX_AHEAD {
            let (from, to) = (written_at / 1000, self.clock / 1000);
            moved_by = from - to;
            self.header
                .steps
                .get_or_insert_default()
                .note_move(from, to);
            if let Some(ban) = &mut self.header.ban {
                ban.move_back(moved_by);
            }
            (self.meter_changed, self.header_changed) = (true, true);
        }
        self.now = Moment::new(self.clock.max(written_at - moved_by * 1000), moved_by);
        self.meter = AnyMeter::open(self.body, self.rule, self.now).ok_or(Foreign::Damaged)?;
        Ok(())
    }

    /// The units in use, rounded up.
    #[inline(always)]
    pub fn used(&self) -> u64 {
        with_meter!(&self.meter, m => m.used())
    }

    /// How long until usage is within `level`; 0 if it is now.
    #[inline(always)]
    pub fn time_to(&self, level: u64) -> Millis {
        millis_up(self.falls_to(level) - self.clock)
    }

    #[inline(always)]
    fn falls_to(&self, level: u64) -> Micros {
        with_meter!(&self.meter, m => if m.used() > level { m.falls_to(level) } else { self.clock })
    }

    /// How long the ban has to run; 0 if there is none.
    #[inline(always)]
    pub fn ban_left(&self) -> Millis {
        match self.header.ban {
            Some(ban) if ban.until > self.now.millis => ban.until - self.clock / 1000,
            _ => 0,
        }
    }

    /// The window, or the time that a bucket takes to fill.
    pub fn period(&self) -> Millis {
        with_meter!(&self.meter, m => m.period())
    }

    /// Whether the caller already holds a lease here.
    #[inline(always)]
    pub fn renews(&self) -> bool {
        with_meter!(&self.meter, m => m.renews())
    }

    /// Adds `units`, or as much of them as keeps usage within `ceiling`.
    #[inline(always)]
    pub fn charge(&mut self, units: u64, ceiling: u64) {
        if units == 0 || !with_meter!(&mut self.meter, m => m.charge(units, ceiling)) {
            return;
        }
        self.meter_changed = true;
        if self.now.millis * 1000 > self.clock {
            let steps = self.header.steps.get_or_insert_default();
            steps.note_behind(self.clock / 1000, self.now.millis);
            self.header_changed = true;
        }
    }

    /// Takes up to `units` off `charge`, or frees the caller's lease. Says if it found either.
    #[inline]
    pub fn refund(&mut self, units: u64, charge: Charge) -> bool {
        let mut refund = |charge| with_meter!(&mut self.meter, m => m.refund(units, charge));
        let found = match (charge, self.header.steps) {
            (Charge::At(at), Some(steps)) => steps
                .dates(at, self.now.millis)
                .any(|date| refund(Charge::At(date))),
            _ => refund(charge),
        };
        self.meter_changed |= found;
        found
    }

    /// Bans the key for `duration`, unless it already is for longer. Says if that starts a ban.
    pub fn ban(&mut self, duration: Duration) -> bool {
        let starts = self.ban_left() == 0;
        let (since, until) = (self.now.millis, self.now.millis + duration.millis());
        if self.header.ban.is_none_or(|ban| ban.until < until) {
            let keep_until = self.header.ban.map_or(0, |ban| ban.keep_until);
            self.header.ban = Some(Ban {
                since,
                until,
                keep_until,
            });
            self.header_changed = true;
        }
        starts
    }

    pub fn lift_ban(&mut self) {
        if let Some(ban) = self
            .header
            .ban
            .as_mut()
            .filter(|b| b.until > self.now.millis)
        {
            ban.until = self.now.millis;
            self.header_changed = true;
        }
    }

    #[inline(always)]
    pub fn changed(&self) -> bool {
        self.meter_changed || self.header_changed
    }

    /// Fills the empty `edit` with the changes to a key whose expiry is `expiry`.
    #[inline(always)]
    pub fn write(&mut self, expiry: Option<Millis>, edit: &mut Edit) {
        let mut fresh_at = millis_up(self.falls_to(0));
        let mut keep_until = 0;
        if self.header.ban.is_some() || self.header.steps.is_some() {
            keep_until = self.tidy_header(expiry, fresh_at);
            fresh_at = fresh_at.max(self.header.ban.map_or(0, |ban| ban.until));
        }

        self.header.write(&mut edit.draft.front);
        edit.header_len = edit.draft.front.as_slice().len();
        let old_body = self.body.unwrap_or_default();
        let body_len = if self.meter_changed || self.body.is_none() {
            with_meter!(&self.meter, m => m.store(&mut edit.draft))
        } else {
            old_body.len()
        };
        edit.len = edit.header_len + body_len;
        edit.resizes = edit.len != self.value.len();
        edit.grows = self.value.is_empty() || body_len > old_body.len().max(SMALL_BODY);
        if edit.resizes && body_len == old_body.len() {
            edit.carry_over(old_body);
        } else if !edit.resizes
            && !self.header_changed
            && edit.draft.front.as_slice().len() == edit.header_len
        {
            edit.draft.front.truncate(0);
        }

        let expiry = expiry.filter(|_| !edit.resizes);
        edit.expiry =
            expiry::renewed(expiry, self.clock / 1000, fresh_at).map(|at| at.max(keep_until));
    }

    /// Drops what has lapsed from the header, and returns how long the key must live for its
    /// usage. A write that charges nothing may come with any rule, so it must not shorten that.
    #[cold]
    fn tidy_header(&mut self, expiry: Option<Millis>, fresh_at: Millis) -> Millis {
        let now = self.now.millis;
        let keep_until = match self.header.ban {
            _ if self.meter_changed => fresh_at,
            Some(ban) if ban.keep_until > 0 => ban.keep_until,
            _ => expiry.unwrap_or(fresh_at),
        }
        .min(self.clock / 1000 + super::time::MAX_WAIT);
        self.header.ban = self
            .header
            .ban
            .filter(|ban| ban.until > now)
            .map(|ban| Ban { keep_until, ..ban });
        let horizon = now - 2 * self.period();
        self.header.steps.take_if(|steps| steps.latest() < horizon);
        self.header_changed = true;
        keep_until
    }
}
