//! The program behind `make compare`, and the page that shows its output.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

/// The table and the picture for `rules`, or the error.
fn compare(rules: &str) -> Result<(String, String), String> {
    let folder = TempDir::new().unwrap();
    let picture = folder.path().join("picture.svg");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--locked", "--example", "compare", "--"]);
    let output = cargo.arg(&picture).arg(rules).output().unwrap();
    if !output.status.success() {
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let table = String::from_utf8(output.stdout).unwrap();
    Ok((table, fs::read_to_string(picture).unwrap()))
}

/// The figures of each row for the first kind of traffic.
fn burst_figures(rules: &str) -> Vec<String> {
    let (table, _) = compare(rules).unwrap();
    let figures = |row: &str| {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        cells[3..6].join(", ")
    };
    let rows = table.lines().skip(2).take(rules.split(',').count());
    rows.map(figures).collect()
}

#[test]
fn the_manual_shows_what_the_program_prints_and_draws() {
    let (table, picture) = compare("").unwrap();
    let page = include_str!("../../docs/algorithms.md");
    let advice = "run `make compare SVG=docs/algorithms.svg`, and paste its table into the page";
    assert!(page.contains(&format!("\n\n{table}\n")), "{advice}");
    assert!(
        picture == include_str!("../../docs/algorithms.svg"),
        "{advice}"
    );
}

#[test]
fn users_rules_meet_traffic_that_is_sized_to_the_first() {
    assert_eq!(
        burst_figures("sliding 20 10s, fixed 5 10s,fixed 5 10s ban 1m, leakybucket 3 1/m"),
        [
            "20 of 40, 20, 0s",
            "10 of 40, 10, 0s",
            "5 of 40, 5, 0s",
            "3 of 40, 1, 1m 59s 900ms",
        ]
    );
}

#[test]
fn extreme_rules_work() {
    assert_eq!(burst_figures("fixed 1 1ms"), ["2 of 2, 2, 0s"]);
    assert_eq!(
        burst_figures("sliding 900000000000000 400d"),
        ["900000000000000 of 1800000000000000, 900000000000000, 0s"]
    );
}

#[test]
fn a_rule_that_cannot_be_compared_is_explained() {
    for (rules, reason) in [
        ("sliding 5 1m, fixed many 1m", "\"fixed many 1m\": limit"),
        ("lease 5 1m id a", "no rate to compare"),
        ("fixed 0 1m", "must be above 0"),
    ] {
        let error = compare(rules).unwrap_err();
        assert!(error.contains(reason), "{rules}: {error}");
    }
}
