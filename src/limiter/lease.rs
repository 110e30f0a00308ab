//! Leases: slots that are held until they are released or lapse.
//!
//! ```text
//! a charge's time: 6 | time to live since then, or 0: 5 | slots: 2 | slot ...
//! slot: digest of the id: 16 | cost, 0 if released: 2 | lapses at: 6
//! ```
//!
//! Each call scans the slots and writes one of them. Nothing at the front has to change with it:
//! while leases share one time to live, the last charge is the latest lapse less that time.

use std::hint::select_unpredictable;

use siphasher::sip128::SipHasher24;

use super::codec::{Reader, overwrite};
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

/// When a lease lapses and what it costs, in one word that orders by the time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Term(u64);

impl Term {
    const MAX_COST: u64 = 0xFFFF;

    #[inline(always)]
    fn new(lapses_at: Millis, cost: u64) -> Self {
        Self(lapses_at.max(0).cast_unsigned() << 16 | cost)
    }

    #[inline(always)]
    fn of(slot: &Slot) -> Self {
        Self(u64::from_le_bytes(
            slot.last_chunk().copied().unwrap_or_default(),
        ))
    }

    #[inline(always)]
    fn lapses_at(self) -> Millis {
        (self.0 >> 16).cast_signed()
    }

    #[inline(always)]
    fn cost(self) -> u64 {
        self.0 & Self::MAX_COST
    }

    /// The units held at `now`.
    #[inline(always)]
    fn held(self, now: Millis) -> u64 {
        select_unpredictable(self > Self::new(now, Self::MAX_COST), self.cost(), 0)
    }
}

type Slot = [u8; SLOT_LEN];

#[inline(always)]
fn slot(id: &[u8], term: Term) -> Slot {
    let mut slot = [0; SLOT_LEN];
    overwrite(&mut slot, 0, id.get(..16).unwrap_or_default());
    overwrite(&mut slot, 16, &term.0.to_le_bytes());
    slot
}

#[derive(Clone, Copy, Default)]
struct Table<'a> {
    charged_at: Millis,
    shared_ttl: Millis,
    slots: &'a [Slot],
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
    /// The latest term in any slot, released or not.
    latest: Term,
    /// The caller's live slot, and its term.
    own: Option<(usize, Term)>,
    /// The caller's new term.
    change: Option<Term>,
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

/// Folds the slots' terms into four lanes, which the processor can work on side by side.
#[inline(always)]
fn fold_lanes<T: Copy>(slots: &[Slot], start: T, mut step: impl FnMut(T, &Slot) -> T) -> [T; 4] {
    let (fours, rest) = slots.as_chunks::<4>();
    let mut lanes = [start; 4];
    for four in fours {
        for (lane, slot) in lanes.iter_mut().zip(four) {
            *lane = step(*lane, slot);
        }
    }
    let [first, ..] = &mut lanes;
    *first = rest.iter().fold(*first, step);
    lanes
}

/// The units held, the latest term, and the live slot of `id`.
#[inline(never)]
fn scan(slots: &[Slot], id: LeaseId, now: Millis) -> (u64, Term, Option<(usize, Term)>) {
    let (mut used, mut own) = (0, None);
    let latest = fold_lanes(slots, 0, |latest, slot| {
        let term = Term::of(slot);
        used += term.held(now);
        if slot.first_chunk::<4>() == id.0.first_chunk() {
            own = own.or_else(|| own_slot(slots, slot, id, now));
        }
        term.0.max(latest)
    });
    (used, Term(latest.into_iter().fold(0, u64::max)), own)
}

/// The number and term of `slot`, if it is the live lease of `id`.
#[cold]
fn own_slot(slots: &[Slot], slot: &Slot, id: LeaseId, now: Millis) -> Option<(usize, Term)> {
    let index = (slot.as_ptr().addr() - slots.as_ptr().addr()) / SLOT_LEN;
    let term = Term::of(slot);
    (slot.starts_with(&id.0) && term.held(now) > 0).then_some((index, term))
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
        let table = body.map_or(Some(Table::default()), decode)?;
        let (id, stored_now) = (id.unwrap_or_default(), now.millis + now.moved_by);
        let (used, latest, own) = scan(table.slots, id, stored_now);
        let leases = Self {
            table,
            limit,
            ttl: ttl.millis(),
            id,
            now: stored_now,
            moved_by: now.moved_by,
            used,
            latest,
            own,
            change: None,
        };
        // Before the last charge, leases that had lapsed by then count too.
        (leases.used <= MAX_LEASES || leases.charged_at() > now.micros).then_some(leases)
    }

    /// The slots that the change leaves alone: those before it and those after.
    #[inline(always)]
    fn kept(&self) -> [&'a [Slot]; 2] {
        let slots = self.table.slots;
        let split =
            (self.change.and(self.own)).and_then(|(index, _)| slots.split_at_checked(index));
        let (before, from) = split.unwrap_or((slots, &[]));
        [before, from.get(1..).unwrap_or_default()]
    }

    /// The live term that `pick` prefers to every other, or else `none`.
    #[inline(always)]
    fn pick_live(&self, none: u64, pick: impl Fn(u64, u64) -> u64 + Copy) -> Term {
        let now = self.now;
        let live = |term: Term| select_unpredictable(term.held(now) > 0, term.0, none);
        let mut best = self.change.map_or(none, live);
        for slots in self.kept() {
            let lanes = fold_lanes(slots, none, |best, slot| pick(best, live(Term::of(slot))));
            best = lanes.into_iter().fold(best, pick);
        }
        Term(best)
    }

    /// The slot that takes the change, unless the table has to be made anew.
    #[inline]
    fn place(&self) -> Option<usize> {
        let sparse = self.table.slots.len() as u64 > 8 + 4 * self.used;
        match self.own {
            _ if self.moved_by > 0 => None,
            Some((index, _)) => Some(index),
            None if sparse => None,
            None => {
                // Each id starts somewhere else, so that the free slots stay spread and near.
                let slots = self.table.slots;
                let seed = u16::from_le_bytes(self.id.0.first_chunk().copied()?);
                let start = (usize::from(seed) * slots.len()) >> 16;
                let (before, from) = slots.split_at_checked(start)?;
                let free = |slot| Term::of(slot).held(self.now) == 0;
                let found = from.iter().position(free).map(|index| start + index);
                found.or_else(|| before.iter().position(free))
            }
        }
    }

    /// The time to live that dates a charge made now, or 0 if a slot outlasts this one.
    #[inline(always)]
    fn shared_ttl(&self) -> Millis {
        if self.latest.lapses_at() <= self.now + self.ttl {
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
        let changed = self.change.map(|term| slot(&self.id.0, term));
        for old in self.kept().into_iter().flatten().chain(&changed) {
            let term = Term::of(old);
            if term.held(self.now) > 0 {
                let moved = Term::new(term.lapses_at() - self.moved_by, term.cost());
                draft.patch.extend_from_slice(&slot(old, moved));
            }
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
            ttl => self.latest.lapses_at() - ttl,
        };
        (self.table.charged_at.max(implied) - self.moved_by) * 1000
    }

    #[inline(always)]
    fn used(&self) -> u64 {
        self.used
    }

    fn falls_to(&self, level: u64) -> Micros {
        let last_to_go = match self.change {
            Some(term) if level == 0 && term.cost() > 0 && term >= self.latest => term,
            None if level == 0 && self.latest.cost() > 0 => self.latest,
            _ if level == 0 => self.pick_live(0, u64::max),
            _ if level + 1 == self.used => self.pick_live(u64::MAX, u64::min),
            _ => {
                let terms = self
                    .kept()
                    .into_iter()
                    .flatten()
                    .map(Term::of)
                    .chain(self.change);
                let mut live: Vec<_> = terms.filter(|term| term.held(self.now) > 0).collect();
                live.sort_unstable();
                let mut used = self.used;
                let last = live.into_iter().find(|term| {
                    used = used.saturating_sub(term.cost());
                    used <= level
                });
                last.unwrap_or_default()
            }
        };
        (last_to_go.lapses_at() - self.moved_by) * 1000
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
            Some((_, term)) => term.cost(),
            None if self.used + units > MAX_LEASES => return false,
            None => {
                self.used += units;
                units
            }
        };
        self.change = Some(Term::new(self.now + self.ttl, cost));
        true
    }

    /// Releases the caller's lease, whatever it cost.
    #[inline]
    fn refund(&mut self, _units: u64, _charge: Charge) -> bool {
        if let Some((_, term)) = self.own {
            self.used -= term.cost();
            self.change = Some(Term::new(term.lapses_at(), 0));
        }
        self.own.is_some()
    }

    #[inline]
    fn store(&self, draft: &mut Draft) -> usize {
        let (Some(term), Some(index)) = (self.change, self.place()) else {
            return FRONT_LEN + self.rebuild(draft) * SLOT_LEN;
        };
        let Table {
            charged_at,
            shared_ttl,
            slots,
        } = self.table;
        let dated = self.shared_ttl() == shared_ttl && (shared_ttl > 0 || charged_at == self.now);
        if term.cost() > 0 && !dated {
            self.write_front(self.shared_ttl(), slots.len(), draft);
        }
        draft.patch_at = FRONT_LEN + index * SLOT_LEN;
        draft.patch.extend_from_slice(&slot(&self.id.0, term));
        FRONT_LEN + slots.len() * SLOT_LEN
    }
}
