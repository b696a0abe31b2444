//! The 82599.
//!
//! Offsets are into BAR 0. A register's bits are in the module of the same name. Checked against
//! the ixgbe drivers of Linux 6.1 and DPDK; each file names the sources of its facts.

mod control;
mod descriptor;
pub mod eeprom;
mod extras;
mod filter;
mod interrupt;
mod link;
mod nvm;
mod quirks;
mod receive;
pub mod sfp;
mod stats;
mod transmit;

pub use control::*;
pub use descriptor::*;
pub use extras::*;
pub use filter::*;
pub use interrupt::*;
pub use link::*;
pub use nvm::*;
pub use quirks::*;
pub use receive::*;
pub use stats::*;
pub use transmit::*;

/// Intel's PCI vendor id.
pub const VENDOR_ID: u16 = 0x8086;
/// The 82599ES with SFP+ cages, as on the X520.
pub const DEVICE_ID_SFP: u16 = 0x10FB;
/// Every 82599 whose port is a plain SFP+ cage.
pub const SFP_DEVICE_IDS: [u16; 6] = [DEVICE_ID_SFP, 0x1507, 0x1529, 0x154A, 0x154D, 0x1557];
/// Those with no SFP+ cage.
pub const OTHER_DEVICE_IDS: [u16; 10] = [
    0x10F7, 0x10F8, 0x10F9, 0x10FC, 0x1514, 0x1517, 0x151C, 0x152A, 0x154F, 0x1558,
];

/// Queues in each direction.
pub const QUEUES: usize = 128;
/// The queues that RSS can reach.
pub const RSS_QUEUES: usize = 16;
/// MSI-X vectors.
pub const VECTORS: usize = 64;
/// Exact address filters.
pub const RAR_ENTRIES: usize = 128;
/// Words in each of [`mta`], [`vfta`] and [`uta`].
pub const TABLE_WORDS: usize = 128;
/// Words in [`reta`].
pub const RETA_WORDS: usize = 32;
/// Words in [`rssrk`].
pub const RSSRK_WORDS: usize = 10;
/// Traffic classes, each with a share of the packet buffers.
pub const TRAFFIC_CLASSES: usize = 8;
/// Sets of per-queue counters.
pub const COUNTER_SETS: usize = 16;
/// A ring's address and size are multiples of this.
pub const RING_ALIGN: usize = 128;

const fn element(first: u32, stride: u32, index: usize) -> u32 {
    first + stride * index as u32
}
