//! The rings of a domain, live and lately freed, by bus address.

// Rings are raw memory that a device can write.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, VecDeque};
use std::ptr::NonNull;
use std::sync::Arc;

use device::PAGE_SIZE;
use kern::{Backtrace, Violation, census, pages};

use crate::domain::MappedPages;
use crate::synced::Synced;
use crate::watch::Watch;

/// How many freed rings are remembered.
const REMEMBERED: usize = 256;

#[derive(Default)]
pub(crate) struct RingHistory {
    live: BTreeMap<u64, Record>,
    /// Newest first, each with where it was freed.
    freed: VecDeque<(Record, Backtrace)>,
}

pub(crate) struct Record {
    pub(crate) iova: u64,
    /// In the page arena.
    offset: usize,
    pub(crate) size: usize,
    pub(crate) name: String,
    allocated: Backtrace,
    exposed: Option<Backtrace>,
    /// In diag, while it lives.
    pub(crate) watch: Option<Arc<Watch>>,
    /// The queues that a monitor knows to be running on it, by their base addresses.
    pub(crate) holds: BTreeMap<u64, Hold>,
    /// In diag, for a ring that its driver must sync.
    pub(crate) synced: Option<Synced>,
}

/// One stretch of time in which a chip's queue runs.
#[derive(Clone, Copy)]
pub(crate) struct Hold {
    pub(crate) serial: u64,
    pub(crate) enabled: Backtrace,
}

impl Hold {
    pub(crate) fn new() -> Self {
        Self {
            serial: census::next_serial(),
            enabled: Backtrace::capture(),
        }
    }
}

impl RingHistory {
    pub(crate) fn allocated(
        &mut self,
        memory: &MappedPages,
        size: usize,
        name: &str,
        watch: Option<Arc<Watch>>,
    ) {
        let record = Record {
            iova: memory.iova(),
            offset: pages::offset_of(memory.pages.start()).expect("pages are in the arena"),
            size,
            name: name.to_owned(),
            allocated: Backtrace::capture(),
            exposed: None,
            watch,
            holds: BTreeMap::new(),
            synced: None,
        };
        self.live.insert(record.iova, record);
    }

    pub(crate) fn exposed(&mut self, iova: u64) {
        self.live
            .entry(iova)
            .and_modify(|ring| ring.exposed = Some(Backtrace::capture()));
    }

    /// The bus address of some memory, if one ring holds all of it.
    pub(crate) fn expose_part(&mut self, memory: NonNull<[u8]>) -> Option<u64> {
        let start = pages::offset_of(memory.cast()).filter(|_| !memory.is_empty())?;
        let ring = self.live.values_mut().find(|ring| {
            ring.offset <= start && start.saturating_add(memory.len()) <= ring.offset + ring.size
        })?;
        ring.exposed = Some(Backtrace::capture());
        Some(ring.iova + (start - ring.offset) as u64)
    }

    pub(crate) fn freed(&mut self, iova: u64) {
        if let Some(mut ring) = self.live.remove(&iova) {
            (ring.watch, ring.synced) = (None, None);
            self.freed.truncate(REMEMBERED - 1);
            self.freed.push_front((ring, Backtrace::capture()));
        }
    }

    pub(crate) fn live(&self) -> impl Iterator<Item = &Record> {
        self.live.values()
    }

    pub(crate) fn lately_freed(&self) -> impl Iterator<Item = &(Record, Backtrace)> {
        self.freed.iter()
    }

    /// The live ring that holds all of `len` bytes at `iova`.
    pub(crate) fn containing(&mut self, iova: u64, len: u64) -> Option<&mut Record> {
        let (start, ring) = self.live.range_mut(..=iova).next_back()?;
        ((iova - start).saturating_add(len) <= ring.size as u64).then_some(ring)
    }

    /// Copies bytes out of a live ring, and returns whether they are all in one.
    pub(crate) fn read(&mut self, iova: u64, bytes: &mut [u8]) -> bool {
        let Some(ring) = self.containing(iova, bytes.len() as u64) else {
            return false;
        };
        ring.read((iova - ring.iova) as usize, bytes);
        true
    }

    /// The first live ring that has an address in two neighbouring words, and their offset.
    pub(crate) fn find_address(&self, address: u64) -> Option<(&Record, usize)> {
        self.live().find_map(|ring| {
            // SAFETY: as in `read`, and the word is aligned.
            let word = |at| unsafe {
                pages::address(ring.offset + at)
                    .cast::<u32>()
                    .read_volatile()
            };
            let (low, high) = (address as u32, (address >> 32) as u32);
            // A chip with 32 address bits may have no word for the upper half.
            let holds = |&at: &usize| word(at) == low && (high == 0 || word(at + 4) == high);
            let len = if high == 0 { 4 } else { 8 };
            let mut offsets = (0..ring.size.saturating_sub(len - 1)).step_by(4);
            Some((ring, offsets.find(holds)?))
        })
    }

    /// Finds the rings whose last page is no longer zero after their end, where no IOMMU looks.
    pub(crate) fn find_overruns(&self) -> Vec<Violation> {
        let overrun = |ring: &Record| {
            let mut first = None;
            for at in ring.size..ring.size.next_multiple_of(PAGE_SIZE) {
                let byte = pages::address(ring.offset + at);
                // SAFETY: as in `read`.
                unsafe {
                    if byte.read_volatile() != 0 {
                        byte.write_volatile(0);
                        first.get_or_insert(at);
                    }
                }
            }
            let message = format!("byte {} of {} was written", first?, ring.describe());
            Some(ring.cite(Violation::new("dma/ring-overrun", message)))
        };
        self.live().filter_map(overrun).collect()
    }
}

impl Record {
    /// Copies bytes out of it while it lives.
    pub(crate) fn read(&self, offset: usize, bytes: &mut [u8]) {
        assert!(offset + bytes.len() <= self.size);
        // SAFETY: a live ring owns its pages, which are only reached through raw pointers.
        unsafe {
            let from = pages::address(self.offset + offset);
            from.copy_to_nonoverlapping(NonNull::from(&mut *bytes).cast(), bytes.len());
        }
    }

    /// Its pages and the guard page after them.
    pub(crate) fn span(&self) -> std::ops::Range<u64> {
        self.iova..self.iova + (self.size.next_multiple_of(PAGE_SIZE) + PAGE_SIZE) as u64
    }

    pub(crate) fn describe(&self) -> String {
        format!(
            "{} ({} bytes at IOVA {:#x})",
            self.name, self.size, self.iova
        )
    }

    pub(crate) fn cite(&self, mut violation: Violation) -> Violation {
        if let Some(exposed) = self.exposed {
            violation = violation.at("handed to the device here", exposed);
        }
        violation.at("allocated here", self.allocated)
    }

    /// The driver's calls that last wrote the slot at a bus address.
    pub(crate) fn writer_of(&self, iova: u64) -> Option<Backtrace> {
        self.watch.as_ref()?.writer_of((iova - self.iova) as usize)
    }
}
