//! Time since the stack started: the system's, or virtual under [`thread::run_seeded`].

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::thread::{self, scheduler};
use crate::witness;

/// Longer delays give up the CPU, which an emulated device may need to make progress.
const LONGEST_SPIN: Duration = Duration::from_micros(200);

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The present.
pub fn uptime() -> Duration {
    scheduler::with(|scheduler| scheduler.now()).unwrap_or_else(|| START.elapsed())
}

/// The time that lies `wait` ahead.
pub fn after(wait: Duration) -> Duration {
    uptime().saturating_add(wait)
}

/// Waits, in any context.
pub fn delay(time: Duration) {
    witness::spin(time);
    wait(time);
}

/// Lets time pass, whatever this thread holds.
pub(crate) fn wait(time: Duration) {
    let deadline = after(time);
    let spin = time <= LONGEST_SPIN && !thread::is_seeded();
    // A loop of zero delays must still let virtual time pass.
    thread::spend(Duration::from_nanos(10));
    while uptime() < deadline {
        if spin {
            std::hint::spin_loop();
        } else {
            thread::park(Some(deadline));
        }
    }
}

/// Waits, in a context that may sleep.
pub fn sleep(time: Duration) {
    witness::assert_may_sleep(|| "sleeps".into());
    wait(time);
}
