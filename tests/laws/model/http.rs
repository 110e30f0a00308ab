//! The headers of `RL.HTTP`.

use super::decision::{Decision, NEVER};
use super::limiter::Open;
use super::{Limit, Millis};

fn seconds(millis: Millis) -> i64 {
    (millis + 999) / 1000
}

pub fn headers(keys: &[Open], limits: &[Limit], decision: &Decision) -> String {
    let enforced = (0..keys.len()).filter(|&index| !keys[index].rule.shadow);
    let deciding = enforced.clone().min_by_key(|&index| {
        let further_calls = keys[index].remaining().checked_div(limits[index].units);
        match decision.allowed {
            true => further_calls.unwrap_or(i64::MAX),
            false => -decision.rows[index].wait,
        }
    });

    let mut headers = Vec::new();
    if !decision.allowed && decision.wait != NEVER {
        headers.push(format!("[Retry-After {}]", seconds(decision.wait)));
    }
    if let Some(key) = deciding.map(|index| &keys[index]) {
        let reset = seconds(key.clock + key.replenished_in());
        headers.push(format!("[X-RateLimit-Limit {}]", key.rule.limit));
        headers.push(format!("[X-RateLimit-Remaining {}]", key.remaining()));
        headers.push(format!("[X-RateLimit-Reset {reset}]"));
    }

    let (mut policies, mut balances) = (Vec::new(), Vec::new());
    for key in enforced.map(|index| &keys[index]) {
        let Some(name) = &key.rule.name else { continue };
        let unit = match key.rule.shape.is_lease() {
            true => "qu=\"concurrent-requests\"".into(),
            false => format!("w={}", seconds(key.period()).max(1)),
        };
        policies.push(format!("\"{name}\";q={};{unit}", key.rule.limit));
        let rises_in = seconds(key.rises_in());
        balances.push(format!("\"{name}\";r={};t={rises_in}", key.remaining()));
    }
    if !policies.is_empty() {
        headers.push(format!("[RateLimit-Policy {}]", policies.join(", ")));
        headers.push(format!("[RateLimit {}]", balances.join(", ")));
    }
    headers.join(" ")
}
