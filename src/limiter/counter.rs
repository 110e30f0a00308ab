//! The sliding counter: this window's count, plus the part of the last one that the sliding window
//! still covers if its charges were evenly spread.
//!
//! ```text
//! last charge: 6 | window: 5 | previous count: 7 | current count: 7 | [folded since: 6 | dated: 6]
//! ```
//!
//! "Current" is the window of the last charge. A change of window folds both counts into that one,
//! and the last two fields then tell refunds which charges went in.

use super::codec::{Reader, div_up, product};
use super::edit::Draft;
use super::meter::Meter;
use super::time::Moment;
use super::{Charge, Duration, MAX_UNITS, Micros, Millis};

const BODY_LEN: usize = 25;
const FOLD_LEN: usize = 12;

/// Charges made from `since` to `dated` count as made at `dated`. Earlier ones are gone.
#[derive(Clone, Copy)]
struct Fold {
    since: Millis,
    dated: Millis,
}

#[derive(Clone, Copy)]
struct Counts {
    charged_at: Millis,
    window: Duration,
    previous: u64,
    current: u64,
    fold: Option<Fold>,
}

pub struct Counter {
    /// The counts as of the last charge, under the present window.
    counts: Counts,
    now: Millis,
    /// The start of the present window, and how many have begun since the last charge (up to 2).
    start: Millis,
    windows_since: u8,
    used: u64,
}

#[inline(always)]
fn decode(body: &[u8]) -> Option<Counts> {
    let mut reader = Reader(body);
    let mut counts = Counts {
        charged_at: reader.millis()?,
        window: Duration::from_millis(reader.uint::<5>()?.cast_signed())?,
        previous: reader.units()?,
        current: reader.units()?,
        fold: None,
    };
    if !reader.0.is_empty() {
        let (since, dated) = (reader.millis()?, reader.millis()?);
        counts.fold = Some(Fold { since, dated }).filter(|_| dated <= counts.charged_at);
        counts.fold?;
    }
    reader.0.is_empty().then_some(counts)
}

impl Counts {
    #[inline(always)]
    fn start_of_window(&self, moment: Millis) -> Millis {
        moment - moment.rem_euclid(self.window.millis())
    }

    /// `count`, weighted by the `left` milliseconds of a window and rounded up.
    #[inline(always)]
    fn weigh(&self, count: u64, left: Millis) -> u64 {
        div_up(
            product(count, left.cast_unsigned()),
            self.window.millis().cast_unsigned(),
        )
    }

    /// Dates every charge at the last one, with `previous` standing for the previous count.
    #[cold]
    fn fold_in(&mut self, previous: u64) {
        let earlier = if self.previous > 0 {
            self.window.millis()
        } else {
            0
        };
        let start = self.start_of_window(self.charged_at) - earlier;
        let folded = self.fold.filter(|fold| fold.dated >= start);
        self.fold = Some(Fold {
            since: folded.map_or(start, |fold| fold.since),
            dated: self.charged_at,
        });
        (self.previous, self.current) = (0, (self.current + previous).min(MAX_UNITS));
    }

    /// Moves the counts back in time. If they land elsewhere in a window, the previous count would
    /// weigh more or less, so it is folded in at the weight that it had.
    #[cold]
    fn move_back(&mut self, by: Millis) {
        if by % self.window.millis() != 0 {
            let end = self.start_of_window(self.charged_at) + self.window.millis();
            self.fold_in(self.weigh(self.previous, end - self.charged_at));
        }
        self.charged_at -= by;
        if let Some(fold) = &mut self.fold {
            (fold.since, fold.dated) = (fold.since - by, fold.dated - by);
        }
    }
}

impl Counter {
    #[inline(always)]
    pub fn open(body: Option<&[u8]>, window: Duration, now: Moment) -> Option<Self> {
        let mut counts = match body {
            Some(body) => decode(body)?,
            None => Counts {
                charged_at: 0,
                window,
                previous: 0,
                current: 0,
                fold: None,
            },
        };
        if now.moved_by > 0 {
            counts.move_back(now.moved_by);
        }
        if counts.window != window {
            counts.fold_in(counts.previous);
            counts.window = window;
        }
        let start = counts.start_of_window(now.millis);
        let mut counter = Self {
            counts,
            now: now.millis,
            start,
            windows_since: u8::from(counts.charged_at < start)
                + u8::from(counts.charged_at < start - window.millis()),
            used: 0,
        };
        counter.total();
        Some(counter)
    }

    /// The counts of the previous window and of the present one.
    #[inline(always)]
    fn present(&self) -> (u64, u64) {
        match self.windows_since {
            0 => (self.counts.previous, self.counts.current),
            1 => (self.counts.current, 0),
            _ => (0, 0),
        }
    }

    #[inline(always)]
    fn end(&self) -> Millis {
        self.start + self.period()
    }

    #[inline(always)]
    fn total(&mut self) {
        let (previous, current) = self.present();
        self.used = self.counts.weigh(previous, self.end() - self.now) + current;
    }
}

impl Meter for Counter {
    fn accepts(body: &[u8]) -> bool {
        decode(body).is_some()
    }

    #[inline(always)]
    fn charged_at(&self) -> Micros {
        self.counts.charged_at * 1000
    }

    #[inline(always)]
    fn used(&self) -> u64 {
        self.used
    }

    #[inline(always)]
    fn falls_to(&self, level: u64) -> Micros {
        let (previous, current) = self.present();
        // The count that has to fade, the part of it that may stay, and when it is all gone.
        let (fading, spare, gone_at) = match level.checked_sub(current) {
            Some(spare) => (previous, spare, self.end()),
            None => (current, level, self.end() + self.period()),
        };
        let early = match spare {
            0 => 0,
            _ => div_up(product(spare, self.period().cast_unsigned()) + 1, fading) - 1,
        };
        (gone_at - early.cast_signed()) * 1000
    }

    #[inline(always)]
    fn period(&self) -> Millis {
        self.counts.window.millis()
    }

    #[inline(always)]
    fn charge(&mut self, units: u64, ceiling: u64) -> bool {
        let units = units.min(ceiling.saturating_sub(self.used));
        if units > 0 {
            let (previous, current) = self.present();
            let oldest = self.start - self.period();
            let counts = &mut self.counts;
            (counts.previous, counts.current) = (previous, current + units);
            counts.charged_at = self.now;
            counts.fold.take_if(|fold| fold.dated < oldest);
            self.windows_since = 0;
            self.used += units;
        }
        units > 0
    }

    fn refund(&mut self, units: u64, charge: Charge) -> bool {
        let window = self.period();
        let counts = &mut self.counts;
        let (to_previous, to_current) = match (charge, counts.fold) {
            (Charge::Newest, _) => (true, true),
            (Charge::At(at), Some(fold)) if at < fold.since => (false, false),
            (Charge::At(at), fold) => {
                let date = fold.map_or(at, |fold| fold.dated.max(at));
                let age = counts.start_of_window(counts.charged_at) - counts.start_of_window(date);
                (age == window, age == 0)
            }
        };
        let mut left = units;
        for (count, counted) in [
            (&mut counts.current, to_current && self.windows_since < 2),
            (&mut counts.previous, to_previous && self.windows_since < 1),
        ] {
            let taken = if counted { left.min(*count) } else { 0 };
            *count -= taken;
            left -= taken;
        }
        self.total();
        left < units
    }

    #[inline(always)]
    fn store(&self, draft: &mut Draft) -> usize {
        let (counts, front) = (&self.counts, &mut draft.front);
        front.millis(counts.charged_at);
        front.uint(self.period().cast_unsigned(), 5);
        front.units(counts.previous);
        front.units(counts.current);
        let Some(fold) = counts.fold else {
            return BODY_LEN;
        };
        front.millis(fold.since);
        front.millis(fold.dated);
        BODY_LEN + FOLD_LEN
    }
}
