//! The tables of docs/migrating.md, as test cases.

/// The cells of each row of the table whose first heading is `heading`.
pub fn table(heading: &str) -> Vec<Vec<&'static str>> {
    let start = format!("| {heading} |");
    let rows: Vec<_> = (include_str!("../../docs/migrating.md").lines())
        .skip_while(|line| !line.starts_with(&start))
        .skip(2)
        .map_while(|line| line.strip_prefix('|'))
        .map(|line| line.split('|').map(str::trim).collect())
        .collect();
    assert!(!rows.is_empty(), "no table starts with {start}");
    rows
}

/// The parts of `text` that stand between backticks.
pub fn code(text: &str) -> Vec<&str> {
    text.split('`').skip(1).step_by(2).collect()
}
