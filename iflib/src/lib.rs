//! Rings, queues, interrupts and the watchdog behind an interface, after FreeBSD's iflib.
//!
//! The framework keeps its own copy of each ring's state, and checks every answer of the driver
//! against it, in both builds. Rings and LRO state live from attach to detach, and receive buffers
//! from up to down.
//!
//! In standard, frames of one buffer and no offload take a short path: `rx::plain` and `tx::plain`.
//! It makes the same checks, and leaves whatever fails them to the general path.
//!
//! Walks over whole structures run only as [`kern::check`]'s switches ask.
//!
//! Locks nest in this order: control, interrupt gate, then one TX or RX queue.

mod attach;
mod context;
mod control;
mod descriptors;
mod driver;
mod interrupts;
mod plan;
mod rings;
mod rx;
mod tx;
mod watcher;

pub use attach::{Attachment, Interface, Layout};
pub use driver::Methods;
use kern::malloc::MallocType;
pub use watcher::Watcher;

/// The framework's bookkeeping.
const M_IFLIB: MallocType = MallocType::new("iflib");

/// Descriptor rings.
const M_RING: MallocType = MallocType::new("ring");

/// The most frames in one call to the driver.
const BATCH: usize = 32;

/// The slot `steps` after `slot` in a ring of `slots`. `steps` is at most one lap.
#[inline]
fn advance(slot: usize, steps: usize, slots: usize) -> usize {
    let ahead = slot + steps;
    if ahead >= slots { ahead - slots } else { ahead }
}

/// Puts a value where there is none, without the look that an assignment takes at the old one.
#[inline(always)]
fn fill<T>(place: &mut Option<T>, value: T) {
    debug_assert!(place.is_none());
    std::mem::forget(place.replace(value));
}
