//! The record of an allocation, and its raw memory. In diag, that lies between two marked zones,
//! and is filled with junk when it is allocated and freed.

use std::alloc::Layout;
use std::ops::Range;
use std::ptr::NonNull;

use super::{Found, MallocType, guard};
use crate::shadow::{self, Mark};
use crate::{Backtrace, DIAG, Violation, census};

const REDZONE: usize = 16;
const ZONE: usize = if DIAG { REDZONE } else { 0 };
const MARK: u8 = 0x42;
pub(super) const JUNK: u8 = 0xde;

/// Where charged memory comes from, and so must go back to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Heap,
    Guarded,
    Pages,
}

pub(super) struct Block {
    pub(super) kind: MallocType,
    pub(super) memory: NonNull<u8>,
    pub(super) layout: Layout,
    pub(super) source: Source,
    pub(super) serial: u64,
    pub(super) origin: Backtrace,
}

// SAFETY: a record reaches only redzones and freed bytes, which belong to no thread.
unsafe impl Send for Block {}

/// The layout of a block from the heap with its zones, and the offset of the user's part.
fn padded(layout: Layout) -> Option<(Layout, usize)> {
    let front = ZONE.next_multiple_of(layout.align());
    let size = layout.size().checked_add(front + ZONE)?.max(1);
    Some((Layout::from_size_align(size, layout.align()).ok()?, front))
}

impl Block {
    pub(super) fn new(
        kind: MallocType,
        memory: NonNull<u8>,
        layout: Layout,
        source: Source,
    ) -> Self {
        Self {
            kind,
            memory,
            layout,
            source,
            serial: census::next_serial(),
            origin: Backtrace::capture(),
        }
    }

    pub(super) fn allocate(kind: MallocType, layout: Layout) -> Option<Self> {
        let guarded = (DIAG && kind.is_module).then(|| guard::allocate(layout));
        let block = if let Some(memory) = guarded.flatten() {
            Self::new(kind, memory, layout, Source::Guarded)
        } else {
            let (whole, front) = padded(layout)?;
            // SAFETY: the size is not zero, and the offset is within it.
            let memory = unsafe { NonNull::new(std::alloc::alloc(whole))?.add(front) };
            Self::new(kind, memory, layout, Source::Heap)
        };
        if DIAG {
            // SAFETY: the block and its zones are new, and nobody else's.
            unsafe {
                block
                    .zones()
                    .iter_mut()
                    .for_each(|zone| zone.as_mut().fill(MARK));
                block.poison();
            }
            let (reach, span) = (block.reach(), block.span());
            shadow::forbid(reach.start..span.start, Mark::Redzone);
            shadow::forbid(span.end..reach.end, Mark::Redzone);
        }
        Some(block)
    }

    pub(super) fn span(&self) -> Range<usize> {
        self.memory.addr().get()..self.memory.addr().get() + self.layout.size()
    }

    /// Its addresses, with those around it that are nobody else's.
    fn reach(&self) -> Range<usize> {
        let span = self.span();
        match self.source {
            Source::Heap => span.start - ZONE..span.end + ZONE,
            Source::Guarded => guard::pages_of(self.memory, span.len()),
            Source::Pages => span,
        }
    }

    pub(super) fn describe(&self) -> String {
        format!(
            "a {}-byte block of type {}",
            self.layout.size(),
            self.kind.name
        )
    }

    pub(super) fn found(&self, freed: Option<Backtrace>) -> Found {
        Found {
            what: self.describe(),
            memory: self.span(),
            allocated: self.origin.into(),
            freed: freed.map(Into::into),
        }
    }

    /// The marked bytes before and after it. A guard page may take their place.
    fn zones(&self) -> [NonNull<[u8]>; 2] {
        let (span, size) = (self.span(), self.layout.size());
        let (before, after) = match self.source {
            Source::Heap => (ZONE, ZONE),
            Source::Pages => (0, 0),
            Source::Guarded => {
                let pages = guard::pages_of(self.memory, size);
                [span.start - pages.start, pages.end - span.end]
                    .map(|room| room.min(REDZONE))
                    .into()
            }
        };
        let zone = |start: *mut u8, len| {
            NonNull::slice_from_raw_parts(NonNull::new(start).expect("it is next to a block"), len)
        };
        let start = self.memory.as_ptr();
        [
            zone(start.wrapping_sub(before), before),
            zone(start.wrapping_add(size), after),
        ]
    }

    /// Says how its zones were damaged, if they were, and restores them.
    ///
    /// # Safety
    /// The memory is not yet released.
    pub(super) unsafe fn find_overflow(&self) -> Option<Violation> {
        // SAFETY: both zones are initialised parts of the block, to which no reference is lent.
        let [before, after] = self.zones().map(|mut zone| unsafe { zone.as_mut() });
        let is_whole = |zone: &[u8]| match zone.first_chunk::<REDZONE>() {
            Some(whole) => *whole == [MARK; REDZONE],
            None => zone.iter().all(|&byte| byte == MARK),
        };
        if is_whole(before) && is_whole(after) {
            return None;
        }
        let damage = if let Some(last) = after.iter().rposition(|&byte| byte != MARK) {
            let reach = last + 1;
            format!("overrun: its redzone is damaged up to byte {reach} past the end")
        } else {
            let reach = before.len() - before.iter().position(|&byte| byte != MARK)?;
            format!("underrun: its redzone is damaged up to byte {reach} before the start")
        };
        before.fill(MARK);
        after.fill(MARK);
        let message = format!("{} was {damage}", self.describe());
        Some(Violation::new("memory/overflow", message).at("allocated here", self.origin))
    }

    /// # Safety
    /// The memory is not yet released, and has no user.
    pub(super) unsafe fn poison(&self) {
        // SAFETY: the caller vouches for it.
        unsafe { self.memory.write_bytes(JUNK, self.layout.size()) };
    }

    /// The first of up to `most` bytes that has changed since [`Block::poison`], which is then repeated.
    ///
    /// # Safety
    /// As for that.
    pub(super) unsafe fn find_write(&self, most: usize) -> Option<usize> {
        let len = self.layout.size().min(most);
        // SAFETY: the caller vouches for it.
        let bytes = unsafe { NonNull::slice_from_raw_parts(self.memory, len).as_ref() };
        // Without an early exit, this is done in vectors.
        if bytes
            .iter()
            .fold(0, |changed, byte| changed | (byte ^ JUNK))
            == 0
        {
            return None;
        }
        let first = bytes.iter().position(|&byte| byte != JUNK);
        // SAFETY: as above.
        unsafe { self.poison() };
        first
    }

    /// Gives the memory back to where it came from.
    ///
    /// # Safety
    /// It is from [`Block::allocate`], and is not used again.
    pub(super) unsafe fn release(&self) {
        shadow::allow(self.reach());
        // SAFETY: it is freed as it was allocated.
        unsafe {
            if self.source == Source::Guarded {
                return guard::free(self.memory, self.layout.size());
            }
            let (whole, front) = padded(self.layout).expect("the block was allocated");
            std::alloc::dealloc(self.memory.sub(front).as_ptr(), whole);
        }
    }
}
