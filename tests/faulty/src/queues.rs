//! The data path, with legacy descriptors.

use core::sync::atomic::{AtomicUsize, Ordering};

use kpi::iflib::{RxPacket, RxQueue, TxPacket, TxQueue};
use kpi::net::Checksums;
use kpi::{Bar, Port, Result, Ring};
use regs::em::{TxDescriptor, rdt, rxd, tdt, txd};

use crate::{Fault, deaths, planted};

/// Of the faults that strike one frame, the frame's number.
const VICTIM: usize = 5;

/// A bus address that nothing is mapped at.
const WILD: u32 = 0xDEAD_0000;

static SENT: AtomicUsize = AtomicUsize::new(0);

pub fn has_sent() -> bool {
    SENT.load(Ordering::Relaxed) > 0
}

pub struct Tx {
    registers: Bar,
    port: Port,
    is_deadly: bool,
}

impl Tx {
    pub fn new(registers: Bar, port: Port) -> Self {
        Self {
            registers,
            port,
            is_deadly: !deaths::on_receive(),
        }
    }
}

type TxRing = Ring<TxDescriptor>;

impl TxQueue for Tx {
    type Descriptor = TxDescriptor;

    // fault: wrong-encap, duplicate-frame, wild-buffer
    fn encap(&mut self, ring: &TxRing, mut slot: usize, packet: &TxPacket<'_>) -> Result<usize> {
        if self.is_deadly {
            deaths::plant(&self.registers, packet.len)?;
        }
        let is_victim = SENT.fetch_add(1, Ordering::Relaxed) + 1 == VICTIM;
        if is_victim && planted(Fault::LinkDrops) {
            self.port.request_link_check();
        }
        let repeats = planted(Fault::DuplicateFrame) && is_victim;
        for _ in 0..=usize::from(repeats) {
            for (index, segment) in packet.segments.iter().enumerate() {
                let mut descriptor = TxDescriptor {
                    address: segment.address,
                    lower: segment.len | txd::CMD_IFCS | txd::CMD_RS,
                    upper: 0,
                };
                if index + 1 == packet.segments.len() {
                    descriptor.lower |= txd::CMD_EOP;
                }
                if is_victim && planted(Fault::WildBuffer) {
                    descriptor.address = WILD.into();
                }
                // fault: wild-buffer
                ring.write(slot, descriptor);
                slot = ring.next(slot);
            }
        }
        Ok(slot + usize::from(planted(Fault::WrongEncap)) * ring.slots())
    }

    // fault: no-doorbell
    fn flush(&mut self, ring: &TxRing, slot: usize) {
        if !planted(Fault::NoDoorbell) {
            if !planted(Fault::NoWriteBarrier) {
                ring.write_barrier();
            }
            // fault: no-write-barrier
            self.registers.write(tdt(0), slot as u32);
        }
    }

    // fault: wrong-completed, early-completed
    fn completed(&mut self, ring: &TxRing, slot: usize, in_flight: usize) -> usize {
        if planted(Fault::EarlyCompleted) {
            return in_flight;
        }
        let is_done = |slot: &usize| ring.read(slot % ring.slots()).upper & txd::STAT_DD != 0;
        let done = (slot..slot + in_flight).take_while(is_done).count();
        ring.read_barrier();
        done + usize::from(planted(Fault::WrongCompleted) && done == in_flight)
    }
}

pub struct Rx {
    registers: Bar,
    received: usize,
    has_corrupted: bool,
    is_deadly: bool,
}

impl Rx {
    pub fn new(registers: Bar) -> Self {
        Self {
            registers,
            received: 0,
            has_corrupted: false,
            is_deadly: deaths::on_receive(),
        }
    }
}

/// The address's halves, the length, and the status.
type RxRing = Ring<[u32; 4]>;

impl RxQueue for Rx {
    type Descriptor = [u32; 4];

    fn refill(&mut self, ring: &RxRing, slot: usize, address: u64) {
        if planted(Fault::StaleStatus) {
            let [_, _, length, status] = ring.read(slot);
            let words = [address as u32, (address >> 32) as u32, length, status];
            // fault: stale-status
            return ring.write(slot, words);
        }
        ring.write(slot, [address as u32, (address >> 32) as u32, 0, 0]);
        if planted(Fault::WildRefill) && self.received > 0 {
            // fault: wild-refill
            ring.write(slot, [WILD, 0, 0, 0]);
        }
        if planted(Fault::CorruptRing) && self.received > 0 && !self.has_corrupted {
            self.has_corrupted = true;
            // The chip's head is at most one burst past `slot`.
            let ahead = (slot + ring.slots() / 4 + 16) % ring.slots();
            // fault: corrupt-ring
            ring.write(ahead, [WILD, 0, 0, 0]);
        }
    }

    fn flush(&mut self, ring: &RxRing, slot: usize) {
        ring.write_barrier();
        self.registers.write(rdt(0), slot as u32);
    }

    // fault: wrong-receive, fcs-left-on, lose-frame, wrong-verdict, rare-length
    fn receive(&mut self, ring: &RxRing, first: usize, posted: usize, to: &mut RxPacket) -> bool {
        for slot in (first..first + posted).map(|slot| slot % ring.slots()) {
            if ring.read(slot)[3] & rxd::STAT_DD == 0 {
                break;
            }
            if !planted(Fault::NoReadBarrier) {
                ring.read_barrier();
            }
            // fault: no-read-barrier
            let [_, _, length, status] = ring.read(slot);
            let error = usize::from(planted(Fault::WrongReceive));
            to.push(slot + error, usize::from(length as u16));
            if status & rxd::STAT_EOP != 0 {
                self.received += 1;
                if self.is_deadly
                    && deaths::plant(&self.registers, length as usize & 0xFFFF).is_err()
                {
                    to.set_damaged();
                }
                if planted(Fault::LoseFrame) && self.received == VICTIM {
                    to.set_damaged();
                }
                if planted(Fault::RareLength) && length as u16 % 256 == 77 {
                    to.set_damaged();
                }
                if planted(Fault::WrongVerdict) {
                    to.set_checksums(Checksums::IP_GOOD | Checksums::L4_BAD);
                }
                return true;
            }
        }
        false
    }
}
