//! The module in production: clusters, failovers, crashes, upgrades, full memory and bad input.

#[path = "../support/stress/mod.rs"]
mod stress;
#[path = "../support/mod.rs"]
mod support;

mod access;
mod blocking;
mod cluster;
mod expiry;
mod input;
mod memory;
mod persistence;
mod replication;
mod unloading;
