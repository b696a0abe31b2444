//! A device's IOMMU domain: which memory it can reach, and where.

// Mapping memory for a device is unsafe.
#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use device::{Access, Device};
use kern::census::{Kind, Resource};
use kern::pages::{self, ARENA_SIZE, Pages, SLAB_SIZE};
use kern::{DIAG, Errno, Violation, ktr, log};
use parking_lot::Mutex;

use crate::faults::{Foretold, Methods};
use crate::history::RingHistory;
use crate::ledger::{self, Ledger};
use crate::posted::RegisterNames;
use crate::{Limits, bounce, iova, tag};

/// All DMA state of one device. It lasts across mounts, and holds no mapping between them.
pub struct Domain {
    pub(crate) iommu: Arc<Iommu>,
    /// Where the page arena appears to the device, if there is room for it.
    pub(crate) arena_base: Option<u64>,
    pub(crate) slab_is_mapped: Box<[AtomicBool]>,
    slabs: Mutex<Vec<Mapping>>,
    /// How many loads rely on the slabs' mappings.
    direct_loads: AtomicUsize,
    pub(crate) bounce: Mutex<bounce::Pools>,
    pub(crate) ledger: Ledger,
    pub(crate) tags: Mutex<Vec<Weak<tag::Usage>>>,
    pub(crate) rings: Mutex<RingHistory>,
    pub(crate) methods: Mutex<Option<Methods>>,
    pub(crate) foretold: Mutex<Foretold>,
    pub(crate) register_names: Mutex<Option<RegisterNames>>,
    /// In this mount, a driver has filled a ring without telling of its accesses.
    has_unwatched_ring: AtomicBool,
}

impl Domain {
    /// Takes charge of a device's IOMMU domain, which is empty.
    pub fn new(device: Arc<dyn Device>) -> Arc<Self> {
        if DIAG {
            kern::malloc::on_free(ledger::memory_freed);
        }
        let mut space = iova::Space::new(device.iova_ranges());
        Arc::new(Self {
            arena_base: space.reserve_high(ARENA_SIZE as u64),
            iommu: Arc::new(Iommu {
                device,
                space: Mutex::new(space),
                places_high: AtomicBool::new(false),
            }),
            slab_is_mapped: (0..ARENA_SIZE / SLAB_SIZE)
                .map(|_| AtomicBool::new(false))
                .collect(),
            slabs: Mutex::default(),
            direct_loads: AtomicUsize::new(0),
            bounce: Mutex::default(),
            ledger: Ledger::default(),
            tags: Mutex::default(),
            rings: Mutex::default(),
            methods: Mutex::default(),
            foretold: Mutex::default(),
            register_names: Mutex::default(),
            has_unwatched_ring: AtomicBool::new(false),
        })
    }

    /// Has later mappings made at the highest addresses that the device reaches, or not. Packet
    /// buffers then bounce in both builds.
    pub fn place_high(&self, high: bool) {
        self.iommu.places_high.store(high, Ordering::Relaxed);
    }

    pub(crate) fn note_unwatched(&self) {
        self.has_unwatched_ring.store(true, Ordering::Relaxed);
    }

    /// Warns of the checks that could not run since the last call.
    pub fn report_unchecked(&self) {
        if self.has_unwatched_ring.swap(false, Ordering::Relaxed) {
            let message =
                "barriers were not checked: the driver reaches its rings through raw pointers";
            Violation::new("dma/unchecked", message)
                .note("nor can a finding cite the line that wrote a descriptor")
                .as_warning()
                .report();
        }
    }

    /// The bus addresses that are mapped.
    pub(crate) fn mapped(&self) -> Vec<Range<u64>> {
        // Not from `slabs`: a model can fault while a slab is being mapped, under that lock.
        let is_mapped = |&slab: &usize| self.slab_is_mapped[slab].load(Ordering::Acquire);
        let start = |slab| Some(self.arena_base? + (slab * SLAB_SIZE) as u64);
        let starts = (0..self.slab_is_mapped.len())
            .filter(is_mapped)
            .filter_map(start);
        let mut runs = Vec::from_iter(starts.map(|start| start..start + SLAB_SIZE as u64));
        let space = self.iommu.space.lock();
        runs.extend(
            space
                .runs()
                .filter(|run| Some(run.start) != self.arena_base),
        );
        runs
    }

    /// Unmaps the slabs and frees the bounce buffers that no load uses. It must not overlap a load.
    pub fn trim(&self) {
        self.bounce.lock().trim();
        self.ledger.trim();
        if self.direct_loads.load(Ordering::Acquire) == 0 {
            self.slab_is_mapped
                .iter()
                .for_each(|mapped| mapped.store(false, Ordering::Release));
            self.slabs.lock().clear();
        }
    }

    /// Makes `len` bytes at an arena offset reachable, until [`Domain::release_direct`].
    #[inline]
    pub(crate) fn hold_direct(&self, base: u64, offset: usize, len: usize) -> Result<(), Errno> {
        for slab in offset / SLAB_SIZE..=(offset + len - 1) / SLAB_SIZE {
            if !self.slab_is_mapped[slab].load(Ordering::Acquire) {
                self.map_slab(base, slab)?;
            }
        }
        self.retain_direct();
        Ok(())
    }

    #[inline]
    pub(crate) fn retain_direct(&self) {
        self.direct_loads.fetch_add(1, Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn release_direct(&self) {
        self.direct_loads.fetch_sub(1, Ordering::Release);
    }

    #[cold]
    pub(crate) fn map_slab(&self, base: u64, slab: usize) -> Result<(), Errno> {
        let mut slabs = self.slabs.lock();
        if !self.slab_is_mapped[slab].load(Ordering::Acquire) {
            let offset = slab * SLAB_SIZE;
            // SAFETY: the arena is never freed. A real IOMMU opens the whole slab, so the driver is
            // trusted to keep its device to the buffers that are lent.
            slabs.push(unsafe {
                self.iommu
                    .map(base + offset as u64, pages::address(offset), SLAB_SIZE)
            }?);
            self.slab_is_mapped[slab].store(true, Ordering::Release);
        }
        Ok(())
    }
}

pub(crate) struct Iommu {
    device: Arc<dyn Device>,
    space: Mutex<iova::Space>,
    places_high: AtomicBool,
}

impl Iommu {
    #[inline]
    pub(crate) fn places_high(&self) -> bool {
        self.places_high.load(Ordering::Relaxed)
    }

    fn allocate(&self, len: u64, limits: &Limits) -> Option<u64> {
        let mut space = self.space.lock();
        let high = self.places_high().then(|| space.allocate_high(len, limits));
        high.flatten().or_else(|| space.allocate(len, limits))
    }

    /// Maps pages where `limits` allow.
    pub(crate) fn place(
        self: &Arc<Self>,
        pages: Pages,
        limits: &Limits,
    ) -> Result<MappedPages, Errno> {
        let len = pages.size();
        let Some(iova) = self.allocate(len as u64, limits) else {
            log!(ERROR, "busdma: no room for {len} bytes within {limits:x?}");
            return Err(Errno::ENOMEM);
        };
        // SAFETY: `MappedPages` unmaps the pages before it frees them, and lends no reference.
        let mapping = unsafe { self.map(iova, pages.start(), len) };
        let mut mapping = mapping.inspect_err(|_| self.space.lock().free(iova))?;
        mapping.owns_address = true;
        Ok(MappedPages { mapping, pages })
    }

    /// # Safety
    /// As for [`Device::map_dma`], until the result is dropped.
    unsafe fn map(
        self: &Arc<Self>,
        iova: u64,
        memory: NonNull<u8>,
        len: usize,
    ) -> Result<Mapping, Errno> {
        ktr!(BUSDMA, "map %d bytes at %x", len, iova);
        // SAFETY: the caller vouches for the memory.
        unsafe { self.device.map_dma(iova, memory, len, Access::ReadWrite) }.map_err(|error| {
            Violation::lab_fault(error).report();
            Errno::ENOMEM
        })?;
        let _resource = Resource::new(Kind::IommuMapping, "");
        Ok(Mapping {
            iommu: self.clone(),
            iova,
            len,
            owns_address: false,
            _resource,
        })
    }

    pub(crate) fn addresses_are_disjoint(&self) -> bool {
        self.space.lock().is_disjoint()
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.device.byte_guard().is_some()
    }

    #[inline]
    pub(crate) fn grant(&self, iova: u64, len: usize, access: Access) {
        if let Some(guard) = self.device.byte_guard() {
            guard.grant(iova, len, access);
        }
    }

    #[inline]
    pub(crate) fn revoke(&self, iova: u64, len: usize, access: Access) {
        if let Some(guard) = self.device.byte_guard() {
            guard.revoke(iova, len, access);
        }
    }
}

struct Mapping {
    iommu: Arc<Iommu>,
    iova: u64,
    len: usize,
    owns_address: bool,
    _resource: Resource,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        ktr!(BUSDMA, "unmap %d bytes at %x", self.len, self.iova);
        if let Err(error) = self.iommu.device.unmap_dma(self.iova, self.len) {
            // Going on would free memory that the device can still reach.
            Violation::lab_fault(error).fatal();
        }
        if self.owns_address {
            self.iommu.space.lock().free(self.iova);
        }
    }
}

/// Pages with a mapping of their own.
pub(crate) struct MappedPages {
    /// Declared first, so that it is dropped first.
    mapping: Mapping,
    pub(crate) pages: Pages,
}

impl MappedPages {
    pub(crate) fn iova(&self) -> u64 {
        self.mapping.iova
    }
}
