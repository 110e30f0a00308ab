//! Leases: slots that are held until they are released or lapse.
//!
//! ```text
//! a charge's time: 6 | time to live since then, or 0: 5 | slots: 2 | slot ...
//! slot: digest of the id: 16 | cost, 0 if released: 2 | lapses at: 6
//! ```
//!
//! Each call scans the slots and writes one of them. Nothing at the front has to change with it:
//! while leases share one time to live, the last charge is the latest lapse less that time.

use siphasher::sip128::SipHasher24;

use super::codec::Reader;
use super::edit::Draft;
use super::meter::Meter;
use super::time::Moment;
use super::{Charge, Duration, Micros, Millis};

/// The highest limit, and so the most slots.
pub const MAX_LEASES: u64 = 10_000;

const FRONT_LEN: usize = 13;
const SLOT_LEN: usize = 24;

/// The 128-bit digest that stands for a lease's id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeaseId([u8; 16]);

impl LeaseId {
    /// The digest is stored, so it is SipHash-2-4 with a key of zeros on every server.
    #[inline]
    pub fn of(id: &[u8]) -> Self {
        Self(SipHasher24::new().hash(id).as_bytes())
    }
}

#[derive(Clone, Copy)]
struct Slot {
    id: LeaseId,
    cost: u64,
    lapses_at: Millis,
}

impl Slot {
    #[inline(always)]
    fn decode(bytes: &[u8; SLOT_LEN]) -> Self {
        let word = u64::from_le_bytes(bytes.last_chunk().copied().unwrap_or_default());
        Self {
            id: LeaseId(bytes.first_chunk().copied().unwrap_or_default()),
            cost: word & 0xFFFF,
            lapses_at: (word >> 16).cast_signed(),
        }
    }

    #[inline(always)]
    fn write(&self, draft: &mut Draft) {
        let word = self.lapses_at.max(0).cast_unsigned() << 16 | self.cost;
        draft.patch.extend_from_slice(&self.id.0);
        draft.patch.extend_from_slice(&word.to_le_bytes());
    }

    /// The units that the slot holds at `now`.
    #[inline(always)]
    fn held(&self, now: Millis) -> u64 {
        if self.lapses_at > now { self.cost } else { 0 }
    }
}

#[derive(Clone, Copy, Default)]
struct Table<'a> {
    charged_at: Millis,
    shared_ttl: Millis,
    slots: &'a [[u8; SLOT_LEN]],
}

/// All times here are on the stored scale, which is `moved_by` ahead of the caller's.
pub struct Leases<'a> {
    table: Table<'a>,
    limit: u64,
    ttl: Millis,
    id: LeaseId,
    now: Millis,
    moved_by: Millis,
    used: u64,
    /// The latest lapse in any slot, released or not.
    latest: Millis,
    /// The caller's live slot.
    own: Option<(usize, Slot)>,
    /// What the caller's slot becomes.
    change: Option<Slot>,
}

#[inline(always)]
fn decode(body: &[u8]) -> Option<Table<'_>> {
    let mut reader = Reader(body);
    let (charged_at, shared_ttl) = (reader.millis()?, reader.uint::<5>()?.cast_signed());
    let count = reader
        .uint::<2>()
        .filter(|count| (1..=MAX_LEASES).contains(count))?;
    let (slots, rest) = reader.0.as_chunks();
    (rest.is_empty() && slots.len() as u64 == count).then_some(Table {
        charged_at,
        shared_ttl,
        slots,
    })
}

impl<'a> Leases<'a> {
    #[inline]
    pub fn open(
        body: Option<&'a [u8]>,
        limit: u64,
        ttl: Duration,
        id: Option<LeaseId>,
        now: Moment,
    ) -> Option<Self> {
        let mut leases = Self {
            table: body.map_or(Some(Table::default()), decode)?,
            limit,
            ttl: ttl.millis(),
            id: id.unwrap_or_default(),
            now: now.millis + now.moved_by,
            moved_by: now.moved_by,
            used: 0,
            latest: 0,
            own: None,
            change: None,
        };
        for (index, slot) in leases.slots().enumerate() {
            leases.used += slot.held(leases.now);
            leases.latest = leases.latest.max(slot.lapses_at);
            if slot.id == leases.id && slot.held(leases.now) > 0 {
                leases.own = Some((index, slot));
            }
        }
        // Before the last charge, leases that had lapsed by then count too.
        (leases.used <= MAX_LEASES || leases.charged_at() > now.micros).then_some(leases)
    }

    #[inline(always)]
    fn slots(&self) -> impl Iterator<Item = Slot> + use<'a> {
        self.table.slots.iter().map(Slot::decode)
    }

    /// The live leases, with the change made.
    #[inline(always)]
    fn live(&self) -> impl Iterator<Item = Slot> + use<'a> {
        let now = self.now;
        let changed = self
            .change
            .and(self.own)
            .map_or(usize::MAX, |(index, _)| index);
        let kept = self
            .slots()
            .enumerate()
            .filter(move |(index, _)| *index != changed);
        (kept.map(|(_, slot)| slot).chain(self.change)).filter(move |slot| slot.held(now) > 0)
    }

    /// The slot that takes the change, unless the table has to be made anew.
    #[inline]
    fn place(&self) -> Option<usize> {
        let sparse = self.table.slots.len() as u64 > 8 + 4 * self.used;
        match self.own {
            _ if self.moved_by > 0 => None,
            Some((index, _)) => Some(index),
            None if sparse => None,
            None => self.slots().position(|slot| slot.held(self.now) == 0),
        }
    }

    /// The time to live that dates a charge made now, or 0 if a slot outlasts this one.
    #[inline(always)]
    fn shared_ttl(&self) -> Millis {
        if self.latest <= self.now + self.ttl {
            self.ttl
        } else {
            0
        }
    }

    fn write_front(&self, shared_ttl: Millis, slots: usize, draft: &mut Draft) {
        draft.front.millis(self.now - self.moved_by);
        draft.front.uint(shared_ttl.cast_unsigned(), 5);
        draft.front.uint(slots as u64, 2);
    }

    /// Writes the live leases into a table with room for as many again, and returns its slots.
    #[cold]
    fn rebuild(&self, draft: &mut Draft) -> usize {
        draft.patch_at = FRONT_LEN;
        for slot in self.live() {
            let lapses_at = slot.lapses_at - self.moved_by;
            Slot { lapses_at, ..slot }.write(draft);
        }
        let live = draft.patch.len() / SLOT_LEN;
        let mut slots = (2 * live).min(self.limit as usize).max(live).max(1);
        if live <= self.table.slots.len() {
            slots = slots.min(self.table.slots.len().max(1));
        }
        draft.patch.resize(slots * SLOT_LEN, 0);
        self.write_front(self.shared_ttl(), slots, draft);
        slots
    }
}

impl Meter for Leases<'_> {
    fn accepts(body: &[u8]) -> bool {
        decode(body).is_some()
    }

    #[inline(always)]
    fn charged_at(&self) -> Micros {
        let implied = match self.table.shared_ttl {
            0 => 0,
            ttl => self.latest - ttl,
        };
        (self.table.charged_at.max(implied) - self.moved_by) * 1000
    }

    #[inline(always)]
    fn used(&self) -> u64 {
        self.used
    }

    fn falls_to(&self, level: u64) -> Micros {
        let lapses = || self.live().map(|slot| slot.lapses_at);
        let moment = match self.change {
            Some(slot) if level == 0 && slot.cost > 0 && slot.lapses_at >= self.latest => {
                Some(slot.lapses_at)
            }
            _ if level == 0 => lapses().max(),
            _ if level + 1 == self.used => lapses().min(),
            _ => {
                let mut live: Vec<_> = self.live().map(|s| (s.lapses_at, s.cost)).collect();
                live.sort_unstable_by_key(|&(lapses_at, _)| lapses_at);
                let mut used = self.used;
                live.into_iter().find_map(|(lapses_at, cost)| {
                    used = used.saturating_sub(cost);
                    (used <= level).then_some(lapses_at)
                })
            }
        };
        (moment.unwrap_or(self.now) - self.moved_by) * 1000
    }

    fn period(&self) -> Millis {
        self.ttl
    }

    #[inline(always)]
    fn renews(&self) -> bool {
        self.own.is_some()
    }

    #[inline(always)]
    fn charge(&mut self, units: u64, _ceiling: u64) -> bool {
        let cost = match self.own {
            Some((_, slot)) => slot.cost,
            None if self.used + units > MAX_LEASES => return false,
            None => {
                self.used += units;
                units
            }
        };
        self.change = Some(Slot {
            id: self.id,
            cost,
            lapses_at: self.now + self.ttl,
        });
        true
    }

    /// Releases the caller's lease, whatever it cost.
    #[inline]
    fn refund(&mut self, _units: u64, _charge: Charge) -> bool {
        if let Some((_, slot)) = self.own {
            self.used -= slot.cost;
            self.change = Some(Slot { cost: 0, ..slot });
        }
        self.own.is_some()
    }

    #[inline]
    fn store(&self, draft: &mut Draft) -> usize {
        let (Some(slot), Some(index)) = (self.change, self.place()) else {
            return FRONT_LEN + self.rebuild(draft) * SLOT_LEN;
        };
        let Table {
            charged_at,
            shared_ttl,
            slots,
        } = self.table;
        let dated = self.shared_ttl() == shared_ttl && (shared_ttl > 0 || charged_at == self.now);
        if slot.cost > 0 && !dated {
            self.write_front(self.shared_ttl(), slots.len(), draft);
        }
        draft.patch_at = FRONT_LEN + index * SLOT_LEN;
        slot.write(draft);
        FRONT_LEN + slots.len() * SLOT_LEN
    }
}
