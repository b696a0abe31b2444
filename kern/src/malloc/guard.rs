//! In diag, blocks that end at a page which cannot be touched, and that become such pages when they
//! are freed. So a stray read is caught too, and at the instruction.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::pages::PAGE_SIZE;

/// Used round-robin, so that a freed block's address stays out of use for long.
const AREA_PAGES: usize = 16 * 1024;
const LARGEST: usize = 1 << 20;

/// How many blocks are guarded after each load of a module. Each costs two system calls.
const PER_LOAD: usize = 2048;

/// The area's address. A signal handler reads it.
static AREA: OnceLock<Option<usize>> = OnceLock::new();

static SPACE: Mutex<Space> = Mutex::new(Space {
    used: BTreeMap::new(),
    cursor: 1,
    allowance: 0,
});

struct Space {
    /// The page after each block's guard page, by its first page.
    used: BTreeMap<usize, usize>,
    cursor: usize,
    allowance: usize,
}

impl Space {
    fn take(&mut self, pages: usize) -> Option<usize> {
        self.allowance = self.allowance.checked_sub(1)?;
        let first = [self.cursor, 1]
            .into_iter()
            .find_map(|from| self.first_fit(from, pages + 1))?;
        self.cursor = first + pages + 1;
        self.used.insert(first, self.cursor);
        Some(first)
    }

    fn first_fit(&self, mut first: usize, pages: usize) -> Option<usize> {
        while let Some((_, &end)) = self.used.range(..first + pages).next_back()
            && end > first
        {
            first = end;
        }
        (first + pages <= AREA_PAGES).then_some(first)
    }
}

/// Maps pages that cannot be touched and cost no memory, at `address` unless that is 0.
///
/// # Safety
/// Whatever is at the address is not used again.
unsafe fn map_nothing(address: usize, len: usize) -> Option<usize> {
    let place = if address == 0 { 0 } else { libc::MAP_FIXED };
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE | place;
    let wanted = ptr::with_exposed_provenance_mut(address);
    // SAFETY: the caller vouches for what this replaces.
    let mapped = unsafe { libc::mmap(wanted, len, libc::PROT_NONE, flags, -1, 0) };
    (mapped != libc::MAP_FAILED).then(|| mapped.expose_provenance())
}

pub(super) fn renew_allowance() {
    SPACE.lock().allowance = PER_LOAD;
}

pub(super) fn contains(address: usize) -> bool {
    let start = AREA.get().copied().flatten();
    start.is_some_and(|start| address.wrapping_sub(start) < AREA_PAGES * PAGE_SIZE)
}

/// The pages of a block.
pub(super) fn pages_of(memory: NonNull<u8>, size: usize) -> Range<usize> {
    let start = memory.addr().get();
    start / PAGE_SIZE * PAGE_SIZE..(start + size).next_multiple_of(PAGE_SIZE)
}

/// A block as near to its guard page as its alignment allows, if there can be one.
pub(super) fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    let size = layout.pad_to_align().size();
    if !(1..=LARGEST).contains(&size) || layout.align() > PAGE_SIZE {
        return None;
    }
    // SAFETY: this replaces nothing.
    let area = (*AREA.get_or_init(|| unsafe { map_nothing(0, AREA_PAGES * PAGE_SIZE) }))?;
    let len = size.next_multiple_of(PAGE_SIZE);
    let first = SPACE.lock().take(len / PAGE_SIZE)?;
    let start = ptr::with_exposed_provenance_mut::<u8>(area + first * PAGE_SIZE);
    // SAFETY: the pages are in the area, and no other block's.
    if unsafe { libc::mprotect(start.cast(), len, libc::PROT_READ | libc::PROT_WRITE) } != 0 {
        SPACE.lock().used.remove(&first);
        return None;
    }
    NonNull::new(start.wrapping_add(len - size))
}

/// # Safety
/// [`allocate`] returned `memory` for `size` bytes, and it is not used again.
pub(super) unsafe fn free(memory: NonNull<u8>, size: usize) {
    let (pages, area) = (pages_of(memory, size), AREA.get().copied().flatten());
    // SAFETY: the pages are this block's alone. If they stay as they are, they are only unguarded.
    unsafe { map_nothing(pages.start, pages.len()) };
    let first = (pages.start - area.expect("a block lies in it")) / PAGE_SIZE;
    SPACE.lock().used.remove(&first);
}
