//! The results as text.

use jiff::SignedDuration;
use redis_rl::limiter::Micros;

use crate::Trial;
use crate::traffic::{Scale, units};

/// A length of time, such as `1m 30s`.
pub fn duration(length: Micros) -> String {
    format!("{:#}", SignedDuration::from_micros(length))
}

/// A Markdown table whose columns also line up in a terminal.
pub fn markdown(trials: &[Trial], scale: Scale) -> String {
    let peak = format!("Most in any {}", duration(scale.window));
    let heading = ["Traffic", "Rule", "Passed", &peak, "Longest wait"].map(String::from);
    let mut rows = vec![heading];
    for Trial { traffic, outcomes } in trials {
        for (index, (rule, outcome)) in outcomes.iter().enumerate() {
            rows.push([
                if index == 0 { traffic.name } else { "" }.into(),
                format!("`{rule}`"),
                format!("{} of {}", units(&outcome.passed), units(&traffic.calls)),
                outcome.peak.to_string(),
                duration(outcome.longest_wait),
            ]);
        }
    }

    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
    let widths: [usize; 5] = std::array::from_fn(width);
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &[String; 5]| {
        let cells = (row.iter().zip(widths)).map(|(cell, width)| format!("| {cell:width$} "));
        cells.collect::<String>() + "|\n"
    };
    rows.iter().map(line).collect()
}
