//! DMA of a driver's own, beyond the rings and buffers that the framework provides.

use core::ops::Deref;
use core::ptr::NonNull;

pub use abi::dma::{Limits, Segment, SyncOp};

use crate::module::{Object, create, keep_frame, services};
use crate::{Descriptor, Errno, Port, Result, Ring};

/// A set of [`Limits`], from which maps and rings are made.
///
/// ```no_run
/// # fn example(port: &kpi::Port) -> kpi::Result<()> {
/// use kpi::dma::{Limits, Tag};
///
/// // The chip drives 32 bits of address, and takes a command in one piece.
/// let chip = Tag::new(port, Limits { low_address: u32::MAX.into(), ..Limits::NONE })?;
/// let commands = chip.derive(Limits { alignment: 64, max_segments: 1, ..Limits::NONE })?;
/// let map = commands.create_map()?;
/// # Ok(()) }
/// ```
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
        // SAFETY: the stack's rings start on a page, and only its owner's drop frees this one.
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
///
/// ```no_run
/// # fn example(tag: &kpi::dma::Tag, registers: &kpi::Bar) -> kpi::Result<()> {
/// # const EVENTS_LOW: u32 = 0; const EVENTS_HIGH: u32 = 4; const EVENTS_ON: u32 = 8;
/// let events = tag.alloc_ring::<[u32; 4]>(64)?;
/// let base = events.bus_address();
/// registers.write(EVENTS_LOW, base as u32);
/// registers.write(EVENTS_HIGH, (base >> 32) as u32);
/// registers.write(EVENTS_ON, 1);
///
/// // The read makes sure that the write has arrived before the memory goes.
/// registers.write(EVENTS_ON, 0);
/// registers.read(EVENTS_ON);
/// drop(events);
/// # Ok(()) }
/// ```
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
///
/// ```no_run
/// # fn example(tag: &kpi::dma::Tag) -> kpi::Result<()> {
/// use kpi::dma::{Segment, SyncOp};
/// use kpi::memory::try_slice;
/// # fn have_chip_fill(_: u64) -> kpi::Result<()> { Ok(()) }
///
/// let (mut map, mut room) = (tag.create_map()?, [Segment::default()]);
/// let segments = map.load(try_slice(256, |_| Ok(0))?, &mut room)?;
/// map.sync(SyncOp::PREREAD);
/// have_chip_fill(segments[0].address)?;
/// map.sync(SyncOp::POSTREAD);
/// let reply = map.unload().expect("it is loaded");
/// # Ok(()) }
/// ```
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
        // SAFETY: a box always bounces, so the device never writes it. The stack does so only in
        // calls that also need `&mut self`.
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
