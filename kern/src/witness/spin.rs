//! Busy-waiting where a thread must not sleep.
//!
//! What counts is the time that it asks to be delayed for, and on a model the virtual time of its
//! own accesses. The load of the machine never does.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Hold, with_holder};
use crate::{Backtrace, DIAG, Violation};

/// Linux's ixgbe spins for up to 15 ms in any context, to confirm that its chip is gone.
const WARNING: Duration = Duration::from_millis(20);

/// Linux's e1000e spins for up to this long in any context, to keep clear of firmware.
const LIMIT: Duration = Duration::from_millis(100);

/// A spin may count a little more than its delays, for the accesses between them.
const SLACK: Duration = Duration::from_millis(5);

static REPORTED: Mutex<BTreeSet<(Backtrace, bool)>> = Mutex::new(BTreeSet::new());

/// What a thread has spun since it last could sleep.
#[derive(Default)]
pub(super) struct Spin {
    nanos: AtomicU64,
    /// Where it last passed a bound, and what it held there.
    overdrawn: Mutex<Option<(Backtrace, Hold)>>,
}

/// How many of the two bounds a time exceeds.
fn bounds_passed(time: Duration) -> u8 {
    u8::from(time > WARNING) + u8::from(time > LIMIT + SLACK)
}

/// Charges this thread for a busy wait.
#[inline(always)]
pub(crate) fn spin(time: Duration) {
    if !DIAG {
        return;
    }
    with_holder(|holder| {
        if !holder.is_restless.load(Ordering::Relaxed) {
            return;
        }
        let before = Duration::from_nanos(holder.spin.nanos.load(Ordering::Relaxed));
        let after = before.saturating_add(time);
        let nanos = after.as_nanos().try_into().unwrap_or(u64::MAX);
        holder.spin.nanos.store(nanos, Ordering::Relaxed);
        if bounds_passed(after) > bounds_passed(before) {
            let hold = holder.find(|hold| !hold.what.may_sleep);
            *holder.spin.overdrawn.lock() = hold.map(|hold| (Backtrace::capture(), hold));
        }
    });
}

impl Spin {
    /// Judges it, and starts anew. A spin that never ends is left to the deadline.
    pub(super) fn end(&self) {
        let time = Duration::from_nanos(self.nanos.swap(0, Ordering::Relaxed));
        if bounds_passed(time) == 0 {
            return;
        }
        let is_error = bounds_passed(time) == 2;
        let Some((place, hold)) = self.overdrawn.lock().take() else {
            return;
        };
        if REPORTED.lock().insert((place, is_error)) {
            let (millis, setting) = (time.as_millis(), hold.setting());
            let message =
                format!("a thread spins for {millis} ms {setting}, where it must not sleep");
            let violation =
                hold.cite(Violation::new("lock/long-spin", message).at("spins here", place));
            match is_error {
                true => violation.report(),
                false => violation.as_warning().report(),
            }
        }
    }
}
