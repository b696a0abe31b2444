//! Rings: memory that CPU and device use at once.

use std::ptr::NonNull;
use std::sync::Arc;

use kern::census::{Kind, Resource};
use kern::malloc::MallocType;
use kern::pages::Pages;
use kern::{Errno, log};

use crate::domain::MappedPages;
use crate::{Access, Domain, Tag};

/// One zeroed, page-aligned segment, mapped until it is dropped.
pub struct Ring {
    domain: Arc<Domain>,
    memory: MappedPages,
    size: usize,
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
        let _resource = Resource::new(Kind::DmaRing, name);
        let pages = kern::fail_point::DMA_RING.guard(|| Pages::new(kind, size))?;
        pages.zero(pages.size());
        let domain = tag.domain.clone();
        let memory = domain.iommu.place(pages, &limits)?;
        domain.iommu.grant(memory.iova(), size, Access::ReadWrite);
        domain.rings.lock().allocated(&memory, size, name);
        Ok(Self {
            domain,
            memory,
            size,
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
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        self.domain
            .iommu
            .revoke(self.memory.iova(), self.size, Access::ReadWrite);
        self.domain.rings.lock().freed(self.memory.iova());
    }
}
