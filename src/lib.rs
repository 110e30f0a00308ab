//! Rate limiting as native commands for Redis and Valkey.
//!
//! - [`limiter`] is the arithmetic, over bytes, with the time as an argument.
//! - [`syntax`] reads counts, durations, rates and rules.
//! - `host` is the safe layer over the server's module API, and holds all `unsafe` code.
//! - `commands` is the table of commands: thin fronts over one decide-then-commit routine.
//!
//! `commands` uses the other three and `syntax` uses `limiter`. The public items serve the tests,
//! benchmarks and fuzzers; the interface for users is the commands.

#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]
#![cfg_attr(
    not(test),
    deny(
        clippy::expect_used,
        clippy::indexing_slicing,
        clippy::panic,
        clippy::unreachable,
        clippy::unwrap_used
    )
)]

mod commands;
#[allow(unsafe_code)]
mod host;
pub mod limiter;
pub mod syntax;

host::export_module!(commands::MODULE);
