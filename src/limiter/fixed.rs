//! The fixed window: one count, which ends with its window.
//!
//! ```text
//! last charge: 6 | counted since: 6 | count: 7 | period, if from a first charge: 5 | [start: 6]
//! ```
//!
//! The count holds while the last charge lies in the present window, whatever the rule was then.

use std::ops::Range;

use super::codec::Reader;
use super::edit::Draft;
use super::meter::Meter;
use super::time::Moment;
use super::{Anchor, Charge, Micros, Millis, Period, Schedule};

const BODY_LEN: usize = 24;

/// Marks a stored period as a number of months.
const MONTHS: u64 = 1 << 39;

#[derive(Default)]
struct Stored {
    charged_at: Millis,
    /// No charge made before this is in the count.
    since: Millis,
    /// Where a window that begins at a first charge starts: `since`, until its period changes.
    start: Millis,
    count: u64,
    /// The period of a window that begins at `start`; 0 for aligned windows.
    own_period: u64,
}

pub struct Fixed {
    state: Stored,
    now: Millis,
    window: Range<Millis>,
}

#[inline(always)]
fn decode(body: &[u8]) -> Option<Stored> {
    let mut reader = Reader(body);
    let mut stored = Stored {
        charged_at: reader.millis()?,
        since: reader.millis()?,
        count: reader.units()?,
        own_period: reader.uint::<5>()?,
        start: 0,
    };
    stored.start = reader.millis().unwrap_or(stored.since);
    (reader.0.is_empty() && stored.since.max(stored.start) <= stored.charged_at).then_some(stored)
}

impl Fixed {
    #[inline(always)]
    pub fn open(body: Option<&[u8]>, schedule: Schedule, now: Moment) -> Option<Self> {
        let mut state = match body {
            Some(body) => decode(body)?,
            None => Stored::default(),
        };
        state.charged_at -= now.moved_by;
        state.since -= now.moved_by;
        state.start -= now.moved_by;
        let Schedule { period, anchor } = schedule;
        let (anchor, own_period) = match (anchor, period) {
            (Anchor::At(anchor), _) => (anchor, 0),
            (Anchor::First, Period::Exact(length)) => (now.millis, length.millis().cast_unsigned()),
            (Anchor::First, Period::Months(months)) => (now.millis, MONTHS | u64::from(months)),
        };
        let mut open_window = None;
        if own_period != 0 && state.count > 0 {
            if state.own_period != own_period {
                state.start = state.charged_at;
            }
            let window = period.window(state.start, state.start);
            open_window = (now.millis < window.end).then_some(window);
        }
        let window = open_window.unwrap_or_else(|| period.window(anchor, now.millis));
        if state.count == 0 || state.charged_at < window.start {
            (state.since, state.start, state.count) = (now.millis, now.millis, 0);
        }
        state.own_period = own_period;
        Some(Self {
            state,
            now: now.millis,
            window,
        })
    }
}

impl Meter for Fixed {
    fn accepts(body: &[u8]) -> bool {
        decode(body).is_some()
    }

    #[inline(always)]
    fn charged_at(&self) -> Micros {
        self.state.charged_at * 1000
    }

    #[inline(always)]
    fn used(&self) -> u64 {
        self.state.count
    }

    #[inline(always)]
    fn falls_to(&self, _level: u64) -> Micros {
        self.window.end * 1000
    }

    fn period(&self) -> Millis {
        self.window.end - self.window.start
    }

    #[inline(always)]
    fn charge(&mut self, units: u64, ceiling: u64) -> bool {
        let units = units.min(ceiling.saturating_sub(self.state.count));
        if units > 0 {
            self.state.count += units;
            self.state.charged_at = self.now;
        }
        units > 0
    }

    #[inline]
    fn refund(&mut self, units: u64, charge: Charge) -> bool {
        let counted = self.state.since..self.window.end;
        if self.state.count == 0 || matches!(charge, Charge::At(at) if !counted.contains(&at)) {
            return false;
        }
        self.state.count = self.state.count.saturating_sub(units);
        true
    }

    #[inline(always)]
    fn store(&self, draft: &mut Draft) -> usize {
        let state = &self.state;
        draft.front.millis(state.charged_at);
        draft.front.millis(state.since.min(state.charged_at));
        draft.front.units(state.count);
        draft.front.uint(state.own_period, 5);
        if state.start == state.since {
            return BODY_LEN;
        }
        draft.front.millis(state.start);
        BODY_LEN + 6
    }
}
