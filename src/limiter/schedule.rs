//! Where fixed windows begin and end.

use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;

use super::{Duration, LATEST, Millis};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Exact(Duration),
    /// Calendar months in UTC, from 1 to [`Period::MAX_MONTHS`].
    Months(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    /// A window starts at its first charge.
    First,
    /// Windows follow one another, and one of them starts at this moment.
    At(Millis),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    pub period: Period,
    pub anchor: Anchor,
}

impl Period {
    /// The most that stay within the longest duration.
    pub const MAX_MONTHS: u8 = 13;

    /// The window that holds `moment`, of those that are aligned to `anchor`.
    #[inline(always)]
    pub(super) fn window(self, anchor: Millis, moment: Millis) -> Range<Millis> {
        match self {
            Self::Exact(length) => {
                let start = moment - (moment - anchor).rem_euclid(length.millis());
                start..start + length.millis()
            }
            // The calendar reaches thousands of years past `LATEST`, so it cannot fail.
            Self::Months(months) => {
                calendar_window(months.into(), anchor.min(LATEST), moment.min(LATEST))
                    .unwrap_or(moment..moment + 1)
            }
        }
    }
}

fn calendar_window(months: i32, anchor: Millis, moment: Millis) -> Option<Range<Millis>> {
    let civil = |millis| Some(Offset::UTC.to_datetime(Timestamp::from_millisecond(millis).ok()?));
    let month_number = |at: DateTime| i32::from(at.year()) * 12 + i32::from(at.month()) - 1;
    let anchor = civil(anchor)?;
    // Each start is counted from the anchor, so that a short month does not shorten the next.
    let start_in = |month: i32| {
        let (year, month) = (i16::try_from(month / 12).ok()?, (month % 12 + 1) as i8);
        let days = Date::new(year, month, 1).ok()?.days_in_month();
        let date = Date::new(year, month, anchor.day().min(days)).ok()?;
        let start = Offset::UTC.to_timestamp(date.to_datetime(anchor.time()));
        Some(start.ok()?.as_millisecond())
    };
    let this_month = month_number(civil(moment)?);
    let month = this_month - (this_month - month_number(anchor)).checked_rem_euclid(months)?;
    let boundary = start_in(month)?;
    Some(if boundary <= moment {
        boundary..start_in(month + months)?
    } else {
        start_in(month - months)?..boundary
    })
}
