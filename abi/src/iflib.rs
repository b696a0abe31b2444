//! The methods of a driver, after FreeBSD's iflib. The framework owns buffers, maps and locks.
//!
//! # Who may run at once
//! - Control methods never overlap each other.
//! - The methods of one TX queue, or of one RX queue, never overlap each other, nor `init`, `stop`,
//!   `queues_alloc` or `queues_free`.
//! - Interrupt methods may run at any time between `queues_alloc` and `queues_free`.
//!
//! # Order
//! `attach_pre`, `queues_alloc`, `attach_post`; any number of `init` and `stop` pairs; `detach`,
//! `queues_free`, `release`. Once `attach_pre` has succeeded, the last three always run, even if
//! attach fails. `stop` also follows an `init` that failed. `suspend` and `resume` come in pairs
//! while the chip is stopped, and nothing comes between them.

use crate::dma::{Ring, Segment};
use crate::net::{
    Capabilities, Checksums, CounterSet, Filters, Link, Media, Settings, Statistics, TxOffload,
};
use crate::plain::PlainMethods;
use crate::{Errno, Handle, Slice};

/// The most descriptors that one received frame may fill.
pub const MAX_RX_FRAGMENTS: usize = 64;

/// The ring sizes that a chip accepts, in descriptors.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RingSizes {
    /// The smallest.
    pub min: u32,
    /// The largest.
    pub max: u32,
    /// The size used unless a tunable says otherwise.
    pub default: u32,
    /// Every size is a multiple of this.
    pub multiple: u32,
}

/// What a driver tells the framework about its chip.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Config {
    /// The factory address.
    pub mac: [u8; 6],
    /// What the driver implements.
    pub capabilities: Capabilities,
    /// The most pairs of TX and RX queues. Without MSI-X one pair is used.
    pub max_queues: u32,
    /// The pairs used unless a tunable says otherwise.
    pub default_queues: u32,
    /// Whether the driver can use MSI.
    pub msi: bool,
    /// Whether the driver can use MSI-X.
    pub msix: bool,
    /// The sizes of a TX ring.
    pub tx_sizes: RingSizes,
    /// The sizes of an RX ring.
    pub rx_sizes: RingSizes,
    /// How many bits of a bus address the chip drives.
    pub address_bits: u32,
    /// The most segments in one frame to send.
    pub tx_max_segments: u32,
    /// The most bytes in one such segment.
    pub tx_max_segment_size: u32,
    /// The most descriptors that a frame needs beyond one for each segment.
    pub tx_extra_descriptors: u32,
    /// The largest MTU. 0 means 1500.
    pub max_mtu: u32,
    /// The most bytes in a TSO packet, headers included.
    pub tso_max_size: u32,
    /// The most segments of memory in a TSO packet.
    pub tso_max_segments: u32,
    /// The media that can be chosen, besides [`Media::AUTO`].
    pub media: Media,
    /// How many of [`Filters::unicast`] the chip can tell from other addresses.
    pub unicast_filters: u32,
    /// How many of [`Filters::multicast`] the driver takes before it accepts all groups.
    pub multicast_filters: u32,
    /// The first [`Settings::interrupt_gap`].
    pub interrupt_gap: u32,
    /// Whether a TSO packet keeps its IP length, which is then in the pseudo-header's sum too.
    /// Chips that read the headers for themselves need that.
    pub tso_keeps_length: bool,
    /// The parts of [`Statistics`] that the chip does not count. They stay 0.
    pub uncounted: CounterSet,
}

/// The most rings in a [`QueueSet`].
pub const MAX_SET_RINGS: usize = 8;

/// One ring of a [`QueueSet`].
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RingSpec {
    /// Its descriptors.
    pub slots: u32,
    /// The bytes in each, or 0 if that is not known. Descriptors are then not inspected.
    pub descriptor_size: u32,
    /// Its size, with whatever the driver keeps after the descriptors.
    pub bytes: u32,
}

/// The rings of one TX or RX queue.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueSet {
    /// How many of `rings` are used.
    pub count: u32,
    /// The first whose descriptors point to buffers. Those before it report completions, and then
    /// receive buffers may come back in any order.
    pub first_buffered: u32,
    /// How many in a row do: 1 for TX, and the free lists for RX.
    pub buffered: u32,
    /// In the order in which [`Driver::queues_alloc`] gets them.
    pub rings: [RingSpec; MAX_SET_RINGS],
}

impl QueueSet {
    /// One ring of descriptors.
    pub fn plain(slots: u32, descriptor_size: u32) -> Self {
        let mut set = Self {
            count: 1,
            buffered: 1,
            ..Self::default()
        };
        set.rings[0] = RingSpec {
            slots,
            descriptor_size,
            bytes: slots * descriptor_size,
        };
        set
    }

    /// Those that are used.
    pub fn rings(&self) -> &[RingSpec] {
        &self.rings[..self.count as usize]
    }

    /// Those whose descriptors point to buffers.
    pub fn buffered_rings(&self) -> &[RingSpec] {
        &self.rings()[self.first_buffered as usize..][..self.buffered as usize]
    }
}

bitflags::bitflags! {
    /// What the framework does to a packet's headers, unlike what `TxWork` describes.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct TxFixes: u32 {
        /// It fills in the IPv4 header's checksum, but not in a packet to segment.
        const IP_CHECKSUM = 1;
        /// A packet to segment has its whole IP length, but not in the pseudo-header's sum.
        const TSO_WHOLE_LENGTH = 1 << 1;
        /// Over IPv4 it has the length of one full segment instead.
        const TSO_SEGMENT_LENGTH = 1 << 2;
    }

    /// What a driver has asked for, along with a look at the link.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Requests: u32 {
        /// A `stop` and an `init`.
        const RESET = 1;
        /// Service of all queues, and then `interrupt_rearm` for each vector.
        const QUEUES = 1 << 1;
    }
}

/// What a driver in FreeBSD's manner adds to its [`Config`]. It has read the tunables and sized its
/// rings itself, and their sizes are powers of two.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Details {
    /// The rings of each TX queue.
    pub tx: QueueSet,
    /// The rings of each RX queue.
    pub rx: QueueSet,
    /// The most pairs of queues that it is now set up for.
    pub queue_limit: u32,
    /// How it wants headers.
    pub tx_fixes: TxFixes,
    /// Shorter frames are padded to this many bytes.
    pub tx_min_frame: u32,
}

/// How a port signals interrupts.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InterruptMode(pub u32);

impl InterruptMode {
    /// The legacy line. Vector 0 serves everything.
    pub const INTX: Self = Self(0);
    /// One message. Vector 0 serves everything.
    pub const MSI: Self = Self(1);
    /// Vector `n` serves queue pair `n`, and the vector after the last pair serves the link.
    pub const MSIX: Self = Self(2);
}

/// What the framework chose, within the driver's [`Config`].
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The kind of interrupt.
    pub interrupts: InterruptMode,
    /// The pairs of TX and RX queues.
    pub queues: u32,
    /// The descriptors in each TX ring.
    pub tx_slots: u32,
    /// The descriptors in each RX ring.
    pub rx_slots: u32,
}

bitflags::bitflags! {
    /// The work that an interrupt asks for. None means that it was not this device's.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Causes: u32 {
        /// The vector's queues need service.
        const QUEUES = 1;
        /// The link may have changed.
        const LINK = 2;
    }
}

/// A frame to send.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TxPacket {
    /// Its bytes, in order.
    pub segments: Slice<Segment>,
    /// Their total.
    pub len: u32,
    /// What the chip is to do to it.
    pub offload: TxOffload,
    /// The bytes of its first buffer, for reading.
    pub head: Slice<u8>,
    /// Set by the driver: the slot after the last one that it filled.
    pub next_slot: u32,
}

/// The part of a received frame that one descriptor holds.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct RxFragment {
    /// The buffer's id, which without a completion queue is its descriptor's index in the ring.
    pub slot: u16,
    /// The bytes of its buffer that belong to the frame; may be 0.
    pub len: u16,
    /// The free list that the buffer is from.
    pub list: u8,
}

/// A received frame, filled in by the driver.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct RxPacket {
    /// The chip's verdicts.
    pub checksums: Checksums,
    /// The RSS hash, if `has_hash`.
    pub hash: u32,
    /// Whether the chip computed a hash.
    pub has_hash: bool,
    /// The tag that the chip took out, if `has_vlan`.
    pub vlan: u16,
    /// Whether it took one out.
    pub has_vlan: bool,
    /// The frame is damaged: the framework counts an error and drops it.
    pub damaged: bool,
    /// How many bytes of the first fragment come before the frame.
    pub padding: u8,
    /// How many of `fragments` are used.
    pub fragment_count: u16,
    /// Each descriptor that the frame used, in ring order.
    pub fragments: [RxFragment; MAX_RX_FRAGMENTS],
}

impl RxPacket {
    /// A record with nothing filled in.
    pub const EMPTY: Self = Self {
        checksums: Checksums::empty(),
        hash: 0,
        has_hash: false,
        vlan: 0,
        has_vlan: false,
        damaged: false,
        padding: 0,
        fragment_count: 0,
        fragments: [RxFragment {
            slot: 0,
            len: 0,
            list: 0,
        }; MAX_RX_FRAGMENTS],
    };
}

/// Names a method to [`Driver::locate`].
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Method(pub u32);

impl Method {
    /// [`Driver::attach_pre`].
    pub const ATTACH_PRE: Self = Self(0);
    /// [`Driver::detach`].
    pub const DETACH: Self = Self(1);
    /// [`Driver::tx_encap`].
    pub const TX_ENCAP: Self = Self(2);
    /// [`Driver::tx_flush`].
    pub const TX_FLUSH: Self = Self(3);
    /// [`Driver::tx_completed`].
    pub const TX_COMPLETED: Self = Self(4);
    /// [`Driver::rx_receive`].
    pub const RX_RECEIVE: Self = Self(5);
    /// [`Driver::rx_refill`].
    pub const RX_REFILL: Self = Self(6);
    /// [`Driver::rx_flush`].
    pub const RX_FLUSH: Self = Self(7);
    /// [`Driver::init`].
    pub const INIT: Self = Self(8);
    /// [`Driver::stop`].
    pub const STOP: Self = Self(9);
    /// [`Driver::tick`].
    pub const TICK: Self = Self(10);
    /// [`Driver::interrupt_filter`].
    pub const INTERRUPT_FILTER: Self = Self(11);
    /// [`Driver::interrupt_rearm`].
    pub const INTERRUPT_REARM: Self = Self(12);
    /// [`Driver::link`].
    pub const LINK: Self = Self(13);
    /// [`Driver::set_filters`].
    pub const SET_FILTERS: Self = Self(14);
    /// [`Driver::statistics`].
    pub const STATISTICS: Self = Self(15);
    /// [`Driver::suspend`].
    pub const SUSPEND: Self = Self(16);
    /// [`Driver::resume`].
    pub const RESUME: Self = Self(17);
}

/// A driver's methods. `softc` is what `attach_pre` returned.
#[repr(C)]
pub struct Driver {
    /// The size of this table.
    pub size: usize,
    /// The bytes in a TX descriptor.
    pub tx_descriptor_size: u32,
    /// The bytes in an RX descriptor.
    pub rx_descriptor_size: u32,
    /// The address of the author's own code for a method, so that a finding can point at it.
    pub locate: extern "C" fn(method: Method) -> usize,

    /// Takes the chip over and describes it. A failure leaves nothing behind.
    pub attach_pre:
        unsafe extern "C" fn(port: Handle, config: *mut Config, softc: *mut Handle) -> Errno,
    /// Takes the rings, queue by queue, which stay valid until `queues_free` returns.
    pub queues_alloc: unsafe extern "C" fn(
        softc: Handle,
        plan: *const Plan,
        tx: Slice<Ring>,
        rx: Slice<Ring>,
    ) -> Errno,
    /// The last step of attach.
    pub attach_post: unsafe extern "C" fn(softc: Handle) -> Errno,
    /// Lets go of the chip.
    pub detach: unsafe extern "C" fn(softc: Handle),
    /// Forgets the rings.
    pub queues_free: unsafe extern "C" fn(softc: Handle),
    /// Frees `softc`.
    pub release: unsafe extern "C" fn(softc: Handle),

    /// Starts the chip on zeroed, empty rings.
    pub init: unsafe extern "C" fn(softc: Handle, settings: *const Settings) -> Errno,
    /// Stops all DMA.
    pub stop: unsafe extern "C" fn(softc: Handle),
    /// Reads the link's state.
    pub link: unsafe extern "C" fn(softc: Handle) -> Link,
    /// Called twice a second while the interface is up.
    pub tick: unsafe extern "C" fn(softc: Handle),
    /// Replaces the filters of a running chip. It follows each `init`, and each change.
    pub set_filters: unsafe extern "C" fn(softc: Handle, filters: *const Filters),
    /// Reads the totals since attach, whether the chip is running or not.
    pub statistics: unsafe extern "C" fn(softc: Handle, totals: *mut Statistics),
    /// Prepares for a loss of power.
    pub suspend: unsafe extern "C" fn(softc: Handle) -> Errno,
    /// Takes the chip over again. Only its PCI configuration has been put back.
    pub resume: unsafe extern "C" fn(softc: Handle) -> Errno,

    /// Reads and acknowledges the causes of an interrupt.
    pub interrupt_filter: unsafe extern "C" fn(softc: Handle, vector: u32) -> Causes,
    /// Unmasks one vector after its service.
    pub interrupt_rearm: unsafe extern "C" fn(softc: Handle, vector: u32),
    /// Unmasks all interrupts.
    pub interrupts_enable: unsafe extern "C" fn(softc: Handle),
    /// Masks all interrupts.
    pub interrupts_disable: unsafe extern "C" fn(softc: Handle),

    /// Writes the descriptors of `count` frames from `slot` on. There is room for all.
    /// Returns how many it wrote; the frame after those is one that the chip cannot send.
    pub tx_encap: unsafe extern "C" fn(
        softc: Handle,
        queue: u32,
        slot: u32,
        packets: *mut TxPacket,
        count: u32,
    ) -> u32,
    /// Hands the chip all descriptors before `slot`.
    pub tx_flush: unsafe extern "C" fn(softc: Handle, queue: u32, slot: u32),
    /// How many of the `in_flight` descriptors from `slot` on the chip is done with.
    pub tx_completed:
        unsafe extern "C" fn(softc: Handle, queue: u32, slot: u32, in_flight: u32) -> u32,

    /// Describes up to `count` whole frames in the `posted` descriptors from `slot` on, of the first
    /// free list. Returns how many.
    pub rx_receive: unsafe extern "C" fn(
        softc: Handle,
        queue: u32,
        slot: u32,
        posted: u32,
        packets: *mut RxPacket,
        count: u32,
    ) -> u32,
    /// Writes a descriptor for each buffer, from `slot` on in a free list. `ids` are theirs.
    pub rx_refill: unsafe extern "C" fn(
        softc: Handle,
        queue: u32,
        list: u32,
        slot: u32,
        buffers: Slice<u64>,
        ids: Slice<u16>,
    ),
    /// Hands the chip all descriptors before `slot`.
    pub rx_flush: unsafe extern "C" fn(softc: Handle, queue: u32, list: u32, slot: u32),

    /// What FreeBSD's drivers need besides, or null.
    pub extras: *const Extras,
    /// Shorter forms of two methods, or null.
    pub plain: *const PlainMethods,
}

// SAFETY: a table and all that it points to are never written.
#[allow(unsafe_code)]
unsafe impl Sync for Driver {}

/// More methods of a [`Driver`]. All but `served_queue` are control methods. A driver that has them
/// also gets `set_filters` before each `init`, and has one switch for both kinds of RX checksum.
#[repr(C)]
pub struct Extras {
    /// Follows `attach_pre`. The table's descriptor sizes are then not used.
    pub details: unsafe extern "C" fn(softc: Handle, details: *mut Details),
    /// Follows `attach_post`, and gives [`Config::media`] and [`Config::max_mtu`] anew.
    pub limits: unsafe extern "C" fn(softc: Handle, media: *mut Media, max_mtu: *mut u32),
    /// The pair that a vector serves. Any other number stands for all.
    pub served_queue: unsafe extern "C" fn(softc: Handle, vector: u32) -> u32,
    /// Gives what was asked for since the last call. It follows a `link` that was asked for.
    pub take_requests: unsafe extern "C" fn(softc: Handle) -> Requests,
    /// Comes before the watchdog's `stop` and `init`.
    pub watchdog: unsafe extern "C" fn(softc: Handle),
}
