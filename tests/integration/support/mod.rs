//! What the suites share: a sandbox for the real binary, a test provider, and pinned tools.

mod outcome;
mod sandbox;
pub mod servers;
pub mod tools;
mod yard;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use outcome::{Outcome, Running};
pub use sandbox::{PASSPHRASE, PLUMB, Sandbox};

/// Long enough for a busy machine. Only a test that hangs ever waits it out.
const PATIENCE: Duration = Duration::from_secs(900);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        sleep(Duration::from_millis(10));
    }
}
