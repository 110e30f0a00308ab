//! One key, opened under one rule: its meter, its ban, and its defence against a wrong clock.

use super::bucket::Bucket;
use super::header::{Ban, Header};
use super::meter::{AnyMeter, Meter, with_meter};
use super::time::{MAX_WAIT, Moment, millis_up};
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
    /// A charge or a refund has changed the meter.
    usage_changed: bool,
    header_changed: bool,
    /// The call has its answer whether or not this account's charge can be stored.
    pub charge_is_optional: bool,
    /// Charges are dropped, because there is no memory to store one.
    pub drops_charges: bool,
}

impl<'a> Account<'a> {
    /// Opens `value`, which is `None` for a missing key, when the clock reads `clock`.
    pub fn open(value: Option<&'a [u8]>, rule: &'a Rule, clock: Micros) -> Result<Self, Foreign> {
        let mut account = Self::unread(rule, clock);
        account.read(value)?;
        Ok(account)
    }

    /// The first half of `open`, and `read` is the second. An account is too large to move for
    /// free, so the commands put it in its place between the two.
    #[inline(always)]
    pub(crate) fn unread(rule: &'a Rule, clock: Micros) -> Self {
        Self {
            rule,
            meter: AnyMeter::Bucket(Bucket::EMPTY),
            header: Header::new(rule.shape.kind()),
            value: &[],
            body: None,
            clock,
            now: Moment::new(clock, 0),
            usage_changed: false,
            header_changed: false,
            charge_is_optional: rule.options.shadow,
            drops_charges: false,
        }
    }

    #[inline(always)]
    pub(crate) fn read(&mut self, value: Option<&'a [u8]>) -> Result<(), Foreign> {
        let mut written_at = 0;
        if let Some(value) = value {
            self.value = value;
            self.body = Header::strip_plain(self.header.kind, value);
            if self.body.is_none() {
                match self.read_header() {
                    Ok(banned_at) => written_at = banned_at,
                    Err(foreign) => return self.adopt_cell_key().ok_or(foreign),
                }
            }
        }
        written_at = written_at.max(self.open_meter()?);
        if written_at > self.clock {
            self.reopen_ahead(written_at)?;
        }
        Ok(())
    }

    /// Returns when the ban was set, if there is one.
    #[inline(never)]
    fn read_header(&mut self) -> Result<Micros, Foreign> {
        let (header, body) = Header::read(self.value)?;
        if header.kind != self.header.kind {
            return Err(Foreign::Other(header.kind));
        }
        (self.header, self.body) = (header, Some(body));
        Ok(header.ban.map_or(0, |ban| ban.since * 1000))
    }

    #[cold]
    fn adopt_cell_key(&mut self) -> Option<()> {
        self.meter = AnyMeter::Bucket(Bucket::adopt_cell_key(self.value, self.rule, self.now)?);
        Some(())
    }

    /// Returns when the key was last charged.
    #[inline(always)]
    fn open_meter(&mut self) -> Result<Micros, Foreign> {
        (self.meter.open(self.body, self.rule, self.now)).ok_or(Foreign::Damaged)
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
            self.header_changed = true;
        }
        self.now = Moment::new(self.clock.max(written_at - moved_by * 1000), moved_by);
        self.open_meter().map(drop)
    }

    /// The units in use, rounded up.
    #[inline(always)]
    pub fn used(&self) -> u64 {
        with_meter!(&self.meter, m => m.used())
    }

    /// How long until usage is within `level`; 0 if it is now.
    #[inline(always)]
    pub fn time_to(&self, level: u64) -> Millis {
        self.falls_to(level)
            .map_or(0, |at| millis_up(at - self.clock))
    }

    /// When usage will be within `level`, unless it is now.
    #[inline(always)]
    fn falls_to(&self, level: u64) -> Option<Micros> {
        with_meter!(&self.meter, m => (m.used() > level).then(|| m.falls_to(level)))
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
        if units == 0
            || self.drops_charges
            || !with_meter!(&mut self.meter, m => m.charge(units, ceiling))
        {
            return;
        }
        self.usage_changed = true;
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
        self.usage_changed |= found;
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
        self.usage_changed || self.header_changed
    }

    /// Fills the empty `edit` with the changes to a key whose expiry is `expiry`.
    #[inline(always)]
    pub fn write(&mut self, expiry: Option<Millis>, edit: &mut Edit) {
        let mut fresh_at = self.falls_to(0).map_or(self.clock / 1000, millis_up);
        let mut keep_until = 0;
        if self.header.ban.is_some() || self.header.steps.is_some() {
            keep_until = self.tidy_header(expiry, fresh_at);
            if !self.usage_changed && self.now.moved_by == 0 {
                fresh_at = 0;
            }
            fresh_at = fresh_at.max(self.header.ban.map_or(0, |ban| ban.until));
        }

        self.header.write(&mut edit.draft.front);
        edit.header_len = edit.draft.front.as_slice().len();
        let old_body = self.body.unwrap_or_default();
        let body_len = if self.usage_changed || self.now.moved_by > 0 || self.body.is_none() {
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
    /// usage. A write that charges nothing may come with any rule, so that rule is not asked.
    #[cold]
    fn tidy_header(&mut self, expiry: Option<Millis>, fresh_at: Millis) -> Millis {
        let now = self.now.millis;
        let keep_until = match self.header.ban {
            _ if self.usage_changed => fresh_at,
            Some(ban) if ban.keep_until > 0 => ban.keep_until,
            _ => expiry.map_or(fresh_at, |expiry| expiry - self.now.moved_by),
        }
        .min(self.clock / 1000 + MAX_WAIT);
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
