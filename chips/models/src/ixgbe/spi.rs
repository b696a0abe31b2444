//! The EEPROM, driven pin by pin. Drivers do that for words beyond `EERD`'s reach.
//!
//! From `ixgbe_read_eeprom_buffer_bit_bang` and `ixgbe_ready_eeprom` in FreeBSD.

use regs::ixgbe::{EEC, eec};

use super::I82599;
use crate::Bus;
use crate::chip::lacks;
use crate::registers::flag;

const READ: u32 = 0x03;
const READ_STATUS: u32 = 0x05;
const OPCODE_BITS: u32 = 8;
const COMMAND_BITS: u32 = OPCODE_BITS + 16;
/// As `EEC.SIZE` has it. The part ignores higher address bits.
const BYTES: u32 = 2 * 8192;

#[derive(Debug, Default)]
pub struct Spi {
    clock_is_high: bool,
    /// Since the part was selected.
    clocks: u32,
    opcode: u32,
    address: u32,
}

impl I82599 {
    /// Follows a write to `EEC`.
    pub(super) fn drive_eeprom(&mut self, bus: &mut dyn Bus) {
        let pins = self.regs[EEC];
        let (is_granted, clock_is_high) = (pins & eec::REQ != 0, pins & eec::SK != 0);
        self.regs[EEC] = pins & !eec::GNT | flag(is_granted, eec::GNT);
        let spi = &mut self.spi;
        let rises = !std::mem::replace(&mut spi.clock_is_high, clock_is_high) && clock_is_high;
        if !is_granted || pins & eec::CS != 0 {
            (spi.clocks, spi.opcode, spi.address) = (0, 0, 0);
            return;
        }
        if !rises {
            return;
        }
        let (input, mut output) = (u32::from(pins & eec::DI != 0), false);
        match (spi.clocks, spi.opcode) {
            (..OPCODE_BITS, _) => spi.opcode = spi.opcode << 1 | input,
            (..COMMAND_BITS, READ) => spi.address = spi.address << 1 | input,
            (clocks, READ) => {
                let bit = clocks - COMMAND_BITS;
                let at = (spi.address + bit / 8) % BYTES;
                let byte = self.nvm.word(at / 2).to_le_bytes()[at as usize % 2];
                output = byte << (bit % 8) & 0x80 != 0;
            }
            _ => {}
        }
        spi.clocks = spi.clocks.saturating_add(1);
        // The status is all zeros: the part is never busy.
        if spi.clocks == OPCODE_BITS && !matches!(spi.opcode, READ | READ_STATUS) {
            lacks(bus, "EEPROM instructions other than reads");
        }
        self.regs[EEC] = self.regs[EEC] & !eec::DO | flag(output, eec::DO);
    }
}
