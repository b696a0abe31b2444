//! In diag, what a driver does to a ring through kpi: who wrote each slot, and with which barriers.
//!
//! A barrier belongs to no ring, and one thread's can order another's accesses through a lock. So
//! barriers are counted for the whole stack, and two accesses are ordered if the count differs.
//! That can excuse a wrong driver now and then, but never blames a right one.

mod doorbell;
mod receive;

use std::sync::atomic::{AtomicU64, Ordering};

pub use doorbell::register_written;
use kern::Backtrace;
use parking_lot::Mutex;
pub(crate) use receive::Misposted;
pub use receive::register_read;

const MISSING_BARRIER: &str = "dma/missing-barrier";

/// Both start at 1, so that 0 means never.
static READ_BARRIERS: AtomicU64 = AtomicU64::new(1);
static WRITE_BARRIERS: AtomicU64 = AtomicU64::new(1);

/// A driver has made a read barrier.
pub fn read_barrier() {
    READ_BARRIERS.fetch_add(1, Ordering::Relaxed);
}

/// A driver has made a write barrier.
pub fn write_barrier() {
    WRITE_BARRIERS.fetch_add(1, Ordering::Relaxed);
}

pub(crate) struct Watch {
    name: String,
    size: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The bytes in a slot. Until that is known, there are no slots.
    stride: usize,
    slots: Vec<Slot>,
    /// What the CPU last put in the ring. Whatever differs, the device wrote.
    shadow: Vec<u8>,
    /// The count of write barriers at the latest write.
    written: u64,
    receiver: receive::Receiver,
    /// A driver that lacks a barrier does so for every frame.
    lacks_write_barrier: bool,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    writer: Backtrace,
    /// The count of write barriers when it was written.
    written: u64,
    arrival: receive::Arrival,
}

impl State {
    fn divide(&mut self, size: usize, stride: usize) {
        if self.slots.is_empty() && stride > 0 {
            self.stride = stride;
            self.slots = vec![Slot::default(); size.div_ceil(stride)];
            self.shadow = vec![0; self.slots.len() * stride];
        }
    }
}

/// The `count` slots from `first` on, in a ring of `slots`.
fn run(first: usize, count: usize, slots: usize) -> impl DoubleEndedIterator<Item = usize> {
    (first..first + count.min(slots)).map(move |slot| slot % slots)
}

impl Watch {
    pub(crate) fn new(name: &str, size: usize) -> Self {
        Self {
            name: name.to_owned(),
            size,
            state: Mutex::default(),
        }
    }

    pub(crate) fn divide(&self, slots: usize) {
        self.state.lock().divide(self.size, self.size / slots);
    }

    /// The ring has been filled with zeros.
    pub(crate) fn clear(&self) {
        let mut state = self.state.lock();
        state.shadow.fill(0);
        for slot in &mut state.slots {
            (slot.written, slot.arrival) = Default::default();
        }
    }

    /// In a ring of the driver's own, the first write gives the size of a slot.
    pub(crate) fn wrote(&self, offset: usize, bytes: &[u8]) {
        if bytes.is_empty() || offset.saturating_add(bytes.len()) > self.size {
            return;
        }
        let state = &mut *self.state.lock();
        state.divide(self.size, bytes.len());
        state.shadow[offset..][..bytes.len()].copy_from_slice(bytes);
        state.written = WRITE_BARRIERS.load(Ordering::Relaxed);
        let slot = &mut state.slots[offset / state.stride];
        (slot.writer, slot.written) = (Backtrace::capture(), state.written);
    }

    pub(crate) fn writer_of(&self, offset: usize) -> Option<Backtrace> {
        let state = self.state.lock();
        let slot = state.slots.get(offset.checked_div(state.stride)?)?;
        (slot.written != 0).then_some(slot.writer)
    }

    /// Whether the driver has ever written it through kpi.
    pub(crate) fn sees_writes(&self) -> bool {
        self.state.lock().written != 0
    }
}
