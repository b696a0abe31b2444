//! Tasks and callouts that lie in a module's own memory.

use std::ptr;
use std::time::Duration;

use abi::kern::{QueueKind, Work, WorkState};
use abi::{Handle, Str};
use kern::work::Queue;

use super::kernel::Foreign;
use super::{into_handle, object, text};

pub(super) unsafe extern "C" fn create(name: Str, kind: QueueKind) -> Handle {
    // SAFETY: the name is lent for the call.
    Queue::new(&unsafe { text(name) }, kind).map_or(ptr::null_mut(), into_handle)
}

pub(super) unsafe extern "C" fn block(queue: Handle, is_blocked: bool) {
    // SAFETY: the handle is a live queue.
    unsafe { object::<Queue>(queue) }.block(is_blocked);
}

pub(super) unsafe extern "C" fn drain(queue: Handle, until_idle: bool) {
    // SAFETY: the handle is a live queue.
    unsafe { object::<Queue>(queue) }.drain_all(until_idle);
}

pub(super) unsafe extern "C" fn schedule(
    queue: Handle,
    work: Work,
    after: u64,
    replaces: bool,
) -> WorkState {
    // SAFETY: the handle is a live queue, and the name is lent for the call.
    let (queue, name) = unsafe { (object::<Queue>(queue), text(work.name)) };
    let (callback, after) = (Foreign(work.callback), Duration::from_nanos(after));
    queue.schedule((callback.address(), &name), after, replaces, move || {
        callback.run()
    })
}

pub(super) unsafe extern "C" fn state(queue: Handle, address: Handle, cancels: bool) -> WorkState {
    // SAFETY: the handle is a live queue.
    unsafe { object::<Queue>(queue) }.state(address.addr(), cancels)
}

pub(super) unsafe extern "C" fn drain_work(queue: Handle, work: Work, cancels: bool) {
    // SAFETY: the handle is a live queue, and the name is lent for the call.
    let (queue, name) = unsafe { (object::<Queue>(queue), text(work.name)) };
    queue.drain((work.callback.argument.addr(), &name), cancels);
}
