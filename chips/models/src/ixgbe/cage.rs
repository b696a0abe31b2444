//! The SFP+ cage: a module's EEPROM behind two I2C lines.
//!
//! The protocol is the one that `ixgbe_read_i2c_byte_generic_int` speaks in Linux and DPDK.

use conditions::Module;
use regs::ixgbe::sfp::{cable, comp_1g, comp_10g};
use regs::ixgbe::{i2cctl, sfp};

use super::agenda::MICROSECOND;
use crate::Nanos;

/// Both drivers wait 500 µs for the clock.
const STRETCH: Nanos = 60 * MICROSECOND;
/// Any identifier but an SFP's would do.
const FOREIGN: u8 = 0x0B;

/// A byte of a module's identification page.
fn page(module: Module, offset: u8) -> u8 {
    use Module::*;
    match (offset, module) {
        (sfp::IDENTIFIER, Foreign) => FOREIGN,
        (sfp::IDENTIFIER, _) => sfp::IDENTIFIER_SFP,
        (sfp::COMP_CODES_10G, IntelSr | IntelSrOnly | ThirdPartySr) => comp_10g::SR,
        (sfp::COMP_CODES_10G, IntelLr | IntelLrOnly) => comp_10g::LR,
        (sfp::COMP_CODES_1G, IntelSr | Sx) => comp_1g::SX,
        (sfp::COMP_CODES_1G, IntelLr | Lx) => comp_1g::LX,
        (sfp::COMP_CODES_1G, Copper) => comp_1g::T,
        (sfp::CABLE_TECHNOLOGY, PassiveCable) => cable::DA_PASSIVE,
        (sfp::CABLE_TECHNOLOGY, ActiveCable) => cable::DA_ACTIVE,
        (sfp::CABLE_SPEC_COMP, ActiveCable) => sfp::DA_SPEC_ACTIVE_LIMITING,
        _ => {
            let oui = match module {
                ThirdPartySr | PassiveCable | ActiveCable | Copper => sfp::OUI_FINISAR,
                _ => sfp::OUI_INTEL,
            };
            let index = usize::from(offset.wrapping_sub(sfp::VENDOR_OUI));
            oui.get(index).copied().unwrap_or(0)
        }
    }
}

/// What the byte on the bus means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Idle,
    Address,
    Offset,
    Write,
    Read,
}

#[derive(Debug)]
pub struct Cage {
    pub module: Module,
    host_clock: bool,
    /// The module holds the clock low until then.
    stretched_until: Nanos,
    /// The clock line, when it was last looked at.
    clock: bool,
    host_data: bool,
    module_data: bool,
    phase: Phase,
    /// The clock's rises within this byte; the ninth carries the acknowledgement.
    rises: u8,
    /// The data line at the last eight rises.
    sampled: u8,
    offset: u8,
}

impl Cage {
    pub fn new(module: Module) -> Self {
        Self {
            module,
            host_clock: true,
            stretched_until: 0,
            clock: true,
            host_data: true,
            module_data: true,
            phase: Phase::Idle,
            rises: 0,
            sampled: 0,
            offset: 0,
        }
    }

    /// The value of I2CCTL.
    pub fn lines(&mut self, now: Nanos) -> u32 {
        self.follow(now, self.data(), false);
        (u32::from(self.host_clock) * i2cctl::CLK_OUT)
            | (u32::from(self.clock) * i2cctl::CLK_IN)
            | (u32::from(self.host_data) * i2cctl::DATA_OUT)
            | (u32::from(self.data()) * i2cctl::DATA_IN)
    }

    /// Takes a write to I2CCTL. While `contended`, the module misses the start of a transfer.
    pub fn drive(&mut self, now: Nanos, value: u32, contended: bool) {
        // A stretch may have ended since the last look.
        self.follow(now, self.data(), contended);
        let data_was = self.data();
        self.host_clock = value & i2cctl::CLK_OUT != 0;
        self.host_data = value & i2cctl::DATA_OUT != 0;
        self.follow(now, data_was, contended);
    }

    fn follow(&mut self, now: Nanos, data_was: bool, contended: bool) {
        let clock_was = self.clock;
        self.clock = self.host_clock && now >= self.stretched_until;
        match (clock_was, self.clock) {
            (true, true) if data_was != self.data() => {
                let start = data_was && !contended && self.module != Module::Empty;
                self.phase = if start { Phase::Address } else { Phase::Idle };
                self.rises = 0;
            }
            _ if self.phase == Phase::Idle => {}
            (false, true) => {
                self.sampled = self.sampled << 1 | u8::from(self.data());
                self.rises += 1;
            }
            (true, false) => self.clock_fell(now),
            _ => {}
        }
    }

    /// Either side can pull the line low.
    fn data(&self) -> bool {
        self.host_data && self.module_data
    }

    fn clock_fell(&mut self, now: Nanos) {
        self.module_data = true;
        if self.rises == 8 {
            return self.finish_byte();
        }
        if self.rises == 9 {
            self.rises = 0;
            if self.sampled & 1 != 0 {
                self.phase = Phase::Idle;
            } else if matches!(self.module, Module::IntelLrOnly | Module::Copper) {
                self.stretched_until = now + STRETCH;
            }
        }
        if self.phase == Phase::Read {
            self.module_data = page(self.module, self.offset) << self.rises & 0x80 != 0;
        }
    }

    fn finish_byte(&mut self) {
        const READ: u8 = sfp::EEPROM_DEV_ADDR | 1;
        self.phase = match (self.phase, self.sampled) {
            (Phase::Read, _) => {
                self.offset = self.offset.wrapping_add(1);
                return;
            }
            (Phase::Address, sfp::EEPROM_DEV_ADDR) => Phase::Offset,
            (Phase::Address, READ) => Phase::Read,
            (Phase::Address | Phase::Idle, _) => Phase::Idle,
            (Phase::Offset, offset) => {
                self.offset = offset;
                Phase::Write
            }
            // The page is write-protected.
            (Phase::Write, _) => Phase::Write,
        };
        self.module_data = self.phase == Phase::Idle;
    }
}
