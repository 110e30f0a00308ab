//! Little-endian integers of 1 to 8 bytes, and division at the width that the values need.

use arrayvec::ArrayVec;

use super::MAX_UNITS;
use super::time::Millis;

/// Reads fields off the start of untrusted bytes.
pub struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
    #[inline(always)]
    pub fn uint<const WIDTH: usize>(&mut self) -> Option<u64> {
        let (field, rest) = self.0.split_first_chunk::<WIDTH>()?;
        self.0 = rest;
        let mut bytes = [0; 8];
        bytes.get_mut(..WIDTH)?.copy_from_slice(field);
        Some(u64::from_le_bytes(bytes))
    }

    /// A moment or a length in milliseconds: 6 bytes.
    #[inline(always)]
    pub fn millis(&mut self) -> Option<Millis> {
        self.uint::<6>().map(u64::cast_signed)
    }

    /// A count of units: 7 bytes.
    #[inline(always)]
    pub fn units(&mut self) -> Option<u64> {
        self.uint::<7>().filter(|&units| units <= MAX_UNITS)
    }
}

/// The first bytes of a value, built field by field.
#[derive(Debug, Default)]
pub struct Front(ArrayVec<u8, { Front::CAPACITY }>);

impl Front {
    /// Room for the longest header (52), the longest front of a body (118) and one spare word.
    const CAPACITY: usize = 184;

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        let fitted = self.0.try_extend_from_slice(bytes).is_ok();
        debug_assert!(fitted, "a front is longer than its capacity");
    }

    #[inline(always)]
    pub fn uint(&mut self, value: u64, width: usize) {
        let end = self.0.len() + width;
        self.bytes(&value.to_le_bytes());
        self.0.truncate(end);
    }

    #[inline(always)]
    pub fn millis(&mut self, millis: Millis) {
        self.uint(millis.max(0).cast_unsigned(), 6);
    }

    #[inline(always)]
    pub fn units(&mut self, units: u64) {
        self.uint(units, 7);
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u8] {
        &self.0
    }
}

/// `dividend / divisor`, rounded up and saturated. Most dividends fit a single machine division.
#[inline(always)]
pub fn div_up(dividend: u128, divisor: u64) -> u64 {
    let divisor = divisor.max(1);
    match u64::try_from(dividend) {
        Ok(dividend) => dividend.div_ceil(divisor),
        Err(_) => u64::try_from(dividend.div_ceil(divisor.into())).unwrap_or(u64::MAX),
    }
}

/// A product that cannot overflow.
#[inline(always)]
pub fn product(a: u64, b: u64) -> u128 {
    u128::from(a) * u128::from(b)
}
