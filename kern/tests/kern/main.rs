//! Each test needs a process of its own, as kern's state is global.

// Tests misuse memory as faulty drivers do, within bounds that they control.
#![allow(unsafe_code)]

mod deadlocks;
mod fail_points;
mod locks;
mod malloc;
mod queues;
mod scheduler;
mod sysctl;
#[cfg(feature = "diag")]
mod witness;
mod work;
mod zones;

use std::time::Duration;

const MS: Duration = Duration::from_millis(1);

/// The checks that were reported since the last call.
fn reported() -> Vec<&'static str> {
    kern::violation::take().iter().map(|it| it.check).collect()
}

/// Runs a test on the system's threads, and under some seeds.
fn on_every_scheduler(test: fn()) {
    test();
    (0..20).for_each(|seed| kern::thread::run_seeded(seed, test));
    assert_eq!(kern::census::counts(), [].into());
}
