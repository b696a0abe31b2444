//! Decodes BAR accesses, and routes each register to the unit that reacts to it.

use regs::em::*;

use super::map::Map;
use super::timers::Timer;
use super::{Em, IO_BAR, REGISTER_BAR, lacks};
use crate::registers::flag;
use crate::{Bus, Gap};

/// Bits whose feature the model lacks.
fn missing_feature(offset: u32) -> Option<(u32, &'static str)> {
    Some(match offset {
        WUC => (wuc::APME | wuc::PME_EN, "wake-up"),
        WUFC => (u32::MAX, "wake-up"),
        MANC => (
            manc::SMBUS_EN | manc::ASF_EN | manc::RCV_TCO_EN,
            "management firmware",
        ),
        POEMB => (poemb::D0A_LPLU | poemb::GBE_DISABLE, "low-power link-up"),
        RAID => (
            u32::MAX,
            "a delay for the interrupt on TCP acknowledgements",
        ),
        RXCSUM => (rxcsum::IPPCSE, "payload checksums of IP fragments"),
        TSYNCTXCTL | TSYNCRXCTL => (tsyncctl::ENABLED, "time stamps on frames"),
        SYSTIML | SYSTIMH => (u32::MAX, "setting the time-stamp clock"),
        _ => return None,
    })
}

impl Em {
    fn decodes(&self, bar: usize) -> bool {
        match bar {
            IO_BAR => self.config.io_enabled(),
            _ => self.config.memory_enabled(),
        }
    }

    /// The register behind a word of a BAR, and its writable bits. Reports a gap if there is none.
    fn route(&self, bus: &mut dyn Bus, bar: usize, offset: u64, write: bool) -> Option<(u32, u32)> {
        let (bar, offset) = match bar {
            IO_BAR if offset == IODATA.into() => (REGISTER_BAR, self.io_address.into()),
            _ => (bar, offset),
        };
        let register = u32::try_from(offset).ok().filter(|_| bar == REGISTER_BAR);
        let map = Map::of(self.variant);
        let found = register.and_then(|register| Some((register, map.writable(register)?)));
        if found.is_none() {
            bus.gap(Gap::Register { bar, offset, write });
        }
        found
    }

    pub(super) fn read_bar(&mut self, bus: &mut dyn Bus, bar: usize, offset: u64, data: &mut [u8]) {
        if !self.decodes(bar) {
            return data.fill(0xff);
        }
        // A narrow read takes its bytes from a read of the whole word.
        let skip = flag(offset % 4 + data.len() as u64 <= 4, offset % 4);
        for (index, bytes) in data.chunks_mut(4).enumerate() {
            let offset = (offset - skip).saturating_add(4 * index as u64);
            let value = if (bar, offset) == (IO_BAR, IOADDR.into()) {
                self.io_address
            } else {
                let register = self.route(bus, bar, offset, false);
                register.map_or(0, |(register, _)| self.read_register(register))
            };
            bytes.copy_from_slice(&value.to_le_bytes()[skip as usize..][..bytes.len()]);
        }
    }

    pub(super) fn write_bar(&mut self, bus: &mut dyn Bus, bar: usize, offset: u64, data: &[u8]) {
        if !self.decodes(bar) || self.timers.is_running(Timer::Reset) {
            return;
        }
        let (words, []) = data.as_chunks() else {
            return lacks(bus, "register writes of fewer than 4 bytes");
        };
        for (index, &bytes) in words.iter().enumerate() {
            let (offset, value) = (
                offset.saturating_add(4 * index as u64),
                u32::from_le_bytes(bytes),
            );
            if (bar, offset) == (IO_BAR, IOADDR.into()) {
                self.io_address = value;
            } else if let Some((register, writable)) = self.route(bus, bar, offset, true) {
                self.write_register(bus, register, writable, value);
            }
        }
    }

    fn read_register(&mut self, offset: u32) -> u32 {
        let value = self.regs[offset];
        match offset {
            STATUS => self.status(),
            ICR => self.read_causes(),
            ICS => self.regs[ICR],
            MANC => value | flag(self.has_session, manc::BLK_PHY_RST_ON_IDE),
            PBA => value | self.packet_buffer_kib().saturating_sub(value) << pba::TXA_SHIFT,
            EEMNGCTL => flag(!self.is_configuring(), eemngctl::CFG_DONE),
            // The low half holds the high half that goes with it.
            SYSTIML => {
                let time = self.mac.clock.value(self.timers.now());
                self.regs.set_pair(SYSTIML, time);
                time as u32
            }
            CRCERRS..=ICRXOC => self.read_counter(offset),
            SWSM => {
                self.regs[SWSM] |= swsm::SMBI;
                value
            }
            _ => value,
        }
    }

    fn write_register(&mut self, bus: &mut dyn Bus, offset: u32, writable: u32, value: u32) {
        if let Some((bits, feature)) = missing_feature(offset)
            && value & bits != 0
        {
            lacks(bus, feature);
        }
        let old = self.regs[offset];
        self.regs.write_masked(offset, writable, value);
        match offset {
            CTRL => self.write_ctrl(bus, old),
            CTRL_EXT => self.write_ctrl_ext(bus),
            STATUS => self.regs[STATUS] &= value,
            EECD => self.write_eecd(bus, old),
            EERD => self.start_nvm_access(EERD, Timer::NvmRead, value),
            EEWR => self.start_nvm_access(EEWR, Timer::NvmWrite, value),
            MDIC => self.start_mdic(),
            EXTCNF_CTRL => self.arbitrate_semaphore(old),
            ICR => self.acknowledge(value),
            ICS => self.raise(value),
            IMS => self.regs[IMS] |= value & self.known_causes(),
            IMC => self.regs[IMS] &= !value,
            RDTR if value & rdtr::FPD != 0 => self.flush_delay(Timer::RxDelay),
            TIDV if value & rdtr::FPD != 0 => self.flush_delay(Timer::TxDelay),
            TCTL if value & tctl::SWXOFF != 0 => self.send_requested_xoff(bus),
            TIMINCA => self.mac.clock.set_rate(self.timers.now(), value),
            _ => {}
        }
    }
}
