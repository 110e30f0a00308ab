//! Any bytes, read as each kind of value.

#![no_main]

use libfuzzer_sys::fuzz_target;
use redis_rl::limiter::{Algorithm, LATEST, MAX_UNITS, Shape};
use redis_rl::syntax;
use redis_rl_fuzz::{accepted, command};

/// The places where a value can stand, after the limit.
const PLACES: [(Algorithm, &[&[u8]]); 8] = [
    (Algorithm::TokenBucket, &[]),
    (Algorithm::Sliding, &[]),
    (Algorithm::Fixed, &[]),
    (Algorithm::LeakyBucket, &[b"1", b"maxwait"]),
    (Algorithm::Fixed, &[b"1mo", b"anchor"]),
    (Algorithm::Fixed, &[b"7s", b"anchor"]),
    (Algorithm::SlidingCounter, &[b"1", b"name"]),
    (Algorithm::Lease, &[b"1", b"id"]),
];

fuzz_target!(|text: &[u8]| {
    // The standard library's parser is the second opinion on plain numbers.
    let float = str::from_utf8(text)
        .ok()
        .and_then(|t| t.parse::<f64>().ok());
    let prints_as = |whole: f64| float.is_some_and(|f| (f - whole).abs() <= whole.abs() * 1e-15);

    let count = accepted(syntax::count("count", text));
    if let Some(count) = count {
        assert!(count < MAX_UNITS);
        assert!(prints_as(count as f64));
    }
    if let Some(delta) = accepted(syntax::delta("delta", text)) {
        assert!(delta.unsigned_abs() < MAX_UNITS);
        assert!(prints_as(delta as f64));
    }
    if let Some(moment) = syntax::moment(text) {
        assert!(moment < LATEST);
        assert_eq!(count, Some(moment.cast_unsigned()));
    }
    if accepted(syntax::charge_time(text)).is_some() {
        assert!(text == b"*" || count.is_some());
    }
    if accepted(syntax::duration_with_unit("duration", text)).is_some() {
        assert_eq!(float, None);
    }

    for (algorithm, before) in PLACES {
        let words = [&b"7"[..]].into_iter().chain(before.iter().copied());
        let Some((rule, _)) = command(algorithm, words.chain([text])) else {
            continue;
        };
        if let (Shape::Sliding(window), Some(seconds)) = (rule.shape, float) {
            assert!((window.millis() as f64 - seconds * 1000.0).abs() < 0.501);
        }
    }
});
