//! Tags, maps and rings, after FreeBSD's bus_dma.

use crate::classic::Fragment;
use crate::{Errno, Handle, Slice};

/// What a device demands of the memory that it is given.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The first segment starts at a multiple of this power of two.
    pub alignment: u64,
    /// No segment crosses a multiple of this power of two. 0 is no boundary.
    pub boundary: u64,
    /// The device cannot reach addresses above this, up to and including `high_address`.
    pub low_address: u64,
    /// The top of the window that the device cannot reach.
    pub high_address: u64,
    /// The most bytes in one load.
    pub max_size: u64,
    /// The most segments in one load.
    pub max_segments: u32,
    /// The most bytes in one segment.
    pub max_segment_size: u64,
}

impl Limits {
    /// No demands.
    pub const NONE: Self = Self {
        alignment: 1,
        boundary: 0,
        low_address: u64::MAX,
        high_address: u64::MAX,
        max_size: u64::MAX,
        max_segments: u32::MAX,
        max_segment_size: u64::MAX,
    };
}

/// A run of bytes as the device sees it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Segment {
    /// The bus address.
    pub address: u64,
    /// In bytes.
    pub len: u32,
}

bitflags::bitflags! {
    /// Hand-overs of a buffer, named from the side of host memory: sending is a write.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct SyncOp: u32 {
        /// Before the device writes the buffer.
        const PREREAD = 1;
        /// After the device wrote it, before the CPU looks.
        const POSTREAD = 2;
        /// After the CPU wrote it, before the device reads.
        const PREWRITE = 4;
        /// After the device read it.
        const POSTWRITE = 8;
    }
}

/// Memory that CPU and device use at once. It is zeroed and page-aligned.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Ring {
    /// The stack's object.
    pub handle: Handle,
    /// Where the CPU finds it.
    pub memory: *mut u8,
    /// In bytes.
    pub size: usize,
    /// If set, called before each access, so that a model's device and scheduler get their turn.
    pub on_access: Option<extern "C" fn()>,
}

/// The DMA calls.
#[repr(C)]
pub struct Services {
    /// The size of this table.
    pub size: usize,

    /// Makes a tag for a port's device.
    pub tag_create:
        unsafe extern "C" fn(port: Handle, limits: *const Limits, tag: *mut Handle) -> Errno,
    /// Makes a tag that also obeys the alignment, boundary and window of its parent.
    pub tag_derive:
        unsafe extern "C" fn(parent: Handle, limits: *const Limits, tag: *mut Handle) -> Errno,
    /// Destroys a tag.
    pub tag_destroy: unsafe extern "C" fn(tag: Handle),

    /// Makes a map.
    pub map_create: unsafe extern "C" fn(tag: Handle, map: *mut Handle) -> Errno,
    /// Loads a buffer, which stays lent until the unload. The stack writes it only in a sync or the unload.
    /// `count` holds the room in `segments` before the call, and the number used after it.
    pub map_load: unsafe extern "C" fn(
        map: Handle,
        buffer: *mut u8,
        len: usize,
        segments: *mut Segment,
        count: *mut usize,
    ) -> Errno,
    /// Hands a loaded buffer over, or takes it back.
    pub map_sync: unsafe extern "C" fn(map: Handle, op: SyncOp),
    /// Unloads a map. This does not sync.
    pub map_unload: unsafe extern "C" fn(map: Handle),
    /// Destroys a map.
    pub map_destroy: unsafe extern "C" fn(map: Handle),

    /// Allocates and maps a ring, as one segment.
    pub ring_alloc: unsafe extern "C" fn(tag: Handle, size: usize, ring: *mut Ring) -> Errno,
    /// A ring's bus address. The stack notes who asked.
    pub ring_address: unsafe extern "C" fn(ring: Handle) -> u64,
    /// Unmaps and frees a ring from `ring_alloc`.
    pub ring_free: unsafe extern "C" fn(ring: Handle),

    // The rest only tell the diag build what a driver does. A module may leave any of them out,
    // and the checks that need them then do not run.
    /// The driver names this tag together with this map, as each of FreeBSD's calls does.
    pub map_check_tag: unsafe extern "C" fn(map: Handle, tag: Handle),
    /// The CPU is about to use a map's loaded buffer.
    pub map_touch: unsafe extern "C" fn(map: Handle),
    /// These bytes have been written at an offset in a ring. A module that reports any access to a
    /// ring reports all, and its barriers too.
    pub ring_wrote: unsafe extern "C" fn(ring: Handle, offset: usize, bytes: Slice<u8>),
    /// These bytes, all of one descriptor, have been read at an offset in a ring.
    pub ring_read: unsafe extern "C" fn(ring: Handle, offset: usize, bytes: Slice<u8>),
    /// The thread has ordered its later reads after its earlier ones.
    pub read_barrier: extern "C" fn(),
    /// The thread has ordered its later writes, those to registers included, after its earlier ones.
    pub write_barrier: extern "C" fn(),

    /// Allocates a tag's largest size as a ring, with a map that owns it. A load of such memory,
    /// through any map, gives the ring's own addresses.
    pub memory_alloc:
        unsafe extern "C" fn(tag: Handle, memory: *mut *mut u8, map: *mut Handle) -> Errno,
    /// Frees both.
    pub memory_free: unsafe extern "C" fn(memory: *mut u8, map: Handle),
    /// As `map_load`, for several buffers. A map that is loaded is unloaded first.
    pub map_load_list: unsafe extern "C" fn(
        map: Handle,
        buffers: Slice<Fragment>,
        segments: *mut Segment,
        count: *mut usize,
    ) -> Errno,
}
