//! Receiving. The driver posts empty buffers; the chip fills them and marks their slots.

use kpi::iflib::{RxPacket, RxQueue, RxRing, Settings};
use kpi::{Bar, Ring, kassert};
use regs::em::{RCTL, RxDescriptor, rctl, rdbah, rdbal, rdh, rdlen, rdt, rxd};

pub struct Rx {
    registers: Bar,
    /// The slot before the next one did not end its frame.
    is_mid_frame: bool,
}

impl Rx {
    pub fn new(registers: Bar) -> Self {
        Self {
            registers,
            is_mid_frame: false,
        }
    }
}

/// Gives the chip its empty ring, and only then switches the receiver on.
pub fn start(queue: &mut RxRing<Rx>, settings: &Settings) {
    // Only the diag twin checks this.
    kassert!(settings.rx_buffer_size >= 2048);
    queue.state.is_mid_frame = false;
    let (registers, ring) = (&queue.state.registers, queue.ring());
    let base = ring.bus_address();
    registers.write(rdbal(0), base as u32);
    registers.write(rdbah(0), (base >> 32) as u32);
    registers.write(rdlen(0), ring.size() as u32);
    registers.write(rdh(0), 0);
    registers.write(rdt(0), 0);
    // Accept broadcasts, strip the FCS, and fill buffers of 2048 bytes.
    registers.write(RCTL, rctl::EN | rctl::BAM | rctl::SECRC | rctl::SZ_2048);
}

impl RxQueue for Rx {
    type Descriptor = RxDescriptor;

    fn refill(&mut self, ring: &Ring<RxDescriptor>, slot: usize, bus_address: u64) {
        let empty = RxDescriptor {
            address: bus_address,
            ..RxDescriptor::default()
        };
        ring.write(slot, empty);
    }

    fn flush(&mut self, ring: &Ring<RxDescriptor>, slot: usize) {
        ring.write_barrier();
        self.registers.write(rdt(0), slot as u32);
    }

    fn receive(
        &mut self,
        ring: &Ring<RxDescriptor>,
        slot: usize,
        posted: usize,
        packet: &mut RxPacket,
    ) -> bool {
        if posted == 0 || u32::from(ring.read(slot).status) & rxd::STAT_DD == 0 {
            return false;
        }
        // The copy that showed the done bit may hold an older length, so read it again.
        ring.read_barrier();
        let descriptor = ring.read(slot);
        packet.push(slot, descriptor.length.into());

        // Without jumbo frames, each sound frame fits one buffer.
        let ends = u32::from(descriptor.status) & rxd::STAT_EOP != 0;
        let has_errors = u32::from(descriptor.errors) & rxd::ERR_FRAME_MASK != 0;
        if self.is_mid_frame || !ends || has_errors {
            packet.set_damaged();
        }
        self.is_mid_frame = !ends;
        true
    }
}
