//! Time and waiting. On a model it is virtual, and a long wait costs nothing.
//!
//! ```no_run
//! use core::time::Duration;
//! use kpi::time;
//!
//! let start = time::uptime();
//! time::delay(Duration::from_micros(5));
//! time::sleep(Duration::from_millis(20));
//! kpi::info!("the PHY took {:?}", time::uptime() - start);
//! ```

use core::time::Duration;

use crate::module::{keep_frame, services};

/// The time since the stack started.
pub fn uptime() -> Duration {
    Duration::from_nanos((services().kern.uptime)())
}

/// Waits without sleeping, so any lock may be held. For short times.
#[inline(always)]
pub fn delay(time: Duration) {
    (services().kern.delay)(nanos(time));
    keep_frame(());
}

/// Sleeps. Not for the data path or an interrupt filter, nor under a lock that is not sleepable.
#[inline(always)]
pub fn sleep(time: Duration) {
    (services().kern.sleep)(nanos(time));
    keep_frame(());
}

/// Tries `probe` until it gives a value, with a [`delay`] of `interval` between tries.
///
/// Gives up after `limit`. The last try comes after that time, so a thread that was kept off the
/// CPU does not mistake its own absence for a stuck chip.
///
/// ```no_run
/// # fn example(registers: &kpi::Bar) -> kpi::Result<()> {
/// use core::time::Duration;
/// # const NVM_DATA: u32 = 0x14; const READY: u32 = 1 << 31;
///
/// let when_ready = || Some(registers.read(NVM_DATA)).filter(|word| word & READY != 0);
/// let word = kpi::time::poll(Duration::from_millis(5), Duration::from_micros(5), when_ready)
///     .ok_or_else(|| kpi::error!(ETIMEDOUT, "the NVM does not answer"))?;
/// # Ok(()) }
/// ```
pub fn poll<T>(
    limit: Duration,
    interval: Duration,
    mut probe: impl FnMut() -> Option<T>,
) -> Option<T> {
    let deadline = uptime().saturating_add(limit);
    loop {
        let expired = uptime() >= deadline;
        let found = probe();
        if found.is_some() || expired {
            return found;
        }
        delay(interval);
    }
}

pub(crate) fn nanos(time: Duration) -> u64 {
    time.as_nanos().try_into().unwrap_or(u64::MAX)
}
