//! Registers and descriptors. Each register must be accessed with its own width.

use kpi::Bar;

/// Two words, of which the second has two bytes.
pub const ADDRESS: u32 = 0x00;
/// Two words: one bit for each hash of a group.
pub const GROUPS: u32 = 0x08;
/// Two words: where to copy the counters to.
pub const COUNTERS: u32 = 0x10;
/// Two words.
pub const TX_RING: u32 = 0x20;
/// 8 bits.
pub const COMMAND: u32 = 0x37;
/// 16 bits.
pub const INTERRUPT_MASK: u32 = 0x3c;
/// 16 bits. Writing a 1 clears its bit.
pub const INTERRUPT_STATUS: u32 = 0x3e;
pub const TX_CONFIG: u32 = 0x40;
pub const RX_CONFIG: u32 = 0x44;
/// 8 bits. It also has the EEPROM's pins.
pub const CONFIG_LOCK: u32 = 0x50;
/// 8 bits.
pub const MEDIA_STATUS: u32 = 0x58;
/// The PHY's registers of IEEE 802.3 clause 22, 16 bits each.
pub const PHY_CONTROL: u32 = 0x62;
pub const PHY_OFFER: u32 = 0x66;
pub const PHY_PARTNER: u32 = 0x68;
/// 8 bits.
pub const TX_POLL: u32 = 0xd9;
/// 16 bits.
pub const PLUS_COMMAND: u32 = 0xe0;
/// Two words.
pub const RX_RING: u32 = 0xe4;
/// 8 bits: how much of a frame is fetched before it starts to go out.
pub const TX_THRESHOLD: u32 = 0xec;

/// In `COUNTERS`: starts the copy, and clears itself when that is done.
pub const COPY_COUNTERS: u32 = 1 << 3;
/// In `TX_POLL`: has the chip look at its ring.
pub const POLL_TX_RING: u8 = 1 << 6;
pub const USUAL_TX_THRESHOLD: u8 = 6;

/// A card that has left the bus reads as all ones, which no working one does here.
pub fn is_gone(bar: &Bar) -> bool {
    bar.read16(INTERRUPT_STATUS) == u16::MAX
}

pub mod command {
    pub const TX: u8 = 1 << 2;
    pub const RX: u8 = 1 << 3;
    pub const RESET: u8 = 1 << 4;
}

pub mod plus_command {
    pub const TX: u16 = 1 << 0;
    pub const RX: u16 = 1 << 1;
}

pub mod cause {
    /// Frames received or sent, errors in either, and a ring or FIFO that is full.
    pub const QUEUES: u16 = 0x5f;
    pub const LINK: u16 = 1 << 5;
}

pub mod tx_config {
    /// The standard gap between frames, and DMA in bursts of 1024 bytes.
    pub const USUAL: u32 = 3 << 24 | 6 << 8;
    pub const LOOPBACK: u32 = 3 << 17;
}

pub mod rx_config {
    /// DMA starts at 512 bytes, in bursts of 256.
    pub const USUAL: u32 = 5 << 13 | 4 << 8;
    pub const ALL_UNICAST: u32 = 1 << 0;
    pub const OWN_ADDRESS: u32 = 1 << 1;
    pub const GROUPS: u32 = 1 << 2;
    pub const BROADCAST: u32 = 1 << 3;
}

pub mod config_lock {
    pub const CLOSED: u8 = 0;
    pub const OPEN: u8 = 0xc0;
    /// In this mode the bits below are the EEPROM's pins.
    pub const EEPROM: u8 = 0x80;
    pub const SELECT: u8 = 1 << 3;
    pub const CLOCK: u8 = 1 << 2;
    pub const TO_EEPROM: u8 = 1 << 1;
    pub const FROM_EEPROM: u8 = 1 << 0;
}

pub mod media_status {
    pub const NO_LINK: u8 = 1 << 2;
    pub const SLOW: u8 = 1 << 3;
}

/// Both rings have these four words: flags and length, VLAN tag, and the halves of an address.
pub mod descriptor {
    use kpi::Ring;

    pub type Descriptor = [u32; 4];

    /// The index of the word with the bits below.
    pub const FLAGS: usize = 0;
    pub const CHIP_OWNS: u32 = 1 << 31;
    const END_OF_RING: u32 = 1 << 30;
    pub const FIRST: u32 = 1 << 29;
    pub const LAST: u32 = 1 << 28;

    pub const TX_SEGMENT: u32 = 1 << 27;
    /// With `TX_SEGMENT`, the MSS takes the place of the three bits below.
    pub const TX_MSS_SHIFT: u32 = 16;
    pub const TX_IP_CHECKSUM: u32 = 1 << 18;
    pub const TX_UDP_CHECKSUM: u32 = 1 << 17;
    pub const TX_TCP_CHECKSUM: u32 = 1 << 16;
    /// In the second word, above the tag in network order.
    pub const TX_INSERT_TAG: u32 = 1 << 17;

    /// An overflow of the FIFO, or any error in the frame.
    pub const RX_ERRORS: u32 = 1 << 22 | 1 << 20;
    pub const RX_LENGTH: u32 = 0x1fff;

    /// Gives a slot to the chip, which may use it at once.
    #[inline(always)]
    pub fn give(ring: &Ring<Descriptor>, slot: usize, flags: u32, tag: u32, address: u64) {
        let end = if ring.next(slot) == 0 { END_OF_RING } else { 0 };
        ring.hand_over(
            slot,
            [CHIP_OWNS | end | flags, tag, address as u32, 0],
            FLAGS,
        );
    }
}
