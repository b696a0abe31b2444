//! The I2C bus to the module, followed edge by edge.
//!
//! From `ixgbe_read_i2c_byte_generic_int` and the functions that it calls, in Linux and DPDK. Both
//! quote the bus's least times, and flush each write before they wait.

use std::time::Duration;

use regs::ixgbe::{i2cctl, sfp};

use crate::shadow::Event;
use crate::state::{Seen, Write};
use crate::{Finding, Site};

const CHECK: &str = "chip/i2c";

/// Half of the shortest time between two edges.
const ENOUGH: Duration = Duration::from_micros(sfp::timing::HIGH as u64 / 2);
/// Half of what both sources wait for a module that holds the clock low.
const LONGEST_STRETCH: Duration = Duration::from_micros(250);
/// With its acknowledgement.
const BITS_IN_A_BYTE: u32 = 9;
const READ: u8 = sfp::EEPROM_DEV_ADDR | 1;

/// A change of the clock, a start or a stop.
struct Edge {
    write: Event,
    /// A write is posted, and has surely arrived only when a read has followed it.
    arrived: Option<Duration>,
}

#[derive(Default)]
pub struct Bus {
    edge: Option<Edge>,
    /// What I2CCTL has shown since that edge.
    shown: Option<u32>,
    /// Where a transfer that has not been stopped began.
    started: Option<Site>,
    /// The bits of the present byte, behind a leading 1.
    bits: u32,
    /// The first bytes since the start, as far as they are acknowledged.
    bytes: Vec<u8>,
    /// Where in its identification page the module will read next.
    offset: Option<u8>,
}

impl Bus {
    /// Follows a read of any register.
    pub fn flush(&mut self, seen: &Seen<'_>) {
        if let Some(edge) = &mut self.edge {
            edge.arrived.get_or_insert_with(|| seen.host.now());
        }
    }

    /// Follows a read of I2CCTL.
    pub fn read(&mut self, lines: u32) {
        self.shown = Some(lines);
    }

    /// Judges a write of I2CCTL. If it ends a byte of the identification page, gives its offset and value.
    pub fn write(&mut self, seen: &mut Seen<'_>, write: &Write) -> Option<(u8, u8)> {
        let changes = |line| (write.event.value ^ write.old) & line != 0;
        let is_condition = write.has(i2cctl::CLK_OUT) && changes(i2cctl::DATA_OUT);
        if !changes(i2cctl::CLK_OUT) && !is_condition {
            return None;
        }
        self.check_timing(seen, write);
        let shown = self.shown.take();
        self.edge = Some(Edge {
            write: write.event,
            arrived: None,
        });
        if write.clears(i2cctl::CLK_OUT) {
            let is_pulled = shown.is_some_and(|lines| lines & i2cctl::DATA_IN == 0);
            return self.clock(write.old & i2cctl::DATA_OUT != 0 && !is_pulled);
        }
        if !changes(i2cctl::CLK_OUT) {
            self.started = write.clears(i2cctl::DATA_OUT).then_some(write.event.site);
            self.bits = 0;
            self.bytes.clear();
        }
        None
    }

    fn check_timing(&self, seen: &mut Seen<'_>, write: &Write) {
        let Some(edge) = &self.edge else {
            return;
        };
        let since = |time| write.event.time.saturating_sub(time);
        let is_held = write.old & i2cctl::CLK_OUT != 0
            && self.shown.is_some_and(|lines| lines & i2cctl::CLK_IN == 0)
            && since(edge.write.time) < LONGEST_STRETCH;
        let problem = match edge.arrived.map(since) {
            None => {
                "with no read since the last edge, which may thus arrive together with it".into()
            }
            Some(time) if time < ENOUGH => {
                format!("only {time:.1?} after the last edge, and a module needs 4 µs")
            }
            Some(_) if is_held => "while CLK_IN shows that the module holds the clock low".into(),
            Some(_) => return,
        };
        let message = format!("I2CCTL is written with {:#x} {problem}", write.event.value);
        let finding = Finding::error(CHECK, "I2CCTL", message)
            .at("written here", write.event.site)
            .at("the last edge was made here", edge.write.site);
        seen.report(finding);
    }

    /// Takes the data line's level as the clock falls. The first fall belongs to the start.
    fn clock(&mut self, level: bool) -> Option<(u8, u8)> {
        self.started?;
        self.bits = self.bits << 1 | u32::from(level || self.bits == 0);
        if self.bits >> BITS_IN_A_BYTE == 0 {
            return None;
        }
        let (byte, is_acknowledged) = ((self.bits >> 1) as u8, !level);
        self.bits = 1;
        match self.bytes[..] {
            [] if is_acknowledged => self.bytes.push(byte),
            [] => self.bytes.push(0),
            [sfp::EEPROM_DEV_ADDR] => {
                self.offset = is_acknowledged.then_some(byte);
                self.bytes.push(byte);
            }
            [READ] => {
                let offset = self.offset?;
                self.offset = Some(offset.wrapping_add(1));
                return Some((offset, byte));
            }
            _ => {}
        }
        None
    }

    /// The driver has given the bus's semaphore back.
    pub fn leave(&mut self, seen: &mut Seen<'_>, write: &Write) {
        if let Some(start) = std::mem::take(self).started {
            let message = "the I2C bus is given back in the middle of a transfer: after its last \
                           start, I2CCTL has made no stop";
            let finding = Finding::error(CHECK, "a stop", message.into())
                .at("the transfer was started here", start)
                .at("the bus is given back here", write.event.site);
            seen.report(finding);
        }
    }
}
