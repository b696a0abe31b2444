//! What an interface can do, and how it is set.

use crate::Slice;

/// An Ethernet address.
pub type Mac = [u8; 6];

/// The length of an RSS key.
pub const RSS_KEY_SIZE: usize = 40;

/// The entries of an RSS table.
pub const RSS_TABLE_SIZE: usize = 128;

/// The MTU that every driver has.
pub const STANDARD_MTU: u32 = 1500;

/// The most that [`Settings::interrupt_gap`] can be.
pub const MAX_INTERRUPT_GAP: u32 = 1000;

bitflags::bitflags! {
    /// What a driver implements. Whatever it declares must work.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Capabilities: u32 {
        /// The chip verifies IPv4 headers, and TCP and UDP over IPv4.
        const RX_CHECKSUM = 1;
        /// It spreads flows over queues by [`Settings::rss_key`] and [`Settings::rss_table`], and
        /// reports the hash. With one queue it need not.
        const RSS = 1 << 1;
        /// It verifies TCP and UDP over IPv6.
        const RX_CHECKSUM_IPV6 = 1 << 2;
        /// It fills in the checksums of IPv4 headers, and of TCP and UDP over IPv4.
        const TX_CHECKSUM = 1 << 3;
        /// It fills in those of TCP and UDP over IPv6.
        const TX_CHECKSUM_IPV6 = 1 << 4;
        /// It cuts TCP packets over IPv4 into segments.
        const TSO4 = 1 << 5;
        /// It cuts TCP packets over IPv6 into segments.
        const TSO6 = 1 << 6;
        /// It takes the outer 802.1Q tag out of a received frame, and reports it.
        const VLAN_STRIP = 1 << 7;
        /// It puts a tag into a frame that it sends.
        const VLAN_INSERT = 1 << 8;
        /// It drops tagged frames that are not of [`Filters::vlans`].
        const VLAN_FILTER = 1 << 9;
        /// Received frames are passed up with their FCS.
        const KEEP_FCS = 1 << 10;
        /// What is sent comes back from the PHY or the MAC, and the link is up without a cable.
        const LOOPBACK = 1 << 11;
        /// TCP segments are merged. The framework does that, for every driver.
        const LRO = 1 << 12;

        /// The driver obeys [`Filters`], and [`Settings::mac`] may differ from the factory address.
        const FILTERS = 1 << 16;
        /// It obeys [`Settings::flow_control`].
        const FLOW_CONTROL = 1 << 17;
        /// It obeys [`Settings::interrupt_gap`].
        const MODERATION = 1 << 18;
        /// It reports the chip's [`Statistics`].
        const STATISTICS = 1 << 19;
        /// It brings the chip back after a loss of power.
        const SUSPEND = 1 << 20;
    }

    /// Speeds and duplexes.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct Media: u32 {
        /// 10 Mbit/s, half duplex.
        const M10_HALF = 1;
        /// 10 Mbit/s, full duplex.
        const M10_FULL = 1 << 1;
        /// 100 Mbit/s, half duplex.
        const M100_HALF = 1 << 2;
        /// 100 Mbit/s, full duplex.
        const M100_FULL = 1 << 3;
        /// 1 Gbit/s, full duplex.
        const G1_FULL = 1 << 4;
        /// 10 Gbit/s, full duplex.
        const G10_FULL = 1 << 5;
    }

    /// The use of IEEE 802.3x pause frames.
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct FlowControl: u32 {
        /// The chip stops sending when it is told to.
        const RX = 1;
        /// It tells its partner to stop when it runs out of room.
        const TX = 1 << 1;
    }

    /// Some of the fields of [`Statistics`].
    #[repr(transparent)]
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
    pub struct CounterSet: u32 {
        /// `crc_errors`.
        const CRC_ERRORS = 1;
        /// `runts`.
        const RUNTS = 1 << 1;
        /// `giants`.
        const GIANTS = 1 << 2;
        /// `missed`.
        const MISSED = 1 << 3;
        /// `rx.frames`.
        const RX_FRAMES = 1 << 4;
        /// `rx.bytes`.
        const RX_BYTES = 1 << 5;
        /// `rx.broadcast`.
        const RX_BROADCAST = 1 << 6;
        /// `rx.multicast`.
        const RX_MULTICAST = 1 << 7;
        /// `rx.by_size`.
        const RX_BY_SIZE = 1 << 8;
        /// `rx.xoff`.
        const RX_XOFF = 1 << 9;
        /// `rx.xon`.
        const RX_XON = 1 << 10;
        /// `tx.frames`.
        const TX_FRAMES = 1 << 11;
        /// `tx.bytes`.
        const TX_BYTES = 1 << 12;
        /// `tx.broadcast`.
        const TX_BROADCAST = 1 << 13;
        /// `tx.multicast`.
        const TX_MULTICAST = 1 << 14;
        /// `tx.by_size`.
        const TX_BY_SIZE = 1 << 15;
        /// `tx.xoff`.
        const TX_XOFF = 1 << 16;
        /// `tx.xon`.
        const TX_XON = 1 << 17;
    }
}

impl Capabilities {
    /// Those that a user can switch on and off.
    pub const SWITCHES: Self = Self::from_bits_truncate(0xffff);

    /// The switches that start off.
    pub const OFF_AT_FIRST: Self = Self::VLAN_FILTER
        .union(Self::KEEP_FCS)
        .union(Self::LOOPBACK);
}

impl Media {
    /// The best that both ends of the cable can do.
    pub const AUTO: Self = Self::empty();

    /// The Mbit/s of a single medium, and whether it is full duplex.
    pub fn speed(self) -> Option<(u32, bool)> {
        Some(match self {
            Self::M10_HALF => (10, false),
            Self::M10_FULL => (10, true),
            Self::M100_HALF => (100, false),
            Self::M100_FULL => (100, true),
            Self::G1_FULL => (1000, true),
            Self::G10_FULL => (10_000, true),
            _ => return None,
        })
    }
}

/// How an interface is to work. A change while it is up stops it and starts it again.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Settings {
    /// The address to receive on, besides broadcast.
    pub mac: Mac,
    /// The most bytes after the Ethernet header and one VLAN tag.
    pub mtu: u32,
    /// The size of each receive buffer. A longer frame fills several.
    pub rx_buffer_size: u32,
    /// Those of [`Capabilities::SWITCHES`] that are on.
    pub capabilities: Capabilities,
    /// [`Media::AUTO`], or the only medium to link with.
    pub media: Media,
    /// What to offer the link partner.
    pub flow_control: FlowControl,
    /// The least time between two interrupts for a queue, in microseconds. 0 is no limit.
    pub interrupt_gap: u32,
    /// The Toeplitz key, first byte first. It hashes the addresses of IP packets, with the ports
    /// for TCP. For UDP the ports are optional.
    #[cfg_attr(feature = "serde", serde(with = "serde_bytes"))]
    pub rss_key: [u8; RSS_KEY_SIZE],
    /// The queue for each value of a hash's low seven bits.
    #[cfg_attr(feature = "serde", serde(with = "serde_bytes"))]
    pub rss_table: [u8; RSS_TABLE_SIZE],
}

impl Settings {
    /// The longest frame, with its header and without VLAN tag or FCS.
    pub fn max_frame_size(&self) -> u32 {
        self.mtu + 14
    }
}

/// What to receive, besides broadcast and [`Settings::mac`].
///
/// A list may be longer than the chip's table. The driver then takes all unicast, or all multicast.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Filters {
    /// Every frame, of every VLAN.
    pub promiscuous: bool,
    /// Every multicast frame.
    pub all_multicast: bool,
    /// More addresses of the interface's own.
    pub unicast: Slice<Mac>,
    /// Groups. A hash table may let a few others through.
    pub multicast: Slice<Mac>,
    /// VLAN ids, which count while [`Capabilities::VLAN_FILTER`] is on.
    pub vlans: Slice<u16>,
}

/// What a chip has counted in one direction. Only sound frames that passed the filters count, and
/// pause frames only as such.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Traffic {
    /// Frames. Each segment of a TSO packet is one.
    pub frames: u64,
    /// Their bytes as on the wire, from the address to the FCS.
    pub bytes: u64,
    /// Those to the broadcast address.
    pub broadcast: u64,
    /// Those to any other group.
    pub multicast: u64,
    /// Those of 64, up to 127, 255, 511 and 1023, and of more bytes, with their FCS.
    pub by_size: [u64; 6],
    /// Pause frames that ask for a pause.
    pub xoff: u64,
    /// Pause frames that end one.
    pub xon: u64,
}

/// What a chip has counted since attach. Nothing in it ever goes down.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Statistics {
    /// What it took in.
    pub rx: Traffic,
    /// What it sent.
    pub tx: Traffic,
    /// Frames with a wrong FCS.
    pub crc_errors: u64,
    /// Frames of under 64 bytes.
    pub runts: u64,
    /// Frames that were too long for the chip as it was set.
    pub giants: u64,
    /// Sound frames that were dropped for want of room. They are not in `rx.frames`.
    pub missed: u64,
}
