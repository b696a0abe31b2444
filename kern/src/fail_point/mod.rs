//! Fail points: calls that fail, or are held up, on purpose.
//!
//! Each has a name, and a setting in the grammar of FreeBSD's fail(9). Apart from that, [`aim`]
//! fails one call, chosen by its number or by its callers. While nothing is set or aimed, passing
//! a point costs one load.
//!
//! A point may switch threads, so none is passed under a `parking_lot` mutex, except in [`spare`].

mod settings;
mod sweep;

use std::sync::atomic::{AtomicU8, Ordering};

pub use fail_grammar::PREFIX;
pub use settings::{Declared, all, set, unknown};
pub use sweep::{Aim, Aimed, Call, aim, disarm, fail_nth, on_failure, went_on};

use crate::{Errno, thread};

/// A bit for each [`Reason`] to look closer.
static ACTIVE: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy)]
enum Reason {
    Set = 1,
    Aimed = 2,
}

impl Reason {
    fn holds(self) -> bool {
        ACTIVE.load(Ordering::Relaxed) & self as u8 != 0
    }

    fn set(self, holds: bool) {
        match holds {
            true => ACTIVE.fetch_or(self as u8, Ordering::Relaxed),
            false => ACTIVE.fetch_and(!(self as u8), Ordering::Relaxed),
        };
    }
}

/// Whether any point is set or aimed at. If not, work on a batch may leave the points out.
#[inline]
pub fn is_active() -> bool {
    ACTIVE.load(Ordering::Relaxed) != 0
}

/// One of the stack's own points.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    name: &'static str,
    /// What it usually fails with, or OK if it can only be held up.
    errno: Errno,
}

macro_rules! points {
    ($($constant:ident = $name:literal, $errno:ident, $meaning:literal;)*) => {
        $(#[doc = $meaning] pub const $constant: Point = Point { name: $name, errno: Errno::$errno };)*
        const BUILT_IN: &[Point] = &[$($constant),*];
    };
}

points! {
    MALLOC = "malloc", ENOMEM, "An allocation whose caller can handle a failure.";
    MBUF = "mbuf", ENOBUFS, "Getting an mbuf.";
    MBUF_CLUSTER = "mbuf_cluster", ENOBUFS, "Getting a packet buffer.";
    THREAD = "thread", ENOMEM, "Starting a thread.";
    LOCK = "lock", ENOMEM, "Making a driver's lock.";
    TASK = "task", ENOMEM, "Making a driver's task.";
    CALLOUT = "callout", ENOMEM, "Making a driver's callout.";
    SYSCTL = "sysctl", ENOMEM, "Publishing a sysctl, or declaring a fail point.";
    BAR = "bar", ENXIO, "Mapping a BAR.";
    INTERRUPTS = "interrupts", ENXIO, "Setting up a device's interrupts.";
    DMA_TAG = "dma_tag", ENOMEM, "Making a DMA tag.";
    DMA_MAP = "dma_map", ENOMEM, "Making a DMA map.";
    DMA_LOAD = "dma_load", ENOMEM, "Loading a DMA map.";
    DMA_RING = "dma_ring", ENOMEM, "Allocating a ring.";
    LOCK_ACQUIRE = "lock_acquire", OK, "Just before any lock is taken.";
    TASK_RUN = "task_run", OK, "A task's run has begun.";
    CALLOUT_RUN = "callout_run", OK, "A callout's run has begun.";
    IFLIB_INTERRUPT = "iflib_interrupt", OK, "A handler has found its interface running.";
}

impl Point {
    /// Passes the point.
    #[inline(always)]
    pub fn check(self) -> Result<(), Errno> {
        match is_active() {
            true => check(self.name, self.errno),
            false => Ok(()),
        }
    }

    /// Passes a point that can only be held up.
    #[inline(always)]
    pub fn pass(self) {
        // It takes no setting that returns.
        let _ = self.check();
    }

    /// Passes the point, and then does what it stands for, which passes no other.
    #[inline(always)]
    pub fn guard<R>(self, work: impl FnOnce() -> Result<R, Errno>) -> Result<R, Errno> {
        self.check().and_then(|()| spare(work))
    }
}

#[cold]
fn check(name: &str, usual: Errno) -> Result<(), Errno> {
    if is_spared() {
        return Ok(());
    }
    match settings::obey(name) {
        Some(errno @ 1..) => Err(Errno(errno)),
        Some(_) => Err(usual),
        None if usual != Errno::OK && sweep::fails(name, usual) => Err(usual),
        None => Ok(()),
    }
}

fn is_spared() -> bool {
    thread::with_current(|thread| thread.is_spared.load(Ordering::Relaxed))
}

/// Does something during which this thread ignores all points.
#[inline(always)]
pub fn spare<R>(work: impl FnOnce() -> R) -> R {
    let before = is_active().then(|| set_spared(true));
    let result = work();
    before.map(set_spared);
    result
}

/// Has this thread ignore all points, or heed them. Returns whether it ignored them before.
pub fn set_spared(is_spared: bool) -> bool {
    thread::with_current(|thread| thread.is_spared.swap(is_spared, Ordering::Relaxed))
}
