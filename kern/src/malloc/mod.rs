//! The heap, with every allocation charged to a named type.
//!
//! Records are kept apart from the memory, so that a stray write cannot damage them.

// This is an allocator.
#![allow(unsafe_code)]

mod owned;
mod redzone;
mod statistics;
mod walk;

use std::alloc::Layout;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ptr::NonNull;

pub use owned::{KBox, KVec};
use parking_lot::Mutex;
pub use statistics::Statistics;
pub use walk::walk;

use crate::census::{self, Holding, Kind, Usage};
use crate::{Backtrace, Errno, Violation, fail_point, log};

/// Larger requests fail, so that a wild size is an error and not the end of the machine.
pub const MAX_ALLOCATION: usize = 1 << 30;

static HEAP: Mutex<Heap> = Mutex::new(Heap {
    types: BTreeMap::new(),
    blocks: BTreeMap::new(),
    module_types: BTreeSet::new(),
});

struct Heap {
    types: BTreeMap<&'static str, Statistics>,
    blocks: BTreeMap<usize, Block>,
    /// Each name that a module has used, kept once.
    module_types: BTreeSet<&'static str>,
}

struct Block {
    kind: MallocType,
    memory: NonNull<u8>,
    layout: Layout,
    source: Source,
    serial: u64,
    origin: Backtrace,
}

// SAFETY: a record reaches only its block's redzones, which belong to no thread.
unsafe impl Send for Block {}

/// Where charged memory comes from, and so must go back to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Heap,
    Pages,
}

impl Block {
    /// # Safety
    /// The memory is not yet freed.
    unsafe fn find_overflow(&self) -> Option<Violation> {
        if self.source == Source::Pages {
            return None;
        }
        let (size, kind) = (self.layout.size(), self.kind.0);
        // SAFETY: the block is from the heap, and the caller vouches for the rest.
        let damage = unsafe { redzone::inspect(self.memory, size) }?;
        let message = format!("a {size}-byte block of type {kind} {damage}");
        Some(Violation::new("memory/overflow", message).at("allocated here", self.origin))
    }
}

/// A name that memory is charged to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MallocType(&'static str);

impl MallocType {
    /// One of the stack's own types.
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    /// How much of it is in use.
    pub fn usage(self) -> Usage {
        HEAP.lock()
            .types
            .get(self.0)
            .map(|kind| kind.usage)
            .unwrap_or_default()
    }

    /// Allocates uninitialised memory.
    pub fn allocate(self, layout: Layout) -> Result<NonNull<u8>, Errno> {
        if layout.size() > MAX_ALLOCATION {
            return Err(Errno::ENOMEM);
        }
        fail_point::MALLOC.check()?;
        let memory = redzone::allocate(layout).ok_or(Errno::ENOMEM)?;
        self.charge(memory, layout, Source::Heap);
        Ok(memory)
    }

    /// Frees memory from [`MallocType::allocate`]. Anything else is reported and left alone.
    ///
    /// # Safety
    /// The memory is not used again.
    pub unsafe fn free(self, memory: NonNull<u8>) {
        let Some(block) = self.discharge(memory, Source::Heap) else {
            return;
        };
        let start = memory.addr().get();
        crate::lifetime::check_freed(start..start + block.layout.size(), block.origin);
        // SAFETY: there was a record, so `allocate` returned this memory for this layout.
        unsafe {
            if let Some(overflow) = block.find_overflow() {
                overflow.here("found when it was freed here").report();
            }
            redzone::free(memory, block.layout);
        }
    }

    pub(crate) fn charge(self, memory: NonNull<u8>, layout: Layout, source: Source) {
        let block = Block {
            kind: self,
            memory,
            layout,
            source,
            serial: census::next_serial(),
            origin: Backtrace::capture(),
        };
        let mut heap = HEAP.lock();
        heap.types.entry(self.0).or_default().add(layout.size());
        heap.blocks.insert(memory.addr().get(), block);
    }

    fn discharge(self, memory: NonNull<u8>, source: Source) -> Option<Block> {
        let mut heap = HEAP.lock();
        let block = match heap.blocks.entry(memory.addr().get()) {
            Entry::Occupied(record) if record.get().source == source => record.remove(),
            _ => {
                let message = format!(
                    "memory freed as type {} is not allocated, or was freed before",
                    self.0
                );
                Violation::new("memory/invalid-free", message)
                    .here("freed here")
                    .report();
                return None;
            }
        };
        heap.types
            .entry(block.kind.0)
            .or_default()
            .remove(block.layout.size());
        if block.kind != self {
            let message = format!(
                "memory of type {} is freed as type {}",
                block.kind.0, self.0
            );
            Violation::new("memory/wrong-type", message)
                .here("freed here")
                .at("allocated here", block.origin)
                .report();
        }
        Some(block)
    }

    /// Ends the [`MallocType::charge`] of pages.
    pub(crate) fn refund(self, memory: NonNull<u8>) {
        self.discharge(memory, Source::Pages);
    }
}

/// The malloc type of a loaded module. Dropping it warns of memory that it still holds.
pub struct ModuleType {
    kind: MallocType,
    /// What earlier loads leaked.
    inherited: Usage,
}

impl ModuleType {
    /// Registers a module's type.
    pub fn new(name: &str) -> Self {
        let kind = {
            let names = &mut HEAP.lock().module_types;
            let name = names
                .get(name)
                .copied()
                .unwrap_or_else(|| name.to_owned().leak());
            names.insert(name);
            MallocType(name)
        };
        HEAP.lock().types.entry(kind.0).or_default().unloaded = false;
        Self {
            kind,
            inherited: kind.usage(),
        }
    }

    /// What to allocate from.
    pub fn kind(&self) -> MallocType {
        self.kind
    }
}

impl Drop for ModuleType {
    fn drop(&mut self) {
        HEAP.lock().types.entry(self.kind.0).or_default().unloaded = true;
        let usage = self.kind.usage();
        let count = usage.count.saturating_sub(self.inherited.count);
        let bytes = usage.bytes.saturating_sub(self.inherited.bytes);
        if count > 0 {
            let name = self.kind.0;
            log!(
                WARNING,
                "Warning: memory type {name} leaked memory on destroy \
                 ({count} allocations, {bytes} bytes leaked)."
            );
        }
    }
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
        name: block.kind.0.to_owned(),
        origin: block.origin.into(),
        armed: None,
        count: 1,
        bytes: block.layout.size() as u64,
    };
    let heap = HEAP.lock();
    let recent = heap.blocks.values().filter(|block| block.serial > serial);
    recent
        .map(|block| (block.serial, describe(block)))
        .collect()
}
