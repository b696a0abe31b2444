//! Mbufs, interfaces, the preparation of offloads, and software LRO.

pub mod buffers;
mod cluster;
mod ifnet;
pub mod lro;
mod mbuf;
pub mod offload;
mod options;
pub mod software;

pub use abi::net::{
    Capabilities, Checksums, FlowControl, Link, Mac, Media, Settings, Statistics, TxOffload, TxWork,
};
pub use cluster::{CLUSTER_SIZE, Cluster};
pub use ifnet::{Counters, Ifnet, Input, Methods, Receiver};
pub use mbuf::{Mbuf, PacketHeader};
pub use options::{Abilities, Filters};

/// The bytes of an Ethernet header.
pub const ETHER_HEADER_SIZE: usize = 14;

/// The bytes of an 802.1Q tag.
pub const VLAN_TAG_SIZE: usize = 4;

/// The bytes of a frame check sequence.
pub const FCS_SIZE: usize = 4;
