//! Sending. The driver fills slots and moves the tail; the chip marks each slot when it is done.

use kpi::iflib::{TxPacket, TxQueue, TxRing};
use kpi::{Bar, Result, Ring};
use regs::em::{TCTL, TxDescriptor, tctl, tdbah, tdbal, tdh, tdlen, tdt, txd};

pub struct Tx {
    registers: Bar,
}

impl Tx {
    pub fn new(registers: Bar) -> Self {
        Self { registers }
    }
}

/// Gives the chip its empty ring, and switches the transmitter on.
pub fn start(queue: &mut TxRing<Tx>) {
    let (registers, ring) = (&queue.state.registers, queue.ring());
    let base = ring.bus_address();
    registers.write(tdbal(0), base as u32);
    registers.write(tdbah(0), (base >> 32) as u32);
    registers.write(tdlen(0), ring.size() as u32);
    registers.write(tdh(0), 0);
    registers.write(tdt(0), 0);
    // With PSP the chip pads short frames.
    registers.write(TCTL, tctl::EN | tctl::PSP);
}

impl TxQueue for Tx {
    type Descriptor = TxDescriptor;

    /// A frame comes as segments of memory, and takes one slot for each. There is room for all.
    fn encap(
        &mut self,
        ring: &Ring<TxDescriptor>,
        mut slot: usize,
        packet: &TxPacket<'_>,
    ) -> Result<usize> {
        for (index, segment) in packet.segments.iter().enumerate() {
            // Append the FCS, and report when done.
            let mut command = txd::CMD_IFCS | txd::CMD_RS;
            if index + 1 == packet.segments.len() {
                command |= txd::CMD_EOP;
            }
            let descriptor = TxDescriptor {
                address: segment.address,
                lower: segment.len | command,
                upper: 0,
            };
            ring.write(slot, descriptor);
            slot = ring.next(slot);
        }
        Ok(slot)
    }

    /// The doorbell. The descriptors must be in memory before the chip hears of them.
    fn flush(&mut self, ring: &Ring<TxDescriptor>, slot: usize) {
        ring.write_barrier();
        self.registers.write(tdt(0), slot as u32);
    }

    fn completed(&mut self, ring: &Ring<TxDescriptor>, slot: usize, in_flight: usize) -> usize {
        let is_done = |slot: &usize| ring.read(slot % ring.slots()).upper & txd::STAT_DD != 0;
        let done = (slot..slot + in_flight).take_while(is_done).count();
        // Their buffers are reused next, which must not happen before these reads.
        ring.read_barrier();
        done
    }
}
