//! Sleeping on a channel, which is any number that sleeper and waker agree on.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::lock::Lock;
use crate::{Monitor, census, time, witness};

/// Each by its channel and its ticket. Waking one is removing it.
static SLEEPERS: Monitor<BTreeSet<(usize, u64)>> = Monitor::new(BTreeSet::new());

/// Releases a lock and sleeps, missing no [`wake`] between the two. Returns whether it was woken.
pub fn sleep(channel: usize, lock: Option<&Lock>, limit: Option<Duration>) -> bool {
    let me = (channel, census::next_serial());
    SLEEPERS.peek(|sleepers| sleepers.insert(me));
    lock.inspect(|lock| lock.release());
    witness::assert_may_sleep(|| "sleeps".into());
    SLEEPERS.wait_until(limit.map(time::after), |sleepers| {
        (!sleepers.contains(&me)).then_some(())
    });
    !SLEEPERS.peek(|sleepers| sleepers.remove(&me))
}

/// Wakes up to so many of a channel's sleepers, the earliest first.
pub fn wake(channel: usize, most: usize) {
    SLEEPERS.update(|sleepers| {
        let of_channel = sleepers.extract_if((channel, 0)..=(channel, u64::MAX), |_| true);
        of_channel.take(most).for_each(drop);
    });
}
