//! The commands, as a client of one real server sees them.

#[path = "../support/mod.rs"]
mod support;

mod transcripts;
