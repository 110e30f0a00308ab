//! The commands, and the module that holds them.

mod error;
mod http;
mod manage;
mod params;
mod several;
mod single;
mod stats;
mod table;
mod throttle;
mod transact;

use std::ffi::c_int;

use crate::host::{Arg, Command, Module, clock};
use crate::syntax::quoted;

pub static MODULE: Module = Module {
    name: c"rl",
    version: version_part(env!("CARGO_PKG_VERSION_MAJOR")) * 10_000
        + version_part(env!("CARGO_PKG_VERSION_MINOR")) * 100
        + version_part(env!("CARGO_PKG_VERSION_PATCH")),
    category: c"ratelimit",
    start,
    info: stats::report,
};

const fn version_part(digits: &str) -> c_int {
    match c_int::from_str_radix(digits, 10) {
        Ok(part) => part,
        Err(_) => 0,
    }
}

/// Reads the load arguments. Each is a name and `yes` or `no`, and switches one command on.
fn start(args: &[Arg]) -> Result<Vec<&'static Command>, String> {
    let mut switches = [
        ("test-clock", &table::CLOCK, false),
        ("cl-throttle", &table::THROTTLE, false),
    ];
    let mut words = args.iter().map(|arg| arg.bytes());
    while let Some(word) = words.next() {
        let known = switches
            .iter_mut()
            .find(|(name, ..)| word.eq_ignore_ascii_case(name.as_bytes()));
        let (name, _, on) = known.ok_or_else(|| {
            format!(
                "unknown load argument {}: there are test-clock and cl-throttle",
                quoted(word)
            )
        })?;
        *on = match words.next().unwrap_or_default() {
            value if value.eq_ignore_ascii_case(b"yes") => true,
            value if value.eq_ignore_ascii_case(b"no") => false,
            value => return Err(format!("{name} must be yes or no; got {}", quoted(value))),
        };
    }
    // The system may have kept the library, and so its statics, since an earlier load.
    clock::freeze(None);
    let optional = switches
        .into_iter()
        .filter_map(|(_, command, on)| on.then_some(command));
    Ok(table::COMMANDS.iter().chain(optional).collect())
}
