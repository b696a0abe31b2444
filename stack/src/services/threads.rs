//! Sleeping, waking and the tick count.

use std::sync::atomic::AtomicI32;
use std::time::Duration;

use abi::{Handle, Str};
use kern::lock::Lock;
use kern::{sleep, thread, ticks, witness};

use super::text;

pub(super) extern "C" fn id() -> usize {
    thread::id()
}

pub(super) unsafe extern "C" fn assert_may_sleep(deed: Str) {
    // SAFETY: the text is lent for the call.
    witness::assert_may_sleep(|| unsafe { text(deed) }.into());
}

pub(super) unsafe extern "C" fn sleep_on(channel: usize, lock: Handle, time: u64) -> bool {
    let limit = (time != 0).then(|| Duration::from_nanos(time));
    // SAFETY: the handle is null or a live lock.
    sleep::sleep(channel, unsafe { lock.cast::<Lock>().as_ref() }, limit)
}

pub(super) extern "C" fn wake(channel: usize, all: bool) {
    sleep::wake(channel, if all { usize::MAX } else { 1 });
}

pub(super) unsafe extern "C" fn ticks_follow(variable: *mut i32, follows: bool) {
    // SAFETY: the module keeps the variable until it has ended the following, and only reads it.
    let variable = unsafe { AtomicI32::from_ptr(variable) };
    match follows {
        true => ticks::follow(variable),
        false => ticks::forget(variable),
    }
}
