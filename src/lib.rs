//! Rate limiting as native commands for Redis and Valkey.

pub mod limiter;
pub mod syntax;
