//! Decimal numbers without a sign, as people and clients print them, read with no floating point.

/// No number is longer, with its unit. The exact expansion of a usual `double` fits.
const MAX_LEN: usize = 128;

/// From this many significant digits on, a decimal is taken to be a printed quotient.
const PRINTED_DIGITS: u32 = 12;

/// `digits * 10^exponent`. Digits past the 19th are dropped.
#[derive(Clone, Copy, Debug)]
pub struct Decimal {
    digits: u64,
    exponent: i32,
}

/// The value of the digits that `text` starts with, and the rest. It is at most 19 bytes long.
#[inline(always)]
fn leading_digits(text: &[u8]) -> (u64, &[u8]) {
    let (mut value, mut rest) = (0, text);
    while let [digit @ b'0'..=b'9', after @ ..] = rest {
        (value, rest) = (value * 10 + u64::from(digit - b'0'), after);
    }
    (value, rest)
}

impl Decimal {
    pub const ONE: Self = Self {
        digits: 1,
        exponent: 0,
    };

    /// Reads the number that `text` starts with, and returns it with the rest.
    #[inline(always)]
    pub fn split(text: &[u8]) -> Option<(Self, &[u8])> {
        if text.len() <= 19 {
            let (digits, rest) = leading_digits(text);
            if rest.len() < text.len() && !matches!(rest, [b'.' | b'e' | b'E', ..]) {
                return Some((
                    Self {
                        digits,
                        exponent: 0,
                    },
                    rest,
                ));
            }
        }
        let (number, len) = Self::split_any(text)?;
        Some((number, text.get(len..)?))
    }

    /// The whole number that all of `text` is.
    #[inline(always)]
    pub fn parse_whole(text: &[u8]) -> Option<u64> {
        match (text.len(), leading_digits(text.get(..19).unwrap_or(text))) {
            (1..=19, (whole, [])) => Some(whole),
            _ => Self::parse_any_whole(text),
        }
    }

    #[inline(never)]
    fn parse_any_whole(text: &[u8]) -> Option<u64> {
        let (number, _) = Self::split_any(text).filter(|&(_, len)| len == text.len())?;
        number.whole()
    }

    /// As `split`, for any number that is not a short run of digits. Returns its length.
    fn split_any(text: &[u8]) -> Option<(Self, usize)> {
        let len = Some(text.len()).filter(|&len| len <= MAX_LEN)?;
        let mut number = Self {
            digits: 0,
            exponent: 0,
        };
        let text = text.strip_prefix(b"+").unwrap_or(text);
        let (mut seen, mut rest) = number.take_digits(text, 0);
        if let [b'.', fraction @ ..] = rest {
            let (more, after) = number.take_digits(fraction, -1);
            (seen, rest) = (seen || more, after);
        }
        if let [b'e' | b'E', power @ ..] = rest {
            let signed = usize::from(matches!(power, [b'+' | b'-', ..]));
            let digits = power.iter().skip(signed).take_while(|b| b.is_ascii_digit());
            let (power, after) = power.split_at_checked(signed + digits.count())?;
            number.exponent += i32::from(str::from_utf8(power).ok()?.parse::<i16>().ok()?);
            rest = after;
        }
        if number.digits == 0 {
            number.exponent = 0;
        }
        while number.exponent < 0 && number.digits.is_multiple_of(10) {
            (number.digits, number.exponent) = (number.digits / 10, number.exponent + 1);
        }
        seen.then_some((number, len - rest.len()))
    }

    /// Appends the digits that `text` starts with, each changing the exponent by `step`. Returns
    /// whether there were any, and the rest.
    #[inline(always)]
    fn take_digits<'a>(&mut self, text: &'a [u8], step: i32) -> (bool, &'a [u8]) {
        let mut rest = text;
        while let [digit @ b'0'..=b'9', after @ ..] = rest
            && self.digits < 10_u64.pow(18)
        {
            (self.digits, rest) = (self.digits * 10 + u64::from(digit - b'0'), after);
        }
        let kept = text.len() - rest.len();
        while let [b'0'..=b'9', after @ ..] = rest {
            (self.exponent, rest) = (self.exponent + step + 1, after);
        }
        self.exponent += step * kept as i32;
        (rest.len() < text.len(), rest)
    }

    #[inline(always)]
    pub fn is_zero(self) -> bool {
        self.digits == 0
    }

    /// The number times `factor`, rounded to the nearest whole.
    #[inline(always)]
    pub fn times(self, factor: u64) -> Option<u64> {
        if self.exponent == 0 {
            return self.digits.checked_mul(factor);
        }
        let product = u128::from(self.digits) * u128::from(factor);
        let rounded = match 10_u128.checked_pow(self.exponent.unsigned_abs()) {
            Some(scale) if self.exponent > 0 => product.checked_mul(scale)?,
            Some(scale) => product.checked_add(scale / 2)? / scale,
            None if self.exponent > 0 => return None,
            None => 0,
        };
        rounded.try_into().ok()
    }

    /// The number, if it is whole.
    #[inline(always)]
    pub fn whole(self) -> Option<u64> {
        match self.fraction(1)? {
            (whole, 1) => Some(whole),
            _ => None,
        }
    }

    /// The fraction that the number stands for, as numerator and denominator, such that the
    /// denominator times `scale` still fits 64 bits.
    #[inline(always)]
    pub fn fraction(self, scale: u64) -> Option<(u64, u64)> {
        if self.exponent >= 0 {
            Some((self.times(1)?, 1))
        } else {
            self.convergent(scale)
        }
    }

    /// Walks the continued fraction. A long decimal stops at the first fraction that prints as it
    /// does and is too simple to do so by chance; a short one goes on to its exact value. If the
    /// walk outgrows 64 bits first, the finest fraction that fits is taken: for a short decimal,
    /// only if that is right to 12 digits.
    fn convergent(self, scale: u64) -> Option<(u64, u64)> {
        let power = 10_u128.checked_pow(self.exponent.unsigned_abs())?;
        let fits = |denominator: u64| denominator.checked_mul(scale).is_some();
        let printed = self.digits >= 10_u64.pow(PRINTED_DIGITS - 1);
        if !printed && let Some(power) = u64::try_from(power).ok().filter(|&power| fits(power)) {
            return Some((self.digits, power));
        }
        // In units of the last digit: one of them, or a few roundings of a `double`.
        let tolerance = u128::from(self.digits >> 51).max(1);
        let (mut dividend, mut divisor) = (u128::from(self.digits), power);
        let (mut earlier, mut last) = ((0_u64, 1_u64), (1_u64, 0_u64));
        loop {
            let term = if dividend < divisor {
                0
            } else {
                dividend / divisor
            };
            let rest = dividend - term * divisor;
            let next = |earlier: u64, last: u64| {
                (u64::try_from(term).ok()?.checked_mul(last)?).checked_add(earlier)
            };
            let numerator = next(earlier.0, last.0);
            let Some(found) = numerator.zip(next(earlier.1, last.1).filter(|&d| fits(d))) else {
                let close = u128::from(last.0) * u128::from(u64::MAX / scale) >= 10_u128.pow(12);
                return ((printed || close) && last.0 > 0 && last.1 > 1).then_some(last);
            };
            // The fraction is off by `rest / denominator` in the last digit.
            let reach = u128::from(found.1) * tolerance;
            let simple = || reach.saturating_mul(u128::from(found.1) * 100) <= power;
            if rest == 0 || (printed && rest < reach && simple()) {
                return Some(found);
            }
            (dividend, divisor, earlier, last) = (divisor, rest, last, found);
        }
    }
}
