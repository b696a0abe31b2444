//! DMA of a driver's own, beyond the rings and buffers that the framework provides.

use core::ops::Deref;
use core::ptr::NonNull;

pub use abi::dma::{Limits, Segment, SyncOp};

use crate::module::{Object, create, keep_frame, services};
use crate::{Descriptor, Errno, Port, Result, Ring};

/// A set of [`Limits`], from which maps and rings are made.
pub struct Tag(Object);

impl Tag {
    /// Makes a tag for a port's device.
    #[inline(always)]
    pub fn new(port: &Port, limits: Limits) -> Result<Self> {
        // SAFETY: port and limits outlive the call.
        create(|out| unsafe { (services().dma.tag_create)(port.0.0, &limits, out) })
            .map(|handle| Self(Object(handle)))
    }

    /// Makes a tag that also obeys this one's alignment, boundary and address window.
    #[inline(always)]
    pub fn derive(&self, limits: Limits) -> Result<Self> {
        // SAFETY: tag and limits outlive the call.
        create(|out| unsafe { (services().dma.tag_derive)(self.0.0, &limits, out) })
            .map(|handle| Self(Object(handle)))
    }

    /// Makes a map with nothing loaded.
    #[inline(always)]
    pub fn create_map(&self) -> Result<Map> {
        // SAFETY: the handle lives as long as `self`.
        create(|out| unsafe { (services().dma.map_create)(self.0.0, out) }).map(|handle| Map {
            map: Object(handle),
            buffer: None,
        })
    }

    /// Allocates a zeroed ring of `slots` descriptors.
    #[inline(always)]
    pub fn alloc_ring<T: Descriptor>(&self, slots: usize) -> Result<OwnedRing<T>> {
        let size = slots.checked_mul(size_of::<T>()).ok_or(Errno::EINVAL)?;
        // SAFETY: the handle lives as long as `self`.
        let raw = create(|out| unsafe { (services().dma.ring_alloc)(self.0.0, size, out) })?;
        // SAFETY: the ring is freed only when its owner is dropped.
        Ok(OwnedRing(unsafe { Ring::new(raw) }))
    }
}

impl Drop for Tag {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use; maps and rings do not refer to their tag.
        unsafe { (services().dma.tag_destroy)(self.0.0) }
    }
}

/// A [`Ring`] that is unmapped and freed when it is dropped. Stop the device first.
pub struct OwnedRing<T>(Ring<T>);

impl<T> Deref for OwnedRing<T> {
    type Target = Ring<T>;

    fn deref(&self) -> &Ring<T> {
        &self.0
    }
}

impl<T> Drop for OwnedRing<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: this is the ring's last use.
        unsafe { (services().dma.ring_free)(self.0.handle()) };
        keep_frame(());
    }
}

/// Lends one buffer at a time to the device: load, sync PRE, let the device work, sync POST, unload.
pub struct Map {
    map: Object,
    /// A box, kept as a pointer because the stack holds one too.
    buffer: Option<NonNull<[u8]>>,
}

// SAFETY: the map owns its buffer.
unsafe impl Send for Map {}

impl Map {
    /// Takes a buffer and gives its bus addresses, which fill the start of `segments`.
    ///
    /// Fails with EBUSY if a buffer is loaded, EINVAL if this one exceeds the tag's size, and EFBIG
    /// if it needs more segments than the tag or `segments` allows.
    #[inline(always)]
    pub fn load<'a>(
        &mut self,
        buffer: Box<[u8]>,
        segments: &'a mut [Segment],
    ) -> Result<&'a [Segment]> {
        if self.buffer.is_some() {
            return Err(Errno::EBUSY);
        }
        let buffer = NonNull::from(Box::leak(buffer));
        let (start, mut count) = (buffer.as_ptr().cast(), segments.len());
        let load = services().dma.map_load;
        // SAFETY: the buffer lives until the unload, and `count` is the room in `segments`.
        let status = unsafe {
            load(
                self.map.0,
                start,
                buffer.len(),
                segments.as_mut_ptr(),
                &mut count,
            )
        };
        if status != Errno::OK {
            // SAFETY: this is the box from above, and the stack did not keep it.
            drop(unsafe { Box::from_raw(buffer.as_ptr()) });
            return Err(status);
        }
        self.buffer = Some(buffer);
        Ok(&segments[..count])
    }

    /// The loaded buffer. The device sees changes after PREWRITE, and its own show after POSTREAD.
    /// Diag counts this call as a use of the bytes, which is wrong between PREREAD and POSTREAD.
    #[inline(always)]
    pub fn buffer(&mut self) -> Option<&mut [u8]> {
        if crate::DIAG {
            // SAFETY: the handle lives as long as `self`.
            unsafe { (services().dma.map_touch)(self.map.0) };
        }
        // SAFETY: the stack writes the buffer only in calls that also need `&mut self`.
        self.buffer.map(|mut buffer| unsafe { buffer.as_mut() })
    }

    /// Hands the buffer to the device, or takes it back.
    #[inline(always)]
    pub fn sync(&mut self, op: SyncOp) {
        // SAFETY: the handle lives as long as `self`.
        unsafe { (services().dma.map_sync)(self.map.0, op) };
        keep_frame(());
    }

    /// Gives the loaded buffer back. This does not sync.
    #[inline(always)]
    pub fn unload(&mut self) -> Option<Box<[u8]>> {
        let buffer = self.buffer.take()?;
        // SAFETY: the handle lives as long as `self`, and after the unload the box is ours alone.
        keep_frame(unsafe {
            (services().dma.map_unload)(self.map.0);
            Some(Box::from_raw(buffer.as_ptr()))
        })
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        self.unload();
        // SAFETY: this is the handle's last use.
        unsafe { (services().dma.map_destroy)(self.map.0) }
    }
}
