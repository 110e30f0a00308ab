//! A key's note of the clock's last steps back, so that a refund still finds its charge.
//!
//! A caller names a charge by the clock's time at the call. The key may have dated it otherwise:
//! later, if the clock was behind the key, or earlier, if the key has since been moved back. The
//! note holds the latest step of each sort, as five times of 6 bytes.

use super::Millis;
use super::codec::{Front, Reader};

#[derive(Clone, Copy, Debug, Default)]
pub struct Steps {
    /// Charges that the clock put from `behind_first` to `behind_last` are dated `dated`.
    behind_first: Millis,
    behind_last: Millis,
    dated: Millis,
    /// The key was moved from `moved_from` back to `moved_to`.
    moved_from: Millis,
    moved_to: Millis,
}

impl Steps {
    #[inline]
    pub fn read(reader: &mut Reader) -> Option<Self> {
        Some(Self {
            behind_first: reader.millis()?,
            behind_last: reader.millis()?,
            dated: reader.millis()?,
            moved_from: reader.millis()?,
            moved_to: reader.millis()?,
        })
    }

    pub fn write(&self, front: &mut Front) {
        front.millis(self.behind_first);
        front.millis(self.behind_last);
        front.millis(self.dated);
        front.millis(self.moved_from);
        front.millis(self.moved_to);
    }

    /// Notes that a charge made when the clock read `clock` is dated `dated`.
    pub fn note_behind(&mut self, clock: Millis, dated: Millis) {
        if self.dated != dated {
            (self.behind_first, self.behind_last, self.dated) = (clock, clock, dated);
        }
        self.behind_first = self.behind_first.min(clock);
        self.behind_last = self.behind_last.max(clock);
    }

    pub fn note_move(&mut self, from: Millis, to: Millis) {
        self.dated -= from - to;
        (self.moved_from, self.moved_to) = (from, to);
    }

    /// The latest date of a charge that the note speaks of.
    pub fn latest(&self) -> Millis {
        self.dated.max(self.moved_to)
    }

    /// The dates that a charge made when the clock read `at` can have, the latest first.
    pub fn dates(&self, at: Millis, now: Millis) -> impl Iterator<Item = Millis> + use<> {
        let behind = (self.behind_first..=self.behind_last).contains(&at);
        let before_move = at <= self.moved_from;
        let as_read = !before_move || (self.moved_to..=now).contains(&at);
        [
            (behind && self.dated >= at).then_some(self.dated),
            as_read.then_some(at),
            (behind && self.dated < at).then_some(self.dated),
            before_move.then_some(at - (self.moved_from - self.moved_to)),
        ]
        .into_iter()
        .flatten()
    }
}
