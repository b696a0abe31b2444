//! In diag, a map of the bytes that may be used, which a C compiler's address checks consult.
//!
//! It has a byte for each 8 of memory, in AddressSanitizer's form: 0 allows all, 1 to 7 allow so many,
//! and a [`Mark`] none. It exists only once a module has asked for it.

// The map lies at a fixed address.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::OnceLock;
use std::{io, ptr};

use abi::kern::SHADOW_OFFSET;

use crate::malloc::{self, Found};
use crate::{Backtrace, DIAG, Violation};

const GRANULE: usize = 8;

/// Covers all addresses of a process. Only the pages that are written cost memory.
const SIZE: usize = (1 << 47) / GRANULE;

static MAPPED: OnceLock<()> = OnceLock::new();

/// Why memory must not be used.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Redzone = 0xfa,
    Freed = 0xfd,
}

/// Maps it, unless that is done. Stops the stack if the system refuses.
pub fn start() {
    MAPPED.get_or_init(|| {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let (place, rights) = (entry(0).cast(), libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: this replaces nothing, and the advice is about the new mapping.
        unsafe {
            if libc::mmap(
                place,
                SIZE,
                rights,
                flags | libc::MAP_FIXED_NOREPLACE,
                -1,
                0,
            ) != place
            {
                let cause = io::Error::last_os_error();
                Violation::lab_fault(format!(
                    "cannot reserve 16 TiB of addresses to check a C module's memory: {cause}; \
                     lift `ulimit -v`, and set vm.overcommit_memory to 0 or 1"
                ))
                .fatal();
            }
            libc::madvise(place, SIZE, libc::MADV_DONTDUMP);
            libc::madvise(place, SIZE, libc::MADV_NOHUGEPAGE);
        }
    });
}

fn entry(address: usize) -> *mut u8 {
    ptr::with_exposed_provenance_mut(SHADOW_OFFSET + address / GRANULE)
}

#[inline(always)]
fn fill(memory: Range<usize>, value: u8) {
    if DIAG && MAPPED.get().is_some() {
        // SAFETY: it is mapped, and these entries are those of the caller's own memory.
        unsafe { entry(memory.start).write_bytes(value, memory.len().div_ceil(GRANULE)) };
    }
}

/// Forbids memory. Bytes that share a granule with what follows stay allowed.
#[inline(always)]
pub(crate) fn forbid(memory: Range<usize>, mark: Mark) {
    let whole = memory.start.next_multiple_of(GRANULE)..memory.end / GRANULE * GRANULE;
    if memory.start < whole.start && whole.start <= memory.end {
        fill(memory.start..whole.start, (memory.start % GRANULE) as u8);
    }
    fill(whole, mark as u8);
}

/// Allows all the granules that some memory touches.
#[inline(always)]
pub(crate) fn allow(memory: Range<usize>) {
    fill(memory.start / GRANULE * GRANULE..memory.end, 0);
}

fn is_allowed(address: usize) -> bool {
    let value = usize::from(value_at(address));
    value == 0 || (address % GRANULE + 1..GRANULE).contains(&value)
}

fn value_at(address: usize) -> u8 {
    let mapped = MAPPED.get().filter(|_| address / GRANULE < SIZE);
    // SAFETY: it is mapped, and has an entry for this address.
    mapped.map_or(0, |()| unsafe { *entry(address) })
}

/// Pages are recorded whole, and only the shadow knows how much of them was asked for.
fn as_asked_for(mut found: Found) -> Found {
    let end = found
        .memory
        .clone()
        .rfind(|&at| is_allowed(at))
        .map(|last| last + 1);
    if let Some(end) = end.filter(|&end| end < found.memory.end) {
        found.memory.end = end;
        found.what = format!("the {} bytes in use of {}", found.memory.len(), found.what);
    }
    found
}

/// Says what the caller has done by using a forbidden byte in or around an allocation.
pub fn explain(address: usize, is_write: bool) -> Violation {
    let access = Backtrace::capture();
    let found = match value_at(address) == Mark::Freed as u8 {
        true => malloc::locate(address),
        false => malloc::nearest_live(address).map(as_asked_for),
    };
    match found {
        Some(found) => found.misused(address, is_write, access),
        None => malloc::explain_fault(address, is_write, access),
    }
}
