//! Lending buffers with no map, where a bus address is arithmetic.

// A slab's flag is found with no check of bounds.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use kern::pages::{self, ARENA_SIZE, SLAB_SIZE};
use kern::{DIAG, Errno, fail_point};

use crate::{Access, Domain, Tag, tag};

/// Does for items of zones what a [`Map`](crate::Map) does, with no state for each. They need no
/// sync. It works from [`Direct::open`] to [`Direct::close`], and its slabs stay mapped meanwhile.
pub struct Direct {
    domain: Arc<Domain>,
    base: u64,
    /// The device's IOMMU is exact to the byte, and must be told of each buffer.
    is_guarded: bool,
    is_open: bool,
    /// From a buffer's address to its bus address.
    distance: u64,
    slabs_before_the_arena: usize,
}

/// What a loop over buffers needs of a [`Direct`], in two registers.
#[derive(Clone, Copy)]
pub struct Translator<'a> {
    distance: u64,
    /// The domain's flags, as if the arena began at address 0. Bytes need no test to be combined.
    slab_is_mapped: *const AtomicU8,
    of: PhantomData<&'a Direct>,
}

impl Direct {
    /// Gives nothing in diag, or if a buffer of `longest` bytes might have to bounce or be split.
    pub fn new(tag: &Tag, longest: usize) -> Option<Self> {
        let (domain, limits) = (&tag.domain, tag.limits());
        let base = domain.arena_base?;
        let suits = (limits.alignment, limits.boundary) == (1, 0)
            && longest as u64 <= limits.max_size.min(limits.max_segment_size)
            && tag::reaches(&limits, base, ARENA_SIZE as u64);
        (!DIAG && suits && !domain.iommu.places_high()).then(|| {
            let arena = pages::address(0).addr().get();
            Self {
                domain: domain.clone(),
                base,
                is_guarded: domain.iommu.is_guarded(),
                is_open: false,
                distance: base.wrapping_sub(arena as u64),
                slabs_before_the_arena: arena / SLAB_SIZE,
            }
        })
    }

    /// Begins the lending, unless it has begun.
    pub fn open(&mut self) {
        if !std::mem::replace(&mut self.is_open, true) {
            self.domain.retain_direct();
        }
    }

    /// Ends it. All buffers have been taken back.
    pub fn close(&mut self) {
        if std::mem::take(&mut self.is_open) {
            self.domain.release_direct();
        }
    }

    /// Gives nothing while it is closed, or a fail point may want a say in each load.
    #[inline]
    pub fn translator(&self) -> Option<Translator<'_>> {
        let flags = self.domain.slab_is_mapped.as_ptr();
        (!DIAG && self.is_open && !fail_point::is_active()).then(|| Translator {
            distance: self.distance,
            slab_is_mapped: flags.wrapping_sub(self.slabs_before_the_arena).cast(),
            of: PhantomData,
        })
    }

    /// The bus address that a buffer has once it is mapped.
    pub fn address(&self, buffer: NonNull<[u8]>) -> u64 {
        self.distance.wrapping_add(buffer.addr().get() as u64)
    }

    /// Maps the slab of a buffer, unless that was done.
    #[cold]
    pub fn map(&self, buffer: NonNull<[u8]>) -> Result<(), Errno> {
        let offset = pages::offset_of(buffer.cast()).ok_or(Errno::EINVAL)?;
        self.domain.map_slab(self.base, offset / SLAB_SIZE)
    }

    /// Comes before the device learns of some mapped buffers. The list is walked only for a model.
    #[inline]
    pub fn lend(&self, buffers: impl IntoIterator<Item = NonNull<[u8]>>, access: Access) {
        if self.is_guarded {
            for buffer in buffers {
                (self.domain.iommu).grant(self.address(buffer), buffer.len(), access);
            }
        }
    }

    /// Undoes that.
    #[inline]
    pub fn take_back(&self, buffers: impl IntoIterator<Item = NonNull<[u8]>>, access: Access) {
        if self.is_guarded {
            for buffer in buffers {
                (self.domain.iommu).revoke(self.address(buffer), buffer.len(), access);
            }
        }
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.close();
    }
}

impl Translator<'_> {
    /// A buffer's bus address, and 1 if its slab is mapped, or else 0.
    ///
    /// # Safety
    /// The buffer starts within an item of a zone.
    #[inline(always)]
    pub unsafe fn translate(self, buffer: NonNull<[u8]>) -> (u64, u8) {
        let address = buffer.addr().get();
        // SAFETY: zones are in the arena, each of whose slabs has a flag.
        let is_mapped = unsafe { &*self.slab_is_mapped.wrapping_add(address / SLAB_SIZE) };
        (
            self.distance.wrapping_add(address as u64),
            is_mapped.load(Ordering::Acquire),
        )
    }
}
