//! The sliding window: every charge counts for exactly one window.
//!
//! That holds for up to 4,096 distinct milliseconds. Past them, neighbours are merged into the
//! later one, so that a charge frees less than a thousandth of the window late and never early.

mod log;
mod rebuild;

use log::{BLOCK, Layout, Log, mask};

use super::edit::Draft;
use super::meter::Meter;
use super::time::Moment;
use super::{Charge, Duration, MAX_UNITS, Micros, Millis};

pub struct Sliding<'a> {
    log: Log<'a>,
    limit: u64,
    window: Millis,
    now: Millis,
    /// The newest entry's time on the log's own scale.
    newest_time: u64,
    /// The oldest entry that still counts.
    first: usize,
    used: u64,
    /// The units charged now.
    charged: u64,
    /// The units refunded: they come off the entries before `refund_end`, the newest first.
    refunded: u64,
    refund_end: usize,
}

impl<'a> Sliding<'a> {
    #[inline(always)]
    pub fn open(body: Option<&'a [u8]>, limit: u64, window: Duration, now: Moment) -> Option<Self> {
        let window = window.millis();
        let mut log = match body {
            Some(body) => Log::decode(body)?,
            None => Log::empty(Layout::holding(window, limit, 0)),
        };
        log.fields.newest_at -= now.moved_by;
        let mut sliding = Self {
            log,
            limit,
            window,
            now: now.millis,
            newest_time: log
                .len()
                .checked_sub(1)
                .map_or(0, |newest| log.time(newest)),
            first: 0,
            used: 0,
            charged: 0,
            refunded: 0,
            refund_end: 0,
        };
        sliding.first = log.search(0, |index| sliding.date(index) > now.millis - window);
        sliding.used = log.units_from(sliding.first);
        (sliding.used <= MAX_UNITS).then_some(sliding)
    }

    /// When entry number `index` was charged.
    #[inline(always)]
    fn date(&self, index: usize) -> Millis {
        let age = self.newest_time.wrapping_sub(self.log.time(index));
        self.log.fields.newest_at - (age & mask(self.log.fields.layout.time_width)).cast_signed()
    }

    /// The time of `date` on the log's own scale.
    #[inline(always)]
    fn time_of(&self, date: Millis) -> u64 {
        (self.newest_time).wrapping_add_signed(date - self.log.fields.newest_at)
    }

    /// The stored units from entry number `index` on, after the refund.
    #[inline(always)]
    fn units_from(&self, index: usize) -> u64 {
        let refunded = if index < self.refund_end {
            self.refunded
        } else {
            0
        };
        self.log.units_from(index).saturating_sub(refunded)
    }

    /// Whether the charge needs an entry of its own.
    #[inline(always)]
    fn adds_entry(&self) -> bool {
        self.charged > 0 && (self.now != self.log.fields.newest_at || self.first == self.log.len())
    }

    /// The entries that still count: in the ring, and staged.
    #[inline(always)]
    fn live(&self) -> (usize, usize) {
        let in_ring = usize::from(self.log.fields.in_ring).saturating_sub(self.first);
        (in_ring, self.log.len() - self.first - in_ring)
    }

    /// Whether the charge calls for another layout: wider, longer, or much shorter.
    #[inline(always)]
    fn needs_rebuild(&self) -> bool {
        let layout = self.log.fields.layout;
        let (in_ring, staged) = self.live();
        let capacity = usize::from(layout.capacity);
        let full = staged == BLOCK && in_ring + BLOCK > capacity;
        let sparse = capacity > 8 * (in_ring + BLOCK);
        let narrow = self.window.cast_unsigned() > mask(layout.time_width);
        self.used > mask(layout.units_width) || (self.adds_entry() && (full || sparse || narrow))
    }

    /// Writes the entries that a refund changes, given the running total after it.
    fn store_refund(&self, total: u64, draft: &mut Draft) {
        let (log, layout) = (&self.log, self.log.fields.layout);
        let in_ring = usize::from(log.fields.in_ring);
        let entry = |index| {
            let before = total.wrapping_sub(self.units_from(index));
            let bytes = layout.encode(log.time(index), before);
            bytes.into_iter().take(layout.entry_len())
        };
        for byte in (self.first.max(in_ring)..log.len()).flat_map(entry) {
            draft.front.bytes(&[byte]);
        }
        let changed = log.search(self.first, |index| {
            index >= self.refund_end || log.units_from(index) < self.refunded
        })..in_ring;
        if changed.is_empty() {
            return;
        }
        // Entries that wrap around the ring's end make the patch the whole ring.
        let mut patch = log.offset(changed.start)..log.offset(in_ring - 1) + layout.entry_len();
        if patch.len() != changed.len() * layout.entry_len() {
            patch = layout.offset(BLOCK)..layout.body_len();
        }
        draft.patch_at = patch.start;
        (draft.patch).extend_from_slice(log.body.get(patch).unwrap_or_default());
        for index in changed {
            let slot = draft
                .patch
                .iter_mut()
                .skip(log.offset(index) - draft.patch_at);
            slot.zip(entry(index)).for_each(|(old, new)| *old = new);
        }
    }
}

impl Meter for Sliding<'_> {
    fn accepts(body: &[u8]) -> bool {
        Log::decode(body).is_some()
    }

    #[inline(always)]
    fn charged_at(&self) -> Micros {
        self.log.fields.newest_at * 1000
    }

    #[inline(always)]
    fn used(&self) -> u64 {
        self.used
    }

    #[inline(always)]
    fn falls_to(&self, level: u64) -> Micros {
        let last_to_go = match level.checked_sub(self.charged) {
            None => self.now,
            // A rebuild may merge the entry in question into a later one.
            Some(_) if self.charged > 0 && self.needs_rebuild() => self.last_to_go_rebuilt(level),
            Some(0) if self.units_from(self.log.len().saturating_sub(1)) > 0 => {
                self.log.fields.newest_at
            }
            Some(level) => {
                let stays = (self.log).search(self.first + 1, |i| self.units_from(i) <= level);
                self.date(stays - 1)
            }
        };
        (last_to_go + self.window) * 1000
    }

    fn period(&self) -> Millis {
        self.window
    }

    #[inline(always)]
    fn charge(&mut self, units: u64, ceiling: u64) -> bool {
        self.charged = units.min(ceiling.saturating_sub(self.used));
        self.used += self.charged;
        self.charged > 0
    }

    fn refund(&mut self, units: u64, charge: Charge) -> bool {
        let log = &self.log;
        let (held, end) = match charge {
            Charge::Newest => (self.used, log.len()),
            Charge::At(at) => {
                let index = log.search(self.first, |index| self.date(index) >= at);
                let counts = at > self.now - self.window && index < log.len();
                if !counts || (self.date(index) - at) >> log.fields.grain != 0 {
                    return false;
                }
                let held = log
                    .units_from(index)
                    .saturating_sub(log.units_from(index + 1));
                (held.min(self.used), index + 1)
            }
        };
        (self.refunded, self.refund_end) = (units.min(held), end);
        self.used -= self.refunded;
        self.refunded > 0
    }

    #[inline(always)]
    fn store(&self, draft: &mut Draft) -> usize {
        if self.needs_rebuild() {
            return self.rebuild(draft);
        }
        let (log, layout) = (&self.log, self.log.fields.layout);
        if self.charged + self.refunded == 0 {
            // The key is only being moved or banned, perhaps under a window that is not its own.
            log.fields.write(&mut draft.front);
            return layout.body_len();
        }
        let (mut in_ring, mut staged) = self.live();
        let staging_end = layout.offset(log.fields.staged.into());
        let staging = log
            .body
            .get(staging_end - staged * layout.entry_len()..staging_end);
        let mut staging = staging.unwrap_or_default();
        let mut fields = log.fields;
        fields.head = log.ring_place(usize::from(fields.in_ring) - in_ring) as u16;
        fields.total = (fields.total + self.charged).wrapping_sub(self.refunded);
        if in_ring + staged == 0 {
            fields.grain = 0;
        }
        if self.adds_entry() {
            if staged == BLOCK {
                draft.patch_at = layout.offset(BLOCK + log.ring_place(log.fields.in_ring.into()));
                draft.patch.extend_from_slice(staging);
                (in_ring, staged, staging) = (in_ring + BLOCK, 0, &[]);
            }
            staged += 1;
            fields.newest_at = self.now;
        }
        (fields.in_ring, fields.staged) = (in_ring as u16, staged as u8);
        fields.write(&mut draft.front);
        if self.refunded > 0 {
            self.store_refund(fields.total, draft);
        } else {
            draft.front.bytes(staging);
        }
        if self.adds_entry() {
            (draft.front).uint(self.time_of(self.now), layout.time_width.into());
            (draft.front).uint(log.fields.total, layout.units_width.into());
        }
        layout.body_len()
    }
}
