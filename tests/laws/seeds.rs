//! Runs a property over many seeds, and says how to repeat a failure.
//!
//! `SEED=n` runs that seed alone. `ROUNDS=n` runs n times as many seeds as usual.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use fastrand::Rng;

/// What a property has done so far, to be shown if it fails.
pub type Transcript = Vec<String>;

/// Only the end of a longer transcript is shown.
const MAX_SHOWN: usize = 300;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

pub fn for_seeds(count: u64, mut property: impl FnMut(&mut Rng, &mut Transcript)) {
    let seeds = match setting("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..count * setting("ROUNDS").unwrap_or(1),
    };
    for seed in seeds {
        let (mut rng, mut transcript) = (Rng::with_seed(seed), Transcript::new());
        let run = AssertUnwindSafe(|| property(&mut rng, &mut transcript));
        if let Err(failure) = catch_unwind(run) {
            let shown = &transcript[transcript.len().saturating_sub(MAX_SHOWN)..];
            eprintln!("== SEED={seed}\n{}", shown.join("\n"));
            resume_unwind(failure);
        }
    }
}

/// Fails if fewer than `least` cases were met, since a property would then hold by default. One
/// seed alone need not meet any.
#[track_caller]
pub fn assert_met(cases: usize, least: usize) {
    assert!(
        cases >= least || setting("SEED").is_some(),
        "only {cases} cases"
    );
}
