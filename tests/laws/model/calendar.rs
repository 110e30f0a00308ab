//! Windows laid end to end from an origin, by length or by calendar month.

use std::ops::Range;

use super::{DAY, Length, Millis};

/// The days from 1970 to the first of a month, which is counted from January of the year 0.
fn first_day(month: i64) -> i64 {
    let (year, month) = (month / 12, month as usize % 12);
    let leap_days_to = |year: i64| year / 4 - year / 100 + year / 400;
    let february = 28 + leap_days_to(year) - leap_days_to(year - 1);
    let lengths = [31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    365 * (year - 1970) + leap_days_to(year - 1) - leap_days_to(1969)
        + lengths[..month].iter().sum::<i64>()
}

fn month_of(time: Millis) -> i64 {
    let too_early = 1970 * 12 + time / DAY * 4800 / 146_097 - 2;
    (too_early..)
        .find(|month| first_day(month + 1) * DAY > time)
        .unwrap()
}

/// The same day and hour `months` later, or the last day of a month that is too short.
fn add_months(time: Millis, months: i64) -> Millis {
    let (from, to) = (month_of(time), month_of(time) + months);
    let day = first_day(to) + time.div_euclid(DAY) - first_day(from);
    day.min(first_day(to + 1) - 1) * DAY + time.rem_euclid(DAY)
}

/// The window that holds `time`.
pub fn window(origin: Millis, length: Length, time: Millis) -> Range<Millis> {
    let start = |index: i64| match length {
        Length::Exact(millis) => origin + index * millis,
        Length::Months(months) => add_months(origin, index * months),
    };
    let mut index = match length {
        Length::Exact(millis) => (time - origin).div_euclid(millis),
        Length::Months(months) => (month_of(time) - month_of(origin)).div_euclid(months),
    };
    if start(index) > time {
        index -= 1;
    }
    start(index)..start(index + 1)
}
