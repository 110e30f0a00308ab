//! What the fuzz targets demand of every rule, error and decision.

#[path = "../tests/laws/key.rs"]
mod key;

use redis_rl::limiter::{
    Account, Algorithm, Intent, MAX_LEASES, MAX_UNITS, Micros, Millis, Rule, Shape,
};
use redis_rl::syntax::{SyntaxError, read_arguments};

pub use key::Key;

/// 2028-01-01T00:00:00Z.
pub const START: Micros = 1_830_297_600_000_000;
pub const CENTURY: Millis = 36_525 * 86_400_000;

/// The value, if there is one. An error must be one short, printable line, whatever was sent.
pub fn accepted<T>(outcome: Result<T, SyntaxError>) -> Option<T> {
    let check = |error: &SyntaxError| {
        let text = error.to_string();
        assert!((1..512).contains(&text.len()), "{text}");
        assert!(text.bytes().all(|b| (b' '..=b'~').contains(&b)), "{text}");
    };
    outcome.inspect_err(check).ok()
}

/// The rule and the cost, if these are a one-limit command's arguments after its key.
pub fn command<'a>(
    algorithm: Algorithm,
    arguments: impl Iterator<Item = &'a [u8]>,
) -> Option<(Rule<'a>, u64)> {
    let mut rule = Rule::default();
    let cost = accepted(read_arguments(&mut rule, algorithm, arguments))?;
    check_rule(&rule);
    Some((rule, cost))
}

/// Decides a call, and checks that every number that a reply could hold is in its range.
pub fn decide(account: &mut Account, cost: u64, intent: Intent) -> bool {
    let admission = key::decide(account, cost, intent);
    assert!(admission.remaining <= account.rule.limit);
    assert!(admission.granted <= cost.max(1));
    assert!((-1..=CENTURY).contains(&admission.wait.millis()));
    assert!(admission.allowed || admission.wait.millis() != 0);
    assert!((0..=CENTURY).contains(&account.replenished_in().millis()));
    assert!((0..=CENTURY).contains(&account.rises_in().millis()));
    assert!(account.period() >= 0);
    admission.allowed
}

/// A rule that was accepted is within the stated bounds, and a fresh key admits exactly its limit.
pub fn check_rule(rule: &Rule) {
    let options = rule.options;
    let lease = rule.algorithm == Algorithm::Lease;
    assert!(rule.limit < if lease { MAX_LEASES + 1 } else { MAX_UNITS });
    assert!(!options.partial || !(options.force || options.shadow || options.max_wait.is_some()));
    assert!(!options.shadow || options.ban.is_none());
    assert!(!lease || !(options.partial || options.force));
    assert!(options.max_wait.is_none() || matches!(rule.shape, Shape::Bucket(_)));

    let mut key = Key::default();
    let charge = |account: &mut Account| decide(account, rule.limit, Intent::Charge);
    assert_eq!(key.change(rule, START, charge), Ok(true));
    if !matches!(rule.shape, Shape::Leases(_, None)) {
        assert_eq!(key.change(rule, START, |key| key.used()), Ok(rule.limit));
    }
}
