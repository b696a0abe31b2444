//! Tags: what a device demands of the memory that it is given.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Weak};

use kern::census::{Kind, Resource};
use kern::malloc::KBox;
use kern::{Errno, log};

use crate::{Domain, Limits, M_BUSDMA};

/// A set of [`Limits`] in a [`Domain`]. Maps and rings copy it, so they may outlive it.
pub struct Tag {
    pub(crate) domain: Arc<Domain>,
    limits: KBox<Limits>,
    pub(crate) resource: Resource,
    pub(crate) usage: Arc<Usage>,
}

/// What a tag says about the rings of the driver that made it.
pub(crate) struct Usage {
    limits: Limits,
    /// How many maps for buffers were made from it.
    pub(crate) maps: AtomicU32,
}

impl Domain {
    /// The limits of each live tag, and how many maps for buffers were made from it.
    pub fn survey(&self) -> Vec<(Limits, u32)> {
        let describe = |tag: Arc<Usage>| (tag.limits, tag.maps.load(Ordering::Relaxed));
        let tags = self.tags.lock();
        tags.iter()
            .filter_map(Weak::upgrade)
            .map(describe)
            .collect()
    }
}

impl Tag {
    /// Makes a tag. Fails with EINVAL, and logs why, if the limits make no sense.
    pub fn new(domain: &Arc<Domain>, limits: Limits) -> Result<Self, Errno> {
        validate(&limits)?;
        let maps = AtomicU32::new(0);
        let usage = Arc::new(Usage { limits, maps });
        let mut tags = domain.tags.lock();
        tags.retain(|tag| tag.strong_count() > 0);
        tags.push(Arc::downgrade(&usage));
        drop(tags);
        Ok(Self {
            usage,
            resource: Resource::new(Kind::DmaTag, ""),
            domain: domain.clone(),
            limits: kern::fail_point::DMA_TAG.guard(|| KBox::new(M_BUSDMA, limits))?,
        })
    }

    /// Makes a tag that also obeys this one's alignment, boundary and address window.
    /// Sizes and segment counts describe one kind of transfer, and are not inherited.
    pub fn derive(&self, own: Limits) -> Result<Self, Errno> {
        validate(&own)?;
        let parent = self.limits();
        let boundaries = [own.boundary, parent.boundary]
            .into_iter()
            .filter(|&size| size != 0);
        let windows = [own, parent]
            .into_iter()
            .filter(|it| it.low_address < it.high_address);
        let limits = Limits {
            alignment: own.alignment.max(parent.alignment),
            boundary: boundaries.min().unwrap_or(0),
            low_address: windows
                .clone()
                .map(|it| it.low_address)
                .min()
                .unwrap_or(u64::MAX),
            high_address: windows.map(|it| it.high_address).max().unwrap_or(u64::MAX),
            ..own
        };
        Self::new(&self.domain, limits)
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        *self.limits
    }
}

fn validate(limits: &Limits) -> Result<(), Errno> {
    let problem = if !limits.alignment.is_power_of_two() {
        "the alignment must be a power of two"
    } else if limits.boundary != 0 && !limits.boundary.is_power_of_two() {
        "the boundary must be 0 or a power of two"
    } else if limits.low_address > limits.high_address {
        "the low address must not exceed the high address"
    } else if limits.max_size == 0 || limits.max_segments == 0 || limits.max_segment_size == 0 {
        "sizes and the segment count must not be 0"
    } else {
        return Ok(());
    };
    log!(ERROR, "busdma: bad tag: {problem}: {limits:x?}");
    Err(Errno::EINVAL)
}

/// Whether a device can reach all of `len` bytes at `address`.
pub(crate) fn reaches(limits: &Limits, address: u64, len: u64) -> bool {
    address + (len - 1) <= limits.low_address
        || address > limits.high_address
        || limits.low_address == limits.high_address
}
