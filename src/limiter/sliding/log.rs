//! The stored form of a sliding window: one entry for each millisecond that was charged.
//!
//! ```text
//! newest entry's time: 6 | widths: 1 | grain: 1 | ring's capacity: 2 | ring's head: 2
//!   | entries in the ring: 2 | entries staged: 1 | running total: U | 8 staging slots | ring ...
//! entry: time: T | running total before it: U
//! ```
//!
//! Times and totals wrap at widths of T and U bytes, chosen to hold the window and the limit. Only
//! differences matter: against the newest entry they give an entry's age, and against the running
//! total the units from it on. Both fall along the log, so any question is a binary search.
//!
//! The newest entries are staged beside the fields that change with them, which makes a charge one
//! short write at the front. Every eighth new entry also copies the staging slots into the ring.

use crate::limiter::Millis;
use crate::limiter::codec::{Front, Reader};

/// The staging slots. The ring's capacity and its tail are multiples of this.
pub const BLOCK: usize = 8;
pub const MAX_CAPACITY: usize = 5120;

const FIELDS_LEN: usize = 15;

#[derive(Clone, Copy)]
pub struct Layout {
    pub time_width: u8,
    pub units_width: u8,
    pub capacity: u16,
}

/// The largest number that `width` bytes hold.
#[inline(always)]
pub fn mask(width: u8) -> u64 {
    !(u64::MAX << (8 * width))
}

impl Layout {
    /// A layout for ages below `window`, up to `units` in use, and `capacity` entries in the ring.
    pub fn holding(window: Millis, units: u64, capacity: usize) -> Self {
        let width = |largest: u64| (largest.max(1).ilog2() / 8 + 1) as u8;
        Self {
            time_width: width(window.cast_unsigned()),
            units_width: width(units),
            capacity: capacity.next_multiple_of(BLOCK).min(MAX_CAPACITY) as u16,
        }
    }

    #[inline(always)]
    pub fn entry_len(self) -> usize {
        usize::from(self.time_width + self.units_width)
    }

    /// Where slot number `slot` starts in the body. The ring's slots follow the staging slots.
    #[inline(always)]
    pub fn offset(self, slot: usize) -> usize {
        FIELDS_LEN + usize::from(self.units_width) + slot * self.entry_len()
    }

    #[inline(always)]
    pub fn body_len(self) -> usize {
        self.offset(BLOCK + usize::from(self.capacity))
    }

    /// An entry's bytes, in the first `entry_len` of those returned.
    #[inline(always)]
    pub fn encode(self, time: u64, total_before: u64) -> [u8; 16] {
        let total = u128::from(total_before) << (8 * self.time_width);
        (total | u128::from(time & mask(self.time_width))).to_le_bytes()
    }
}

#[derive(Clone, Copy)]
pub struct Fields {
    pub newest_at: Millis,
    pub layout: Layout,
    /// Charges up to `2^grain - 1` ms apart have been merged.
    pub grain: u8,
    pub head: u16,
    pub in_ring: u16,
    pub staged: u8,
    pub total: u64,
}

impl Fields {
    #[inline(always)]
    pub fn write(&self, front: &mut Front) {
        let layout = self.layout;
        front.millis(self.newest_at);
        front.bytes(&[layout.time_width | layout.units_width << 4, self.grain]);
        front.uint(layout.capacity.into(), 2);
        front.uint(self.head.into(), 2);
        front.uint(self.in_ring.into(), 2);
        front.uint(self.staged.into(), 1);
        front.uint(self.total, layout.units_width.into());
    }
}

/// A stored log. Its entries are numbered from the oldest.
#[derive(Clone, Copy)]
pub struct Log<'a> {
    pub fields: Fields,
    pub body: &'a [u8],
}

impl<'a> Log<'a> {
    /// Checks the fields and the length. Entries are not checked, since that would take a scan.
    #[inline(always)]
    pub fn decode(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let newest_at = reader.millis()?;
        let (widths, grain) = (reader.uint::<1>()? as u8, reader.uint::<1>()? as u8);
        let layout = Layout {
            time_width: widths & 0xF,
            units_width: widths >> 4,
            capacity: reader.uint::<2>()? as u16,
        };
        let (head, in_ring) = (reader.uint::<2>()? as u16, reader.uint::<2>()? as u16);
        let staged = reader.uint::<1>()? as u8;
        let sound = (1..=5).contains(&layout.time_width)
            && (1..=7).contains(&layout.units_width)
            && grain < 32
            && usize::from(layout.capacity) <= MAX_CAPACITY
            && body.len() == layout.body_len()
            && head < layout.capacity.max(1)
            && in_ring <= layout.capacity
            && usize::from(layout.capacity | (head + in_ring)) % BLOCK == 0
            && usize::from(staged) <= BLOCK
            && (staged > 0 || in_ring == 0);
        sound.then(|| Self {
            fields: Fields {
                newest_at,
                layout,
                grain,
                head,
                in_ring,
                staged,
                total: field(body, layout.offset(0), layout.units_width),
            },
            body,
        })
    }

    pub fn empty(layout: Layout) -> Self {
        Self {
            fields: Fields {
                newest_at: 0,
                layout,
                grain: 0,
                head: 0,
                in_ring: 0,
                staged: 0,
                total: 0,
            },
            body: &[],
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        usize::from(self.fields.in_ring) + usize::from(self.fields.staged)
    }

    /// The place in the ring that lies `steps` after its head.
    #[inline(always)]
    pub fn ring_place(&self, steps: usize) -> usize {
        let place = usize::from(self.fields.head) + steps;
        let capacity = usize::from(self.fields.layout.capacity);
        place.checked_sub(capacity).unwrap_or(place)
    }

    /// Where entry number `index` starts in the body.
    #[inline(always)]
    pub fn offset(&self, index: usize) -> usize {
        let staging = index.checked_sub(self.fields.in_ring.into());
        (self.fields.layout).offset(staging.unwrap_or_else(|| BLOCK + self.ring_place(index)))
    }

    /// The entry's time, on the log's own wrapping scale.
    #[inline(always)]
    pub fn time(&self, index: usize) -> u64 {
        let width = self.fields.layout.time_width;
        field(self.body, self.offset(index) + usize::from(width), width)
    }

    /// The units of this entry and all later ones; 0 past the end.
    #[inline(always)]
    pub fn units_from(&self, index: usize) -> u64 {
        if index >= self.len() {
            return 0;
        }
        let layout = self.fields.layout;
        let end = self.offset(index) + layout.entry_len();
        let before = field(self.body, end, layout.units_width);
        self.fields.total.wrapping_sub(before) & mask(layout.units_width)
    }

    /// The first entry from `start` on that is `reached`, as all later ones are; else the length.
    /// The answer is usually near `start`, so the steps double from there before they halve.
    #[inline(always)]
    pub fn search(&self, start: usize, reached: impl Fn(usize) -> bool) -> usize {
        let (mut low, mut high, mut step) = (start, self.len(), 0);
        while low < high {
            let probe = low + step.min((high - low) / 2);
            if reached(probe) {
                high = probe;
            } else {
                step = (2 * (probe - start)).min(MAX_CAPACITY);
                low = probe + 1;
            }
        }
        low
    }
}

/// The `width` bytes that end at `end`. The fields come first, so a whole word always ends there.
#[inline(always)]
fn field(body: &[u8], end: usize, width: u8) -> u64 {
    let word = body.get(..end).and_then(<[u8]>::last_chunk);
    word.map_or(0, |word| u64::from_le_bytes(*word) >> (64 - 8 * width))
}
