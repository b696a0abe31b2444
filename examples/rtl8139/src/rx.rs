//! Receiving. There is no doorbell: the chip looks at the next slot when a frame arrives.

use kpi::Ring;
use kpi::iflib::{RxPacket, RxQueue, Settings};
use kpi::net::Capabilities;

use crate::regs::descriptor::{
    CHIP_OWNS, Descriptor, FIRST, FLAGS, LAST, RX_ERRORS, RX_LENGTH, give,
};

const FCS: u16 = 4;

#[derive(Default)]
pub struct Rx {
    buffer_size: u32,
    keeps_fcs: bool,
}

impl Rx {
    pub fn configure(&mut self, settings: &Settings) {
        self.buffer_size = settings.rx_buffer_size;
        self.keeps_fcs = settings.capabilities.contains(Capabilities::KEEP_FCS);
    }
}

impl RxQueue for Rx {
    type Descriptor = Descriptor;

    fn refill(&mut self, ring: &Ring<Descriptor>, slot: usize, bus_address: u64) {
        give(ring, slot, self.buffer_size, 0, bus_address);
    }

    fn flush(&mut self, _: &Ring<Descriptor>, _: usize) {}

    fn receive(
        &mut self,
        ring: &Ring<Descriptor>,
        slot: usize,
        _posted: usize,
        packet: &mut RxPacket,
    ) -> bool {
        // All that is needed shares a word with the ownership bit, so there is no read barrier.
        let flags = ring.read_word(slot, FLAGS);
        if flags & CHIP_OWNS != 0 {
            return false;
        }
        let len = flags & RX_LENGTH;
        packet.push(slot, len.min(self.buffer_size) as usize);
        // A frame of several buffers is beyond the MTU, and is dropped one buffer at a time.
        if flags & (FIRST | LAST | RX_ERRORS) != FIRST | LAST || len > self.buffer_size {
            packet.set_damaged();
        } else if !self.keeps_fcs {
            packet.trim(FCS);
        }
        true
    }
}
