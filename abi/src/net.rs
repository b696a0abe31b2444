//! Packets and the interface.

pub use crate::options::{
    Capabilities, CounterSet, Filters, FlowControl, MAX_INTERRUPT_GAP, Mac, Media, RSS_KEY_SIZE,
    RSS_TABLE_SIZE, STANDARD_MTU, Settings, Statistics, Traffic,
};
use crate::{Errno, Handle, Slice};

bitflags::bitflags! {
    /// What a chip is to do to a packet that it sends.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct TxWork: u8 {
        /// Fill in the IPv4 header's checksum, which is zero. IPv6 packets lack this.
        const IP_CHECKSUM = 1;
        /// Complete TCP's checksum, which holds the sum of the pseudo-header.
        const TCP_CHECKSUM = 1 << 1;
        /// Complete UDP's in the same way.
        const UDP_CHECKSUM = 1 << 2;
        /// Cut it into segments. It comes with the checksum flags. The IP length is zero, and is
        /// not in the pseudo-header's sum, unless the driver declares `tso_keeps_length`. The payload is longer than one segment.
        const SEGMENT = 1 << 3;
        /// Insert a VLAN tag after the addresses.
        const INSERT_VLAN = 1 << 4;
    }

    /// What is known about a received packet's checksums. No flag means unchecked.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Checksums: u32 {
        /// The IPv4 header's is right.
        const IP_GOOD = 1;
        /// The IPv4 header's is wrong.
        const IP_BAD = 1 << 1;
        /// TCP's or UDP's is right.
        const L4_GOOD = 1 << 2;
        /// TCP's or UDP's is wrong.
        const L4_BAD = 1 << 3;
    }
}

/// The work on a packet to send. With checksum work, all its headers are in its first segment.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TxOffload {
    /// What to do.
    pub work: TxWork,
    /// With checksum work: the bytes of the Ethernet header, with any tags that are in the frame.
    pub l2_len: u8,
    /// Those of the IP header, with its options or extension headers.
    pub l3_len: u8,
    /// Those of the TCP or UDP header. All three together are at most [`TxOffload::MAX_HEADERS`].
    pub l4_len: u8,
    /// The most payload in a segment.
    pub mss: u16,
    /// The tag to insert: priority, DEI and id.
    pub vlan: u16,
}

impl TxOffload {
    /// The most bytes of headers.
    pub const MAX_HEADERS: usize = 224;

    /// The smallest `mss`, as in FreeBSD's TCP.
    pub const MIN_MSS: u16 = 64;

    /// The bytes before the payload.
    #[inline]
    pub fn headers_len(&self) -> usize {
        usize::from(self.l2_len) + usize::from(self.l3_len) + usize::from(self.l4_len)
    }
}

/// The state of a link.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Link {
    /// In Mbit/s, or 0 when the link is down.
    pub megabits: u32,
    /// Whether both ends may send at once.
    pub full_duplex: bool,
    /// What the two ends have agreed on.
    pub flow_control: FlowControl,
}

impl Link {
    /// No link.
    pub const DOWN: Self = Self {
        megabits: 0,
        full_duplex: false,
        flow_control: FlowControl::empty(),
    };

    /// Whether frames can pass.
    pub fn is_up(self) -> bool {
        self.megabits != 0
    }
}

/// The network calls. A call that takes an mbuf consumes it.
#[repr(C)]
pub struct Services {
    /// The size of this table.
    pub size: usize,

    /// Copies a frame into a new mbuf chain. Returns null when there is no memory.
    pub mbuf_from_bytes: unsafe extern "C" fn(frame: Slice<u8>, checksums: Checksums) -> Handle,
    /// Frees a chain.
    pub mbuf_free: unsafe extern "C" fn(mbuf: Handle),

    /// Passes a received frame up from a port's interface.
    pub input: unsafe extern "C" fn(port: Handle, mbuf: Handle),
    /// Has the driver's `link` method called soon.
    pub request_link_check: unsafe extern "C" fn(port: Handle),

    /// Makes an LRO block that passes packets up from a port's interface, `slots` at a time.
    pub lro_create: unsafe extern "C" fn(port: Handle, slots: u32, lro: *mut Handle) -> Errno,
    /// Offers a received frame for merging.
    pub lro_receive: unsafe extern "C" fn(lro: Handle, mbuf: Handle),
    /// Passes up all that a block holds.
    pub lro_flush: unsafe extern "C" fn(lro: Handle),
    /// Destroys a block, and frees the packets that it holds.
    pub lro_destroy: unsafe extern "C" fn(lro: Handle),
}
