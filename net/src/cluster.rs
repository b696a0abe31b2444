//! Packet buffers.

// They are items of a zone.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use kern::Errno;
use kern::fail_point::MBUF_CLUSTER;
use kern::zone::Zone;

/// The size of a packet buffer.
pub const CLUSTER_SIZE: usize = 2048;

pub(crate) static CLUSTERS: Zone = Zone::new("mbuf_cluster", CLUSTER_SIZE).failing_at(MBUF_CLUSTER);

/// A packet buffer. Its bytes are always initialised, though stale.
#[repr(transparent)]
pub struct Cluster(pub(crate) NonNull<u8>);

// SAFETY: a cluster is owned memory.
unsafe impl Send for Cluster {}

impl Cluster {
    /// Allocates one.
    #[track_caller]
    pub fn new() -> Result<Self, Errno> {
        CLUSTERS.allocate().map(Self).map_err(|_| Errno::ENOBUFS)
    }

    /// Allocates one for each target, or none at all. It is for the standard build alone, and passes
    /// no fail point. `give` must not allocate or free a buffer.
    #[track_caller]
    #[inline(always)]
    pub fn for_each<T>(
        targets: impl ExactSizeIterator<Item = T>,
        mut give: impl FnMut(T, Self),
    ) -> Result<(), Errno> {
        let give = |target, item| give(target, Self(item));
        let allocated = CLUSTERS.allocate_each::<CLUSTER_SIZE, T>(targets, give);
        allocated.map_err(|_| Errno::ENOBUFS)
    }

    /// Frees many at once, on the same terms.
    #[inline(always)]
    pub fn free_all(clusters: impl Iterator<Item = Self>) {
        let items = clusters.map(|cluster| ManuallyDrop::new(cluster).0);
        // SAFETY: each is the zone's, none came from `Zone::lend`, and this is its last use.
        unsafe { CLUSTERS.free_each::<CLUSTER_SIZE>(items) }
    }

    /// Has a leak of it cited at the caller.
    #[track_caller]
    #[inline]
    pub fn take_over(&self) {
        CLUSTERS.take_over(self.0);
    }

    /// The whole buffer, to lend to a device.
    #[inline]
    pub fn buffer(&self) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.0, CLUSTER_SIZE)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // SAFETY: this is the item's last use.
        unsafe { CLUSTERS.free(self.0) }
    }
}
