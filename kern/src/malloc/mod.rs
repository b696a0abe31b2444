//! The heap, with every allocation charged to a named type.
//!
//! Records are kept apart from the memory, so that a stray write cannot damage them.

// This is an allocator.
#![allow(unsafe_code)]

mod block;
mod freed;
mod guard;
mod locate;
mod owned;
mod statistics;
mod walk;

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::OnceLock;

use block::{Block, Source};
use freed::Graveyard;
pub use locate::{Found, explain_fault, is_guarded, is_poison, locate};
pub(crate) use locate::{bad_free, nearest_live};
pub use owned::{KBox, KVec};
use parking_lot::Mutex;
pub use statistics::Statistics;
pub use walk::walk;

use crate::census::{Holding, Kind, Usage};
use crate::{Backtrace, DIAG, Errno, Violation, fail_point, log, pages};

/// Larger requests fail, so that a wild size is an error and not the end of the machine.
pub const MAX_ALLOCATION: usize = 1 << 30;

static HEAP: Mutex<Heap> = Mutex::new(Heap {
    types: BTreeMap::new(),
    blocks: BTreeMap::new(),
    graveyard: Graveyard::new(),
    module_types: BTreeMap::new(),
});

static ON_FREE: OnceLock<fn(Range<usize>)> = OnceLock::new();

struct Heap {
    types: BTreeMap<&'static str, Statistics>,
    blocks: BTreeMap<usize, Block>,
    graveyard: Graveyard,
    /// Each name that a module has used, kept once.
    module_types: BTreeMap<&'static str, &'static MallocType>,
}

/// In diag, has a function told of all memory that is about to be freed. Only the first call counts.
pub fn on_free(observer: fn(Range<usize>)) {
    ON_FREE.get_or_init(|| observer);
}

#[inline]
pub(crate) fn announce_free(memory: Range<usize>) {
    if DIAG && let Some(observer) = ON_FREE.get() {
        observer(memory);
    }
}

/// A name that memory is charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MallocType {
    name: &'static str,
    /// In diag, a module's blocks get guard pages.
    is_module: bool,
}

impl MallocType {
    /// One of the stack's own types.
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            is_module: false,
        }
    }

    /// A type that modules allocate from.
    pub fn of_module(name: &str) -> &'static Self {
        let types = &mut HEAP.lock().module_types;
        types.get(name).copied().unwrap_or_else(|| {
            let name = &*name.to_owned().leak();
            let is_module = true;
            let kind = &*Box::leak(Box::new(Self { name, is_module }));
            types.insert(name, kind);
            kind
        })
    }

    /// How much of it is in use.
    pub fn usage(self) -> Usage {
        HEAP.lock()
            .types
            .get(self.name)
            .map(|kind| kind.usage)
            .unwrap_or_default()
    }

    /// Allocates uninitialised memory.
    pub fn allocate(self, layout: Layout) -> Result<NonNull<u8>, Errno> {
        if layout.size() > MAX_ALLOCATION {
            return Err(Errno::ENOMEM);
        }
        fail_point::MALLOC.check()?;
        let block = Block::allocate(self, layout).ok_or(Errno::ENOMEM)?;
        let memory = block.memory;
        self.charge(block);
        Ok(memory)
    }

    /// Frees memory from [`MallocType::allocate`]. Anything else is reported and left alone.
    ///
    /// # Safety
    /// The memory is not used again.
    pub unsafe fn free(self, memory: NonNull<u8>) {
        // SAFETY: the caller gives it up.
        unsafe { self.discharge(memory, false) }
    }

    fn charge(self, block: Block) {
        let mut heap = HEAP.lock();
        heap.types
            .entry(self.name)
            .or_default()
            .add(block.layout.size());
        heap.blocks.insert(block.span().start, block);
    }

    /// # Safety
    /// The memory is not used again.
    unsafe fn discharge(self, memory: NonNull<u8>, is_pages: bool) {
        let (mut heap, address) = (HEAP.lock(), memory.addr().get());
        let block = match heap.blocks.entry(address) {
            Entry::Occupied(it) if (it.get().source == Source::Pages) == is_pages => it.remove(),
            _ => {
                drop(heap);
                let how = format!("as type {}", self.name);
                return bad_free(address, &how, Backtrace::capture().into()).report();
            }
        };
        heap.types
            .entry(block.kind.name)
            .or_default()
            .remove(block.layout.size());
        drop(heap);
        if block.kind.name != self.name {
            let message = format!("{} is freed as type {}", block.describe(), self.name);
            let violation = Violation::new("memory/wrong-type", message).here("freed here");
            block.found(None).cite(violation).report();
        }
        if !is_pages {
            crate::lifetime::check_freed(block.span(), block.origin);
        }
        announce_free(block.span());
        // SAFETY: there was a record, so the block is not yet released.
        unsafe {
            if DIAG && let Some(overflow) = block.find_overflow() {
                overflow.here("found when it was freed here").report();
            }
            HEAP.lock().graveyard.bury(block);
        }
    }

    pub(crate) fn charge_pages(self, memory: NonNull<u8>, layout: Layout) {
        self.charge(Block::new(self, memory, layout, Source::Pages));
    }

    pub(crate) fn refund_pages(self, memory: NonNull<u8>) {
        // SAFETY: of pages, only the record is touched.
        unsafe { self.discharge(memory, true) }
    }
}

/// The malloc type of a loaded module. Dropping it warns of memory that it still holds.
pub struct ModuleType {
    kind: &'static MallocType,
    /// What earlier loads leaked.
    inherited: Usage,
}

impl ModuleType {
    /// Registers a module's type.
    pub fn new(name: &str) -> Self {
        let kind = MallocType::of_module(name);
        guard::renew_allowance();
        HEAP.lock().types.entry(kind.name).or_default().unloaded = false;
        Self {
            kind,
            inherited: kind.usage(),
        }
    }

    /// What to allocate from.
    pub fn kind(&self) -> &'static MallocType {
        self.kind
    }
}

impl Drop for ModuleType {
    fn drop(&mut self) {
        // The code that could still use freed memory has gone.
        HEAP.lock().graveyard.end_quarantine();
        pages::end_quarantine();
        HEAP.lock()
            .types
            .entry(self.kind.name)
            .or_default()
            .unloaded = true;
        let usage = self.kind.usage();
        let count = usage.count.saturating_sub(self.inherited.count);
        let bytes = usage.bytes.saturating_sub(self.inherited.bytes);
        if count > 0 {
            let name = self.kind.name;
            log!(
                WARNING,
                "Warning: memory type {name} leaked memory on destroy \
                 ({count} allocations, {bytes} bytes leaked)."
            );
        }
    }
}

/// The size of the live block that starts at an address.
pub fn size_at(address: usize) -> Option<usize> {
    HEAP.lock().blocks.get(&address).map(|it| it.layout.size())
}

/// Every type that was ever used.
pub fn usage() -> BTreeMap<&'static str, Usage> {
    statistics()
        .into_iter()
        .map(|(name, kind)| (name, kind.usage))
        .collect()
}

/// Every type that was ever used, in the detail that vmstat shows.
pub fn statistics() -> BTreeMap<&'static str, Statistics> {
    HEAP.lock().types.clone()
}

pub(crate) fn held_since(serial: u64) -> Vec<(u64, Holding)> {
    let describe = |block: &Block| Holding {
        kind: Kind::Malloc,
        name: block.kind.name.to_owned(),
        origin: block.origin.into(),
        armed: None,
        holder: None,
        count: 1,
        bytes: block.layout.size() as u64,
    };
    let heap = HEAP.lock();
    let recent = heap.blocks.values().filter(|block| block.serial > serial);
    recent
        .map(|block| (block.serial, describe(block)))
        .collect()
}
