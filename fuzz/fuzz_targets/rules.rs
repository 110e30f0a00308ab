//! Any bytes, read as a rule and as a one-limit command's arguments. The two forms must agree.

#![no_main]

use libfuzzer_sys::fuzz_target;
use redis_rl::limiter::{Algorithm, Shape};
use redis_rl::syntax::{is_word, parse_rule};
use redis_rl_fuzz::{accepted, check_rule, command};

fuzz_target!(|text: &[u8]| {
    let rule = accepted(parse_rule(text));
    rule.inspect(|rule| check_rule(rule));

    let words = text.split(|&byte| byte <= b' ');
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let named = |word| {
        Algorithm::NAMED
            .iter()
            .find(|(_, name)| is_word(word, name))
    };
    let Some(&(algorithm, _)) = words.first().and_then(|word| named(word)) else {
        return assert_eq!(rule, None);
    };
    let command = command(algorithm, words[1..].iter().copied());

    // Only a rule takes SHADOW or spaces in an id; only a command takes BLOCK or a cost.
    let has_cost = words.get(3).is_some_and(|w| !w[0].is_ascii_alphabetic());
    match (rule, command) {
        (Some(rule), _) if rule.options.shadow => assert_eq!(command, None),
        (Some(rule), _) if matches!(rule.shape, Shape::Leases(_, Some(_))) => {
            assert!(command.is_none_or(|(other, _)| other.options == rule.options));
        }
        (Some(rule), _) => assert_eq!(command, Some((rule, 1))),
        (None, Some((rule, _))) => assert!(rule.options.block || has_cost || text.len() > 1024),
        (None, None) => {}
    }
});
