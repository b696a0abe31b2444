//! The model against a small driver that takes the steps that Linux's and DPDK's take.

mod board;
mod control;
mod interrupts;
mod link;
mod random;
mod receive;
mod transmit;

use regs::ixgbe::*;
use rstest::fixture;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::agenda::{MICROSECOND, MILLISECOND};
use super::{I82599, Module};
use crate::offload::tests::STATION;
use crate::testing::{TestBus, Wired};
use crate::{Chip, Gap, InterruptMode, Nanos};

const SLOTS: u32 = 64;
const RING_BYTES: u32 = SLOTS * DESCRIPTOR_SIZE as u32;
const RX_QUEUES: usize = 2;
const RX_BUFFER: usize = 2048;
const TX_RING: usize = 0x1000;
const TX_DATA: usize = 0x8_0000;
/// Longer than any step of DMA or any queue's switch.
const SETTLE: Nanos = 2 * MILLISECOND;

fn rx_slot(queue: usize, slot: u32) -> usize {
    0x2000 + 0x1000 * queue + slot as usize * DESCRIPTOR_SIZE
}

fn rx_buffer(queue: usize, slot: u32) -> usize {
    0x1_0000 + (queue * SLOTS as usize + slot as usize) * RX_BUFFER
}

/// A frame of an experimental EtherType.
fn frame_to(destination: [u8; 6], len: usize) -> Vec<u8> {
    let mut frame: Vec<u8> = (0..len).map(|at| (at % 251) as u8).collect();
    frame[..6].copy_from_slice(&destination);
    frame[12..14].copy_from_slice(&[0x88, 0xB5]);
    frame
}

fn frame(len: usize) -> Vec<u8> {
    frame_to(STATION, len)
}

struct Rig {
    chip: I82599,
    bus: TestBus,
    rx_next: [u32; RX_QUEUES],
    tx_next: u32,
}

impl Wired for Rig {
    fn parts(&mut self) -> (&mut dyn Chip, &mut TestBus) {
        (&mut self.chip, &mut self.bus)
    }
}

impl Rig {
    fn with_module(seed: u64, module: Module) -> Self {
        let mut chip = I82599::with_module(seed, module);
        let mut bus = TestBus::new(1 << 20);
        bus.enable(&mut chip);
        Self {
            chip,
            bus,
            rx_next: [0; RX_QUEUES],
            tx_next: 0,
        }
    }

    /// With a link, one TX queue and two full RX rings.
    fn started(seed: u64) -> Self {
        let mut rig = Self::with_module(seed, Module::IntelSr);
        rig.start();
        rig
    }

    fn start(&mut self) {
        self.clear(ESDP, esdp::SDP3);
        self.write(ral(1), 2);
        self.write(rah(1), rah::AV | 0x0100);
        self.set(DMATXCTL, dmatxctl::TE);
        self.write(tdbal(0), TX_RING as u32);
        self.write(tdlen(0), RING_BYTES);
        self.write(txdctl(0), txdctl::ENABLE);
        for queue in 0..RX_QUEUES {
            self.write(rdbal(queue), rx_slot(queue, 0) as u32);
            self.write(rdlen(queue), RING_BYTES);
            self.write(srrctl_alias(queue), srrctl::DESCTYPE_ADV_ONEBUF | 2);
            self.write(rxdctl(queue), rxdctl::ENABLE);
            (0..SLOTS).for_each(|slot| self.refill(queue, slot));
        }
        self.write(RXCTRL, rxctrl::RXEN);
        self.run(300 * MILLISECOND);
        self.read(EICR);
    }

    fn link_up(&mut self) -> bool {
        self.read(LINKS) & links::UP != 0
    }

    fn poke(&mut self, address: usize, value: &(impl IntoBytes + Immutable + ?Sized)) {
        let bytes = value.as_bytes();
        self.bus.memory[address..][..bytes.len()].copy_from_slice(bytes);
    }

    fn peek<T: FromBytes>(&self, address: usize) -> T {
        T::read_from_prefix(&self.bus.memory[address..]).unwrap().0
    }

    fn refill(&mut self, queue: usize, slot: u32) {
        self.poke(rx_slot(queue, slot), &[rx_buffer(queue, slot) as u64, 0]);
        self.write(rdt(queue), slot);
    }

    /// Waits, then takes a queue's frames, each with its last write-back.
    fn collect(&mut self, queue: usize) -> Vec<(Vec<u8>, RxWriteback)> {
        self.run(SETTLE);
        let (mut frames, mut data) = (Vec::new(), Vec::new());
        loop {
            let slot = self.rx_next[queue];
            let report: RxWriteback = self.peek(rx_slot(queue, slot));
            if report.status_error & rxd_stat::DD == 0 {
                return frames;
            }
            data.extend(&self.bus.memory[rx_buffer(queue, slot)..][..report.length.into()]);
            if report.status_error & rxd_stat::EOP != 0 {
                frames.push((std::mem::take(&mut data), report));
            }
            self.refill(queue, slot);
            self.rx_next[queue] = (slot + 1) % SLOTS;
        }
    }

    fn collect_frames(&mut self, queue: usize) -> Vec<Vec<u8>> {
        let frames = self.collect(queue).into_iter();
        frames.map(|(frame, _)| frame).collect()
    }

    fn push(&mut self, descriptor: &(impl IntoBytes + Immutable)) -> usize {
        let address = TX_RING + self.tx_next as usize * DESCRIPTOR_SIZE;
        self.poke(address, descriptor);
        self.tx_next = (self.tx_next + 1) % SLOTS;
        address
    }

    /// Queues `data` in buffers of `chunk` bytes and rings. Gives the last descriptor's address.
    fn post(&mut self, data: &[u8], chunk: usize, command: u32, options: u32) -> usize {
        self.poke(TX_DATA, data);
        let command = command | txd_cmd::DEXT | txd_cmd::DTYP_DATA | txd_cmd::IFCS;
        let mut last = 0;
        for start in (0..data.len()).step_by(chunk) {
            let len = chunk.min(data.len() - start);
            let ends = u32::from(start + len == data.len()) * (txd_cmd::EOP | txd_cmd::RS);
            last = self.push(&TxData {
                buffer_addr: (TX_DATA + start) as u64,
                cmd_type_len: command | ends | len as u32,
                olinfo_status: if start == 0 { options } else { 0 },
            });
        }
        self.write(tdt(0), self.tx_next);
        last
    }

    fn post_plain(&mut self, frame: &[u8]) -> usize {
        self.post(frame, frame.len(), 0, paylen(frame.len()))
    }

    fn is_done(&self, descriptor: usize) -> bool {
        self.peek::<TxData>(descriptor).olinfo_status & txd_olinfo::DD != 0
    }

    fn take_sent(&mut self) -> Vec<Vec<u8>> {
        self.run(SETTLE);
        std::mem::take(&mut self.bus.frames)
    }
}

/// A test that expects a gap or a refusal takes it off the bus.
impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.bus.gaps, []);
            assert_eq!(self.bus.refused, []);
        }
    }
}

fn paylen(len: usize) -> u32 {
    (len as u32) << txd_olinfo::PAYLEN_SHIFT
}

#[fixture]
fn rig() -> Rig {
    Rig::with_module(1, Module::IntelSr)
}

#[fixture]
fn running() -> Rig {
    Rig::started(2)
}
