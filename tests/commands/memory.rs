//! The size of keys.

use crate::support::{Server, steady_log_memory};

#[test]
fn a_full_sliding_key_stays_small() {
    let (_server, mut client) = Server::frozen();
    for (limit, most) in [(100, 700.0), (1000, 6700.0)] {
        let mean = steady_log_memory(&mut client, limit);
        assert!(mean <= most, "{mean} bytes at a limit of {limit}");
    }
}
