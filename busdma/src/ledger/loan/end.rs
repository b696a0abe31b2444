//! The end of a loan: its unload, or the free of its memory.

use kern::{Backtrace, Violation};
use parking_lot::Mutex;

use super::{Loan, MISSING_SYNC, State};
use crate::SyncOp;
use crate::ledger::{GUARD, memory};

/// Replaces the start of a buffer that the device wrote, and that was unloaded with no POSTREAD.
/// That is right for a frame that is dropped, and shows if the frame is passed up.
const NOT_SYNCED: &[u8; 12] = b"no POSTREAD!";
static LAST_NOT_SYNCED: Mutex<Option<[Backtrace; 2]>> = Mutex::new(None);

/// In diag, reports a frame that comes from a buffer which was never taken back from the device.
pub fn check_received(frame: &[u8]) {
    if kern::DIAG
        && frame.starts_with(NOT_SYNCED)
        && let Some([unloaded, loaded]) = LAST_NOT_SYNCED.lock().take()
    {
        let message = "a frame is passed up from a buffer that was unloaded with no POSTREAD";
        Violation::new(MISSING_SYNC, message)
            .at("unloaded here", unloaded)
            .at("loaded here", loaded)
            .report();
    }
}

impl Loan {
    /// Says so if the device is yet to fill the buffer.
    fn check_released(&self, state: &mut State, given_up: &str) -> Option<Violation> {
        let (posting, lent, start) = state.posted.take()?;
        // A driver that clears a done bit can leave a descriptor just as it was posted.
        // SAFETY: `posted` is cleared by the unload.
        unsafe { lent.is_blank(start, GUARD) }.then_some(())?;
        self.domain.upgrade()?.judge_release(&posting, given_up)
    }

    /// Some of the memory is about to be freed. FreeBSD's drivers do that before an unload, which
    /// is harmless once the device is done.
    pub(in crate::ledger) fn free(&self) {
        memory::remove(self);
        let state = &mut *self.state.lock();
        if state
            .freed
            .replace(Box::new(Backtrace::capture()))
            .is_some()
            || state.unloaded.is_some()
        {
            return;
        }
        let unanswered = || {
            let message =
                "a buffer is freed between a PRE sync and its POST, while its map is loaded";
            let violation = Violation::new("dma/freed-while-loaded", message).here("freed here");
            (!state.pending.is_empty()).then(|| {
                violation
                    .at("handed to the device here", state.handed)
                    .as_warning()
            })
        };
        let warning = unanswered();
        if let Some(violation) = self.check_released(state, "freed").or(warning) {
            self.cite(violation).report();
        }
    }

    pub(crate) fn unload(&self) {
        memory::remove(self);
        let (state, here) = (&mut *self.state.lock(), Backtrace::capture());
        if let Some(violation) = self.check_released(state, "unloaded") {
            self.cite(violation).report();
        }
        state.unloaded = Some(here);
        let is_left_unread = state.pending.contains(SyncOp::PREREAD)
            && !state.announced.contains(SyncOp::PREWRITE)
            && state.freed.is_none();
        if is_left_unread && state.touched.is_some() {
            let message = "the CPU looked at a buffer after PREREAD, and no POSTREAD ever came";
            self.cite(state.cite_touch(Violation::new(MISSING_SYNC, message)))
                .report();
        }
        for lent in &self.buffers {
            let len = lent.buffer.len();
            // SAFETY: the bounce buffers are given back after this, and a buffer that is not freed
            // is lent until then.
            unsafe {
                if !lent.is_blank(len, GUARD) {
                    let message = format!(
                        "the device wrote past the end of the {len}-byte buffer at IOVA {:#x}",
                        lent.iova
                    );
                    self.cite(Violation::new("dma/buffer-overrun", message))
                        .report();
                }
                if is_left_unread && len >= NOT_SYNCED.len() && !lent.is_blank(0, NOT_SYNCED.len())
                {
                    lent.buffer.cast().write(*NOT_SYNCED);
                    *LAST_NOT_SYNCED.lock() = Some([here, self.loaded]);
                }
            }
        }
    }
}
