//! Making a log anew: to grow it, shrink it or widen it, and to merge it when it is full.

use super::Sliding;
use super::log::{BLOCK, Fields, Layout};
use crate::limiter::Millis;
use crate::limiter::codec::overwrite;
use crate::limiter::edit::Draft;

/// A log with no more entries than this is never merged.
const EXACT_ENTRIES: usize = 4096;

struct Entry {
    date: Millis,
    units: u64,
}

impl Sliding<'_> {
    /// The entries that hold units, the new charge among them, and the grain that they have.
    fn entries(&self) -> (Vec<Entry>, u8) {
        let mut entries = Vec::with_capacity(self.log.len() - self.first + 1);
        // The bounds change nothing in a sound log, and put a damaged one in order.
        let (mut date, mut left) = (self.now - self.window + 1, self.used - self.charged);
        for index in self.first..self.log.len() {
            date = self.date(index).max(date).min(self.now);
            let units = left.saturating_sub(self.units_from(index + 1));
            left -= units;
            entries.push(Entry { date, units });
        }
        entries.push(Entry {
            date: self.now,
            units: self.charged,
        });
        entries.retain(|entry| entry.units > 0);
        self.merge(&mut entries, 0);
        let mut grain = self.log.fields.grain;
        if entries.len() > EXACT_ENTRIES {
            let cell = (self.window / 1000).max(1).ilog2() as u8;
            self.merge(&mut entries, cell);
            grain = grain.max(cell);
        }
        (entries, grain)
    }

    /// Merges the entries in each cell of `2^grain` ms into the latest of them. Cells of all sizes
    /// nest, so merging again adds no further delay.
    fn merge(&self, entries: &mut Vec<Entry>, grain: u8) {
        entries.dedup_by(|later, kept| {
            let same_cell = self.time_of(later.date) >> grain == self.time_of(kept.date) >> grain;
            if same_cell {
                (kept.date, kept.units) = (later.date, kept.units + later.units);
            }
            same_cell
        });
    }

    /// The date of the entry whose end brings the rebuilt log down to `level`.
    #[cold]
    pub(super) fn last_to_go_rebuilt(&self, level: u64) -> Millis {
        let mut used = self.used;
        let last = self.entries().0.into_iter().find(|entry| {
            used -= entry.units;
            used <= level
        });
        last.map_or(self.now, |entry| entry.date)
    }

    /// Room for twice `entries`, but not for many more than the limit can make, and no more than
    /// there is if that leaves a quarter spare.
    fn capacity_for(&self, entries: usize) -> usize {
        let present = usize::from(self.log.fields.layout.capacity);
        let enough = entries + entries / 4;
        match usize::try_from(self.limit).unwrap_or(usize::MAX) {
            _ if entries <= BLOCK / 2 || (entries <= BLOCK && present == 0) => 0,
            _ if enough <= present => present.min(4 * entries),
            limit if entries < limit && present < limit => limit.min(2 * entries),
            _ => enough,
        }
    }

    /// Writes the whole body, and returns its length.
    #[cold]
    pub(super) fn rebuild(&self, draft: &mut Draft) -> usize {
        let (entries, grain) = self.entries();
        let units = self.limit.max(self.used);
        let layout = Layout::holding(self.window, units, self.capacity_for(entries.len()));
        let in_ring = entries.len().saturating_sub(1) / BLOCK * BLOCK;
        let fields = Fields {
            newest_at: self.now,
            layout,
            grain,
            head: 0,
            in_ring: in_ring as u16,
            staged: (entries.len() - in_ring) as u8,
            total: self.used,
        };
        fields.write(&mut draft.front);
        draft.patch_at = layout.offset(BLOCK);
        // Each entry is written as 16 bytes, of which the next one overwrites the spare.
        let (mut bytes, mut total) = (vec![0; entries.len() * layout.entry_len() + 16], 0);
        for (index, entry) in entries.iter().enumerate() {
            let encoded = layout.encode(self.time_of(entry.date), total);
            overwrite(&mut bytes, index * layout.entry_len(), &encoded);
            total += entry.units;
        }
        let staged = in_ring * layout.entry_len()..entries.len() * layout.entry_len();
        draft
            .front
            .bytes(bytes.get(staged.clone()).unwrap_or_default());
        bytes.truncate(staged.start);
        draft.patch = bytes.into();
        layout.body_len()
    }
}
