//! Blocks that were freed: their records, and in diag their poisoned memory, are kept for a while.

use std::collections::VecDeque;

use super::block::{Block, Source};
use crate::shadow::{self, Mark};
use crate::{Backtrace, DIAG, Violation};

/// How many records are kept of a module's blocks and of pages, and how many of the rest. They are
/// apart because the framework frees a map for each descriptor.
const REMEMBERED: [usize; 2] = [256, 4096];

const QUARANTINE_BLOCKS: usize = 4096;
const QUARANTINE_BYTES: usize = 4 << 20;

/// A walk looks at this many of the newest blocks in quarantine, and at this many bytes of each.
const WALKED: (usize, usize) = (64, 4096);

pub(super) struct Freed {
    pub(super) block: Block,
    pub(super) at: Backtrace,
}

/// Each list is newest first.
pub(super) struct Graveyard {
    released: [VecDeque<Freed>; 2],
    /// Invariant: poisoned, and not yet released.
    quarantine: VecDeque<Freed>,
    quarantined_bytes: usize,
}

impl Freed {
    /// # Safety
    /// It is in quarantine.
    unsafe fn find_write(&self, most: usize) -> Option<Violation> {
        // SAFETY: the caller vouches for it.
        let at = unsafe { self.block.find_write(most) }?;
        let message = format!(
            "byte {at} of {} was written after it was freed",
            self.block.describe()
        );
        let violation = Violation::new("memory/use-after-free", message);
        Some(self.block.found(Some(self.at)).cite(violation))
    }
}

impl Graveyard {
    pub(super) const fn new() -> Self {
        Self {
            released: [VecDeque::new(), VecDeque::new()],
            quarantine: VecDeque::new(),
            quarantined_bytes: 0,
        }
    }

    /// Takes over a block that is being freed here. Pages are their owner's to give back.
    ///
    /// # Safety
    /// It is not used again.
    pub(super) unsafe fn bury(&mut self, block: Block) {
        let freed = Freed {
            block,
            at: Backtrace::capture(),
        };
        if !DIAG || freed.block.source != Source::Heap {
            // SAFETY: the caller has given it up.
            return unsafe { self.release(freed) };
        }
        // SAFETY: as above.
        unsafe { freed.block.poison() };
        shadow::forbid(freed.block.span(), Mark::Freed);
        self.quarantined_bytes += freed.block.layout.size();
        self.quarantine.push_front(freed);
        while self.quarantine.len() >= QUARANTINE_BLOCKS
            || self.quarantined_bytes > QUARANTINE_BYTES
        {
            self.release_oldest();
        }
    }

    /// Reports each block in quarantine that was written, and gives all back.
    pub(super) fn end_quarantine(&mut self) {
        while !self.quarantine.is_empty() {
            self.release_oldest();
        }
    }

    fn release_oldest(&mut self) {
        let oldest = self.quarantine.pop_back().expect("there is one");
        self.quarantined_bytes -= oldest.block.layout.size();
        // SAFETY: it was in quarantine until now.
        unsafe {
            if let Some(written) = oldest.find_write(usize::MAX) {
                written.report();
            }
            self.release(oldest);
        }
    }

    /// # Safety
    /// It is not used again, and not yet released.
    unsafe fn release(&mut self, freed: Freed) {
        let is_pages = freed.block.source == Source::Pages;
        if !is_pages {
            // SAFETY: the caller vouches for it.
            unsafe { freed.block.release() };
        }
        let list = usize::from(!is_pages && !freed.block.kind.is_module);
        self.released[list].truncate(REMEMBERED[list] - 1);
        self.released[list].push_front(freed);
    }

    pub(super) fn find_writes(&self) -> impl Iterator<Item = Violation> {
        let newest = self.quarantine.iter().take(WALKED.0);
        // SAFETY: they are in quarantine.
        newest.filter_map(|freed| unsafe { freed.find_write(WALKED.1) })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Freed> {
        self.quarantine.iter().chain(self.released.iter().flatten())
    }
}
