//! Long runs, each bounded in count and time. `make soak` runs them one at a time.

#[path = "../support/stress/mod.rs"]
mod stress;
#[path = "../support/mod.rs"]
mod support;

mod churn;
mod cluster;
mod input;
mod slowest;
mod upgrades;
mod valgrind;
