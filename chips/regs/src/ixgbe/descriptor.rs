//! Advanced descriptors. Their fields are little-endian, as the supported hosts are.
//!
//! Checked against `ixgbe_type.h` of Linux 6.1 and `base/ixgbe_type.h` of DPDK.

use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The size of every descriptor in bytes.
pub const DESCRIPTOR_SIZE: usize = 16;

/// A receive descriptor as the driver hands it over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RxRead {
    /// The packet buffer.
    pub pkt_addr: u64,
    /// The header buffer. Its lowest bit overlays [`rxd_stat::DD`], so it must be clear.
    pub hdr_addr: u64,
}

/// A receive descriptor as the chip hands it back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct RxWriteback {
    /// The hash's and the frame's type; see [`rxd_info`].
    pub pkt_info: u16,
    /// The split header's length and the coalescing count.
    pub hdr_info: u16,
    /// The RSS hash, if [`rxcsum::PCSD`](super::rxcsum::PCSD) is set.
    pub rss: u32,
    /// See [`rxd_stat`] and [`rxd_err`]. All but DD and EOP is valid only with EOP.
    pub status_error: u32,
    /// The bytes in this descriptor's buffer.
    pub length: u16,
    /// The stripped tag, with [`rxd_stat::VP`].
    pub vlan: u16,
}

/// A transmit descriptor for one buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct TxData {
    /// The buffer.
    pub buffer_addr: u64,
    /// See [`txd_cmd`].
    pub cmd_type_len: u32,
    /// See [`txd_olinfo`]. The chip writes its status here.
    pub olinfo_status: u32,
}

/// A transmit descriptor that loads one of a queue's two offload contexts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct TxContext {
    /// The IP header's length, the Ethernet header's, and the tag; see [`txd_ctx`].
    pub vlan_macip_lens: u32,
    /// For IPsec and FCoE.
    pub seqnum_seed: u32,
    /// [`txd_cmd::DEXT`], [`txd_cmd::DTYP_CTXT`] and the protocols.
    pub type_tucmd_mlhl: u32,
    /// The context's index, the TCP header's length, and the segment size.
    pub mss_l4len_idx: u32,
}

/// Bits of [`RxWriteback::pkt_info`].
pub mod rxd_info {
    /// What was hashed; 0 for nothing.
    pub const RSSTYPE_MASK: u16 = 0x000F;
    /// Hashed: IPv4 addresses and TCP ports.
    pub const RSSTYPE_IPV4_TCP: u16 = 1;
    /// Hashed: IPv4 addresses.
    pub const RSSTYPE_IPV4: u16 = 2;
    /// Hashed: IPv6 addresses and TCP ports.
    pub const RSSTYPE_IPV6_TCP: u16 = 3;
    /// Hashed: IPv6 addresses from extension headers.
    pub const RSSTYPE_IPV6_EX: u16 = 4;
    /// Hashed: IPv6 addresses.
    pub const RSSTYPE_IPV6: u16 = 5;
    /// Hashed: IPv6 addresses from extension headers, and TCP ports.
    pub const RSSTYPE_IPV6_TCP_EX: u16 = 6;
    /// Hashed: IPv4 addresses and UDP ports.
    pub const RSSTYPE_IPV4_UDP: u16 = 7;
    /// Hashed: IPv6 addresses and UDP ports.
    pub const RSSTYPE_IPV6_UDP: u16 = 8;
    /// Hashed: IPv6 addresses from extension headers, and UDP ports.
    pub const RSSTYPE_IPV6_UDP_EX: u16 = 9;
    /// IPv4.
    pub const PKTTYPE_IPV4: u16 = 0x0010;
    /// IPv4 with options.
    pub const PKTTYPE_IPV4_EX: u16 = 0x0020;
    /// IPv6.
    pub const PKTTYPE_IPV6: u16 = 0x0040;
    /// IPv6 with extension headers.
    pub const PKTTYPE_IPV6_EX: u16 = 0x0080;
    /// TCP.
    pub const PKTTYPE_TCP: u16 = 0x0100;
    /// UDP.
    pub const PKTTYPE_UDP: u16 = 0x0200;
    /// SCTP.
    pub const PKTTYPE_SCTP: u16 = 0x0400;
    /// An EtherType filter matched, and the other type bits name it.
    pub const PKTTYPE_ETQF: u16 = 0x8000;
}

/// Status bits of [`RxWriteback::status_error`].
pub mod rxd_stat {
    /// The chip is done with the descriptor.
    pub const DD: u32 = 0x0000_0001;
    /// The frame's last descriptor.
    pub const EOP: u32 = 0x0000_0002;
    /// A flow director filter matched.
    pub const FLM: u32 = 0x0000_0004;
    /// The frame had a VLAN tag.
    pub const VP: u32 = 0x0000_0008;
    /// The checked checksum was UDP's.
    pub const UDPCS: u32 = 0x0000_0010;
    /// The TCP or UDP checksum was checked.
    pub const L4CS: u32 = 0x0000_0020;
    /// The IPv4 checksum was checked.
    pub const IPCS: u32 = 0x0000_0040;
    /// Only an inexact filter passed the frame.
    pub const PIF: u32 = 0x0000_0080;
}

/// Error bits of [`RxWriteback::status_error`].
pub mod rxd_err {
    /// A bad FCS.
    pub const CE: u32 = 0x0100_0000;
    /// A wrong length.
    pub const LE: u32 = 0x0200_0000;
    /// A malformed frame.
    pub const PE: u32 = 0x0800_0000;
    /// An oversized frame.
    pub const OSE: u32 = 0x1000_0000;
    /// An undersized frame.
    pub const USE: u32 = 0x2000_0000;
    /// Any error that spoils the frame.
    pub const FRAME_ERR_MASK: u32 = 0x3B00_0000;
    /// A bad TCP or UDP checksum. An erratum also sets it for UDP without a checksum.
    pub const TCPE: u32 = 0x4000_0000;
    /// A bad IPv4 checksum.
    pub const IPE: u32 = 0x8000_0000;
}

/// Bits of [`TxData::cmd_type_len`].
pub mod txd_cmd {
    /// The buffer's length.
    pub const DTALEN_MASK: u32 = 0x0000_FFFF;
    /// Applies MACsec.
    pub const MAC_LINKSEC: u32 = 0x0004_0000;
    /// Takes a time stamp.
    pub const MAC_TSTAMP: u32 = 0x0008_0000;
    /// The descriptor's type.
    pub const DTYP_MASK: u32 = 0x00F0_0000;
    /// Type: context.
    pub const DTYP_CTXT: u32 = 0x0020_0000;
    /// Type: data.
    pub const DTYP_DATA: u32 = 0x0030_0000;
    /// The frame's last descriptor.
    pub const EOP: u32 = 0x0100_0000;
    /// Appends the FCS.
    pub const IFCS: u32 = 0x0200_0000;
    /// In a legacy descriptor: inserts a checksum.
    pub const IC: u32 = 0x0400_0000;
    /// Asks for a write-back.
    pub const RS: u32 = 0x0800_0000;
    /// An advanced descriptor, not a legacy one.
    pub const DEXT: u32 = 0x2000_0000;
    /// Inserts the context's VLAN tag.
    pub const VLE: u32 = 0x4000_0000;
    /// TCP segmentation.
    pub const TSE: u32 = 0x8000_0000;
}

/// Bits of [`TxData::olinfo_status`].
pub mod txd_olinfo {
    /// The chip is done with the descriptor.
    pub const DD: u32 = 0x0000_0001;
    /// Where the context's index starts.
    pub const IDX_SHIFT: u32 = 4;
    /// Checks the frame against the context.
    pub const CC: u32 = 0x0000_0080;
    /// Inserts the IPv4 checksum.
    pub const IXSM: u32 = 0x0000_0100;
    /// Inserts the TCP, UDP or SCTP checksum.
    pub const TXSM: u32 = 0x0000_0200;
    /// Applies IPsec.
    pub const IPSEC: u32 = 0x0000_0400;
    /// Where the frame's length starts; with TSO, the TCP payload's.
    pub const PAYLEN_SHIFT: u32 = 14;
}

/// Fields of [`TxContext`].
pub mod txd_ctx {
    /// In `vlan_macip_lens`: the IP header's length.
    pub const IPLEN_MASK: u32 = 0x0000_01FF;
    /// In `vlan_macip_lens`: where the Ethernet header's length starts.
    pub const MACLEN_SHIFT: u32 = 9;
    /// In `vlan_macip_lens`: where the tag starts.
    pub const VLAN_SHIFT: u32 = 16;
    /// In `type_tucmd_mlhl`: IPv4, not IPv6.
    pub const TUCMD_IPV4: u32 = 0x0000_0400;
    /// In `type_tucmd_mlhl`: the transport.
    pub const TUCMD_L4T_MASK: u32 = 0x0000_1800;
    /// Transport: UDP.
    pub const TUCMD_L4T_UDP: u32 = 0x0000_0000;
    /// Transport: TCP.
    pub const TUCMD_L4T_TCP: u32 = 0x0000_0800;
    /// Transport: SCTP.
    pub const TUCMD_L4T_SCTP: u32 = 0x0000_1000;
    /// Transport: none of these.
    pub const TUCMD_L4T_RSV: u32 = 0x0000_1800;
    /// In `type_tucmd_mlhl`: FCoE.
    pub const TUCMD_FCOE: u32 = 0x0000_8000;
    /// In `mss_l4len_idx`: where the context's index starts.
    pub const IDX_SHIFT: u32 = 4;
    /// In `mss_l4len_idx`: where the TCP header's length starts.
    pub const L4LEN_SHIFT: u32 = 8;
    /// In `mss_l4len_idx`: where the segment size starts.
    pub const MSS_SHIFT: u32 = 16;
}

const _: () = {
    assert!(size_of::<RxRead>() == DESCRIPTOR_SIZE);
    assert!(size_of::<RxWriteback>() == DESCRIPTOR_SIZE);
    assert!(size_of::<TxData>() == DESCRIPTOR_SIZE);
    assert!(size_of::<TxContext>() == DESCRIPTOR_SIZE);
};
