//! redis-cell's `CL.THROTTLE`, as a front on the token bucket.

use arrayvec::ArrayVec;

use super::error::Error;
use super::transact::{Limit, decide, transact};
use crate::host::{Access, Call, ErrorReply};
use crate::limiter::{
    Account, Algorithm, Charge, Intent, MAX_UNITS, Options, Rate, Row, Rule, Shape, Wait,
};
use crate::syntax::{self, SyntaxError};

pub fn run(call: &mut Call) -> Result<(), ErrorReply> {
    let (key, max_burst, count, period, quantity) = match *call.args() {
        [key, max_burst, count, period] => (key, max_burst, count, period, 1),
        [key, max_burst, count, period, quantity] => (
            key,
            max_burst,
            count,
            period,
            syntax::delta("quantity", quantity.bytes())?,
        ),
        _ => return Err(Error::arity("key max_burst count period [quantity]").into()),
    };
    let rule = Rule {
        algorithm: Algorithm::TokenBucket,
        limit: capacity(max_burst.bytes())?,
        shape: Shape::Bucket(rate(count.bytes(), period.bytes())?),
        options: Options {
            adopt_cell_key: true,
            ..Options::default()
        },
    };
    let limits = [Limit {
        key,
        rule,
        ask: quantity.unsigned_abs(),
    }];
    let balance = |accounts: &[Account]| match accounts {
        [account] => (account.remaining(), account.replenished_in()),
        _ => (0, Wait::NONE),
    };
    let (retry_in, (remaining, reset_in)) = if quantity < 0 {
        transact::<1, _, _>(call, &limits, Access::Update, |accounts, _| {
            for account in &mut *accounts {
                account.refund(quantity.unsigned_abs(), Charge::Newest);
            }
            (None, balance(accounts))
        })?
    } else {
        let mut rows = ArrayVec::<Row, 1>::new();
        let (admission, balance) =
            decide(call, &limits, Intent::Charge, &mut rows, |accounts, _| {
                balance(accounts)
            })?;
        ((!admission.allowed).then_some(admission.wait), balance)
    };
    let seconds = |wait: Wait| wait.seconds().map_or(-1, u64::cast_signed);
    call.reply_integers([
        retry_in.is_some().into(),
        rule.limit.cast_signed(),
        remaining.cast_signed(),
        retry_in.map_or(-1, seconds),
        seconds(reset_in),
    ]);
    Ok(())
}

#[inline(always)]
fn capacity(max_burst: &[u8]) -> Result<u64, SyntaxError> {
    let accepts = "a whole number from -1 to below 10^15 - 1";
    (syntax::delta("max_burst", max_burst).ok())
        .and_then(|burst| u64::try_from(burst + 1).ok())
        .filter(|&capacity| capacity < MAX_UNITS)
        .ok_or_else(|| SyntaxError::invalid("max_burst", accepts, max_burst))
}

#[inline(always)]
fn rate(count: &[u8], period: &[u8]) -> Result<Rate, Error> {
    let (count, seconds) = (
        syntax::count("count", count)?,
        syntax::count("period", period)?,
    );
    (seconds
        .checked_mul(1_000_000)
        .and_then(|micros| Rate::new(count, micros)))
    .ok_or_else(|| Error::new("count must be above 0, and period from 1 to 10^13 seconds"))
}
