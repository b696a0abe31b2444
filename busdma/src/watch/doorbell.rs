//! The write barrier between descriptors and their doorbell.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use kern::{Backtrace, Violation, thread};
use parking_lot::Mutex;

use super::{MISSING_BARRIER, WRITE_BARRIERS, Watch, run};

/// The calls to a queue's `flush` that are under way.
static FLUSHES: Mutex<Vec<Flush>> = Mutex::new(Vec::new());

struct Flush {
    thread: usize,
    watch: Arc<Watch>,
    first: usize,
    count: usize,
    /// If the latest register write came too soon: its offset, its calls, and a slot that it could pass.
    early: Option<(u32, Backtrace, usize)>,
}

fn this_thread() -> usize {
    thread::with_current(|thread| std::ptr::from_ref(thread).addr())
}

/// A driver is about to write a register.
pub fn register_written(offset: u32) {
    let (mut flushes, thread) = (FLUSHES.lock(), this_thread());
    if let Some(flush) = flushes.iter_mut().find(|flush| flush.thread == thread) {
        let unfenced = flush.watch.unfenced(flush.first, flush.count);
        flush.early = unfenced.map(|slot| (offset, Backtrace::capture(), slot));
    }
}

impl Watch {
    /// Runs a call that hands over `count` slots from `first` on. It may write other registers
    /// first, so only the last is taken for the doorbell.
    pub(crate) fn flush(
        self: &Arc<Self>,
        first: usize,
        count: usize,
        call: impl FnOnce(),
        name: impl FnOnce(u32) -> String,
    ) -> Option<Violation> {
        let thread = this_thread();
        FLUSHES.lock().push(Flush {
            thread,
            watch: self.clone(),
            first,
            count,
            early: None,
        });
        call();
        let flush = FLUSHES
            .lock()
            .extract_if(.., |it| it.thread == thread)
            .next()?;
        let (offset, doorbell, slot) = flush.early?;
        self.lacks_write_barrier(slot, &name(offset), doorbell)
    }

    /// Judges a descriptor that a monitor sees a doorbell hand over.
    pub(crate) fn judge_doorbell(&self, offset: usize) -> Option<Violation> {
        let slot = offset.checked_div(self.state.lock().stride)?;
        self.unfenced(slot, 1)?;
        self.lacks_write_barrier(slot, "the doorbell", Backtrace::capture())
    }

    /// The newest of some slots that was written since the last write barrier.
    fn unfenced(&self, first: usize, count: usize) -> Option<usize> {
        let (state, now) = (self.state.lock(), WRITE_BARRIERS.load(Ordering::Relaxed));
        if state.written != now {
            return None;
        }
        run(first, count, state.slots.len()).rfind(|&slot| state.slots[slot].written == now)
    }

    fn lacks_write_barrier(&self, slot: usize, register: &str, at: Backtrace) -> Option<Violation> {
        let mut state = self.state.lock();
        if std::mem::replace(&mut state.lacks_write_barrier, true) {
            return None;
        }
        let message = format!(
            "{register} is written with no write barrier since slot {slot} of {} was filled",
            self.name
        );
        let violation = Violation::new(MISSING_BARRIER, message)
            .at("the doorbell is rung here", at)
            .at(crate::faults::WROTE_DESCRIPTOR, state.slots[slot].writer)
            .note(
                "where stores can pass each other, the chip may fetch the descriptor half written",
            );
        Some(violation)
    }
}
