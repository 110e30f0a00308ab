//! `RL.HTTP`: a decision as an HTTP status and headers.

use arrayvec::ArrayVec;
use itoa::Buffer;

use super::several::{Limits, check_can_combine, parse_costs, reply_at};
use super::transact::{Limit, MAX_LIMITS, decide};
use crate::host::{Call, ErrorReply};
use crate::limiter::{Account, Algorithm, Intent, Row, Wait};

pub fn run(call: &mut Call) -> Result<(), ErrorReply> {
    let mut limits = Limits::new();
    parse_costs(call.args(), Intent::Charge, &mut limits)?;
    if let [only] = limits.as_slice() {
        check_can_combine(&only.rule)?;
    }
    let mut rows = ArrayVec::<Row, MAX_LIMITS>::new();
    let mut resets = ArrayVec::<Wait, MAX_LIMITS>::new();
    let (mut policies, mut balances) = (List::default(), List::default());
    let (admission, now) = decide(call, &limits, Intent::Charge, &mut rows, |accounts, now| {
        resets.clear();
        policies.0.clear();
        balances.0.clear();
        for account in accounts {
            resets.push(account.replenished_in());
            if let (Some(name), false) = (account.rule.options.name, account.rule.options.shadow) {
                publish(name, account, &mut policies, &mut balances);
            }
        }
        now
    })?;

    let enforced = (limits.iter().zip(&rows).zip(&resets))
        .filter(|((limit, _), _)| !limit.rule.options.shadow);
    let deciding = enforced.min_by_key(|((limit, row), _)| match admission.allowed {
        true => further_calls(limit, row),
        false => u64::MAX - row.wait.millis().cast_unsigned(),
    });
    let retry_after = admission.wait.seconds().filter(|_| !admission.allowed);
    let named = !policies.0.is_empty();

    call.reply_array(4);
    call.reply_integer(if admission.allowed { 200 } else { 429 });
    call.reply_array(
        retry_after.map_or(0, |_| 1) + deciding.map_or(0, |_| 3) + 2 * usize::from(named),
    );
    let header = |name: &str, value: &[u8]| {
        call.reply_array(2);
        call.reply_bytes(name.as_bytes());
        call.reply_bytes(value);
    };
    let number = |name: &str, value: u64| header(name, Buffer::new().format(value).as_bytes());
    if let Some(seconds) = retry_after {
        number("Retry-After", seconds);
    }
    if let Some(((limit, row), reset)) = deciding {
        number("X-RateLimit-Limit", limit.rule.limit);
        number("X-RateLimit-Remaining", row.remaining);
        number(
            "X-RateLimit-Reset",
            (now + reset.millis()).cast_unsigned().div_ceil(1000),
        );
    }
    if named {
        header("RateLimit-Policy", &policies.0);
        header("RateLimit", &balances.0);
    }
    call.reply_integer(admission.wait.millis());
    call.reply_integer(reply_at(&admission, Intent::Charge, now));
    Ok(())
}

/// How many more calls of the same cost the limit has room for.
fn further_calls(limit: &Limit<u64>, row: &Row) -> u64 {
    row.remaining.checked_div(limit.ask).unwrap_or(u64::MAX)
}

/// Adds a limit to the two fields of draft-ietf-httpapi-ratelimit-headers-10.
fn publish(name: &[u8], account: &Account, policies: &mut List, balances: &mut List) {
    policies.item(name).number(";q=", account.rule.limit);
    if account.rule.algorithm == Algorithm::Lease {
        policies.text(br#";qu="concurrent-requests""#);
    } else {
        policies.number(
            ";w=",
            account.period().cast_unsigned().div_ceil(1000).max(1),
        );
    }
    balances.item(name).number(";r=", account.remaining());
    balances.number(";t=", account.rises_in().seconds().unwrap_or(0));
}

/// A Structured Field list of strings with parameters. An item is at most 130 bytes long.
#[derive(Default)]
struct List(ArrayVec<u8, { MAX_LIMITS * 130 }>);

impl List {
    /// Starts an item. Names hold nothing that needs escaping.
    #[inline(always)]
    fn item(&mut self, name: &[u8]) -> &mut Self {
        if !self.0.is_empty() {
            self.text(b", ");
        }
        self.text(b"\"").text(name).text(b"\"")
    }

    #[inline(always)]
    fn number(&mut self, key: &str, value: u64) -> &mut Self {
        self.text(key.as_bytes())
            .text(Buffer::new().format(value).as_bytes())
    }

    #[inline(always)]
    fn text(&mut self, text: &[u8]) -> &mut Self {
        let fitted = self.0.try_extend_from_slice(text).is_ok();
        debug_assert!(fitted, "a header is longer than its buffer");
        self
    }
}
