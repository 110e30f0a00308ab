//! Little-endian integers of 1 to 8 bytes, and division at the width that the values need.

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
#[derive(Debug)]
pub struct Front {
    /// Room for the longest header (52), the longest front of a body (118) and a spare word.
    buffer: [u8; 178],
    len: usize,
}

impl Default for Front {
    #[inline(always)]
    fn default() -> Self {
        Self {
            buffer: [0; 178],
            len: 0,
        }
    }
}

impl Front {
    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) {
        overwrite(&mut self.buffer, self.len, bytes);
        self.len += bytes.len();
    }

    #[inline(always)]
    pub fn uint(&mut self, value: u64, width: usize) {
        overwrite(&mut self.buffer, self.len, &value.to_le_bytes());
        self.len += width;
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
        self.len = self.len.min(len);
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[u8] {
        self.buffer.get(..self.len).unwrap_or_default()
    }
}

/// Puts `bytes` at `offset` in `value`, which has room for them.
#[inline(always)]
pub fn overwrite(value: &mut [u8], offset: usize, bytes: &[u8]) {
    let range = value.get_mut(offset..offset + bytes.len());
    debug_assert!(range.is_some(), "a range lies outside its value");
    if let Some(range) = range {
        range.copy_from_slice(bytes);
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
