//! The NVM: its words, and the ways to reach them.
//!
//! Checked against Linux 6.1 (`e1000/e1000_hw.h`, `e1000e/defines.h`, `e1000e/82571.c`) and
//! FreeBSD 14 (`e1000_defines.h`, `e1000_nvm.c`).

/// Bits of `EECD`.
pub mod eecd {
    /// The EEPROM's clock.
    pub const SK: u32 = 1 << 0;
    /// Its chip select.
    pub const CS: u32 = 1 << 1;
    /// Data into it.
    pub const DI: u32 = 1 << 2;
    /// Data out of it.
    pub const DO: u32 = 1 << 3;
    /// Flash write control.
    pub const FWE_MASK: u32 = 0x30;
    /// Flash writes are off.
    pub const FWE_DIS: u32 = 1 << 4;
    /// Asks for the pins.
    pub const REQ: u32 = 1 << 6;
    /// The pins are granted.
    pub const GNT: u32 = 1 << 7;
    /// An NVM is present.
    pub const PRES: u32 = 1 << 8;
    /// The EEPROM has 256 words and 8 address bits, not 64 and 6 (82540).
    pub const SIZE: u32 = 1 << 9;
    /// The NVM has been read since the reset (82574).
    pub const AUTO_RD: u32 = 1 << 9;
    /// An SPI EEPROM takes 16 address bits, not 8.
    pub const ADDR_BITS: u32 = 1 << 10;
    /// The NVM holds 64 words, shifted left by this field (82574).
    pub const SIZE_EX_MASK: u32 = 0x7800;
    /// Where that field starts.
    pub const SIZE_EX_SHIFT: u32 = 11;
    /// Both bits are set when the NVM is a flash (82574).
    pub const NVADDS: u32 = 0x0001_8000;
    /// Commits the shadow RAM to flash (82574).
    pub const FLUPD: u32 = 1 << 19;
    /// Commits by itself; drivers clear it on a flash (82574).
    pub const AUPDEN: u32 = 1 << 20;
}

/// Fields of `EERD`. `EEWR` has the 82574's layout.
pub mod eerd {
    /// Starts the access.
    pub const START: u32 = 1 << 0;
    /// The access has ended.
    pub const DONE_82540: u32 = 1 << 4;
    /// Where the word's address starts.
    pub const ADDR_SHIFT_82540: u32 = 8;
    /// The access has ended.
    pub const DONE_82574: u32 = 1 << 1;
    /// Where the word's address starts.
    pub const ADDR_SHIFT_82574: u32 = 2;
    /// Where the word starts.
    pub const DATA_SHIFT: u32 = 16;
}

/// Bits of `EEMNGCTL`.
pub mod eemngctl {
    /// The PHY has been configured since its reset.
    pub const CFG_DONE: u32 = 1 << 18;
}

/// The 82540's EEPROM: an opcode, an address, then 16 bits, each with the highest bit first.
pub mod microwire {
    /// The length of an opcode, with its start bit.
    pub const OPCODE_BITS: u32 = 3;
    /// Reads a word.
    pub const READ: u32 = 0x6;
    /// Writes a word.
    pub const WRITE: u32 = 0x5;
    /// Erases a word.
    pub const ERASE: u32 = 0x7;
    /// Allows writes; it takes the top two bits of the address.
    pub const EWEN: u32 = 0x13;
    /// Forbids writes; it takes the top two bits of the address.
    pub const EWDS: u32 = 0x10;
}

/// Addresses (`u32`) and values (`u16`) of NVM words.
pub mod nvm {
    /// Three words, each with its earlier byte lowest.
    pub const MAC_ADDRESS: u32 = 0x0;
    /// Compatibility bits.
    pub const COMPAT: u32 = 0x3;
    /// How LEDs identify the port.
    pub const ID_LED_SETTINGS: u32 = 0x4;
    /// The image's version.
    pub const VERSION: u32 = 0x5;
    /// The board number, first word.
    pub const PBA_OFFSET_0: u32 = 0x8;
    /// The board number, second word.
    pub const PBA_OFFSET_1: u32 = 0x9;
    /// The first word of defaults.
    pub const INIT_CONTROL1: u32 = 0xA;
    /// The second word of defaults.
    pub const INIT_CONTROL2: u32 = 0xF;
    /// On the 82574, PCI Express settings (`em_enable_vectors_82574` in FreeBSD).
    pub const PCIE_CONTROL: u32 = 0x1b;
    /// Where that word has its three bits for the MSI-X vectors, less one.
    pub const MSIX_COUNT_SHIFT: u32 = 7;
    /// The third word of defaults.
    pub const INIT_CONTROL3_PORT_A: u32 = 0x24;
    /// Points to an address that overrides the first, unless 0 or 0xFFFF (82574).
    pub const ALT_MAC_ADDR_PTR: u32 = 0x37;
    /// The last word that counts toward [`SUM`].
    pub const CHECKSUM: u32 = 0x3F;
    /// What the words up to [`CHECKSUM`] add up to.
    pub const SUM: u16 = 0xBABA;
    /// In [`INIT_CONTROL2`]: symmetric pause (82540).
    pub const WORD0F_PAUSE: u16 = 0x1000;
    /// In [`INIT_CONTROL2`]: asymmetric pause (82540).
    pub const WORD0F_ASM_DIR: u16 = 0x2000;
    /// In [`INIT_CONTROL2`]: the management mode (82574).
    pub const WORD0F_MNGM: u16 = 0x6000;
}
