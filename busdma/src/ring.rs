//! Rings: memory that CPU and device use at once.

use std::ptr::NonNull;
use std::sync::Arc;

use kern::census::{Kind, Resource};
use kern::malloc::MallocType;
use kern::pages::Pages;
use kern::{Backtrace, DIAG, Errno, Violation, log};

use crate::domain::MappedPages;
use crate::watch::{Misposted, Watch};
use crate::{Access, Domain, Segment, Tag};

/// The bits of an address that no chip takes for flags.
const PLAIN_BITS: u64 = (1 << 48) - 8;

/// One zeroed, page-aligned segment, mapped until it is dropped.
pub struct Ring {
    domain: Arc<Domain>,
    memory: MappedPages,
    size: usize,
    watch: Option<Arc<Watch>>,
    _resource: Resource,
}

impl Ring {
    /// Allocates and maps `size` bytes, charged to `kind` in whole pages. Findings use the name.
    pub fn new(tag: &Tag, kind: MallocType, name: &str, size: usize) -> Result<Self, Errno> {
        let limits = tag.limits();
        let boundary = Some(limits.boundary)
            .filter(|&size| size != 0)
            .unwrap_or(u64::MAX);
        if size == 0 || size as u64 > limits.max_size.min(limits.max_segment_size).min(boundary) {
            log!(
                ERROR,
                "busdma: {size} bytes are not one segment within {limits:x?}"
            );
            return Err(Errno::EINVAL);
        }
        Self::place(tag, kind, name, size)
    }

    /// Allocates a tag's largest size, for a driver that syncs it. It may be several segments.
    pub(crate) fn for_syncs(tag: &Tag, kind: MallocType, name: &str) -> Result<Self, Errno> {
        let size = tag.limits().max_size;
        if size > kern::pages::ARENA_SIZE as u64 {
            log!(
                ERROR,
                "busdma: {size} bytes are more than there is memory for DMA"
            );
            return Err(Errno::ENOMEM);
        }
        let ring = Self::place(tag, kind, name, size as usize)?;
        ring.memory.pages.limit(ring.size);
        ring.domain.rings.lock().expect_syncs(ring.memory.iova());
        Ok(ring)
    }

    fn place(tag: &Tag, kind: MallocType, name: &str, size: usize) -> Result<Self, Errno> {
        let mut limits = tag.limits();
        if size as u64 > limits.boundary {
            limits.boundary = 0;
        }
        let _resource = Resource::new(Kind::DmaRing, name);
        let pages = kern::fail_point::DMA_RING.guard(|| Pages::guarded(kind, size))?;
        pages.zero(pages.size());
        let domain = tag.domain.clone();
        let memory = domain.iommu.place(pages, &limits)?;
        domain.iommu.grant(memory.iova(), size, Access::ReadWrite);
        let watch = DIAG.then(|| Arc::new(Watch::new(name, size)));
        domain
            .rings
            .lock()
            .allocated(&memory, size, name, watch.clone());
        Ok(Self {
            domain,
            memory,
            size,
            watch,
            _resource,
        })
    }

    /// Where the CPU finds it.
    pub fn memory(&self) -> NonNull<u8> {
        self.memory.pages.start()
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The address to give the device. A later fault cites this call.
    pub fn bus_address(&self) -> u64 {
        self.domain.rings.lock().exposed(self.memory.iova());
        self.memory.iova()
    }

    /// Fills it with zeros.
    pub fn zero(&self) {
        // What lies after its end is evidence for the walk.
        self.memory.pages.zero(self.size);
        self.watch().inspect(|watch| watch.clear());
    }

    /// Comes before the buffers that are still posted in it are freed.
    pub fn check_stopped(&self) {
        self.domain.check_stopped(self.memory.iova(), true);
    }

    #[inline]
    fn watch(&self) -> Option<&Arc<Watch>> {
        self.watch.as_ref().filter(|_| DIAG)
    }
}

/// What a driver and its framework say they do. Only diag listens.
impl Ring {
    /// It holds this many descriptors.
    pub fn divide(&self, slots: usize) {
        self.watch().inspect(|watch| watch.divide(slots));
    }

    /// The driver is writing these bytes.
    pub fn wrote(&self, offset: usize, bytes: &[u8]) {
        self.watch().inspect(|watch| watch.wrote(offset, bytes));
    }

    /// The driver has read these bytes.
    pub fn read(&self, offset: usize, bytes: &[u8]) {
        self.watch().inspect(|watch| watch.read(offset, bytes));
    }

    /// The driver's calls that last wrote the slot at an offset.
    pub fn writer_of(&self, offset: usize) -> Option<Backtrace> {
        self.watch()?.writer_of(offset)
    }

    /// Runs the driver's call that hands the chip `count` slots from `first` on.
    #[inline]
    pub fn flush(&self, first: usize, count: usize, call: impl FnOnce()) {
        let Some(watch) = self.watch() else {
            return call();
        };
        let name = |offset| self.domain.register_name(offset);
        if let Some(violation) = watch.flush(first, count, call, name) {
            violation.report();
        }
        if !watch.sees_writes() {
            self.domain.note_unwatched();
        }
    }

    /// The driver has been given buffers of `len` bytes for the slots from `first` on. Returns
    /// whether it has departed, rightly or wrongly, from how it wrote their addresses so far.
    #[inline]
    pub fn refilled(&self, first: usize, addresses: &[u64], len: u32) -> bool {
        let Some(watch) = self.watch() else {
            return false;
        };
        let unusual = watch.refilled(first, addresses);
        // All are judged, so that none is reported again by its fault.
        let wrong = Vec::from_iter(
            unusual
                .iter()
                .filter_map(|slot| self.judge_refill(slot, len)),
        );
        wrong.into_iter().take(1).for_each(Violation::report);
        !unusual.is_empty()
    }

    /// A driver may post another buffer that is lent, and may add flags to an address.
    #[cold]
    fn judge_refill(&self, slot: &Misposted, len: u32) -> Option<Violation> {
        let (domain, iova, mut left) = (&self.domain, self.memory.iova(), [0; 8]);
        domain.read_ring(iova + slot.address_offset as u64, &mut left);
        let address = slot.written.unwrap_or(u64::from_le_bytes(left));
        let is_lent = |address| {
            domain.ledger.is_lent(address, 1)
                || domain.rings.lock().containing(address, 1).is_some()
        };
        if is_lent(address) || is_lent(address & PLAIN_BITS) {
            return None;
        }
        let violation =
            domain.judge_posted(iova + slot.offset as u64, Segment { address, len }, true)?;
        let (number, given) = (slot.slot, slot.given);
        Some(violation.note(match slot.written {
            Some(_) => {
                format!("the refill of slot {number} was given {given:#x}, and wrote that instead")
            }
            None => format!(
                "the refill of slot {number} was given {given:#x}, and did not write the slot"
            ),
        }))
    }

    /// Runs the driver's call that looks for frames.
    #[inline]
    pub fn receive<R>(&self, call: impl FnOnce() -> R) -> R {
        self.watch().inspect(|watch| watch.before_receive());
        let result = call();
        self.watch().inspect(|watch| watch.after_receive());
        result
    }

    /// That call has reported a frame in `count` slots from `first` on, to be used or dropped.
    #[inline]
    pub fn received(&self, first: usize, count: usize, is_used: bool) {
        if let Some(violation) = self
            .watch()
            .and_then(|it| it.received(first, count, is_used))
        {
            violation.report();
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        let iova = self.memory.iova();
        self.domain.check_stopped(iova, false);
        self.domain.iommu.revoke(iova, self.size, Access::ReadWrite);
        self.domain.rings.lock().freed(iova);
    }
}
