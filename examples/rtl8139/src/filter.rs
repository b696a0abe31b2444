//! What is received: one unicast address, and groups by a hash table of 64 bits.

use kpi::Bar;
use kpi::net::{Filters, Mac};

use crate::regs::{GROUPS, RX_CONFIG, rx_config};

/// With more than these, the table would let most others through as well.
pub const MOST_GROUPS: usize = 32;

const ETHERNET_POLYNOMIAL: u32 = 0x04c1_1db7;

/// The top six bits of the CRC of an address, whose bytes go on the wire lowest bit first.
fn hash(group: &Mac) -> u32 {
    let take_byte = |crc: u32, byte: &u8| {
        let shift = |crc: u32, _| (crc << 1) ^ ((crc >> 31) * ETHERNET_POLYNOMIAL);
        (0..8).fold(crc ^ u32::from(*byte).reverse_bits(), shift)
    };
    group.iter().fold(u32::MAX, take_byte) >> 26
}

/// Each register is written once, so a frame that passes before and after passes in between.
pub fn set(bar: &Bar, filters: &Filters<'_>) {
    let takes_all_groups =
        filters.promiscuous || filters.all_multicast || filters.multicast.len() > MOST_GROUPS;
    let table = match takes_all_groups {
        true => u64::MAX,
        false => (filters.multicast.iter()).fold(0, |table, group| table | 1 << hash(group)),
    };
    bar.write(GROUPS, table as u32);
    bar.write(GROUPS + 4, (table >> 32) as u32);

    let mut config =
        rx_config::USUAL | rx_config::OWN_ADDRESS | rx_config::BROADCAST | rx_config::GROUPS;
    if filters.promiscuous || !filters.unicast.is_empty() {
        config |= rx_config::ALL_UNICAST;
    }
    bar.write(RX_CONFIG, config);
}
