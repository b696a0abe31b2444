//! Attach, start, stop and detach, with one pair of queues and one interrupt.

use alloc::vec::Vec;
use core::time::Duration;

use kpi::dma::{Limits, Tag};
use kpi::iflib::{Causes, Config, Driver, Interrupts, Plan, RingSizes, RxRing, Settings, TxRing};
use kpi::net::{Capabilities, Link, Lro};
use kpi::pci::Id;
use kpi::time::sleep;
use kpi::{Bar, Port, Result, error, ktr};
use regs::em::{
    CTRL, DEVICE_ID_82540EM, DEVICE_ID_82574L, ICR, IMC, IMS, RCTL, STATUS, TCTL, TxDescriptor,
    VENDOR_ID, ctrl, icr, rah, ral, rctl, rdbal, status, tctl, tdbal, tdt,
};

use crate::queues::{Rx, Tx, has_sent};
use crate::{Fault, chip, choose_fault, leaks, locks, misuse, nvm, planted};

const RING_SIZES: RingSizes = RingSizes {
    min: 64,
    max: 1024,
    default: 256,
    multiple: 8,
};

/// Long enough for a frame in progress, and for a reset.
const SETTLE: Duration = Duration::from_millis(10);

const QUEUE_CAUSES: u32 = icr::TXDW | icr::RXT0 | icr::RXO;

const fn intel(device: u16) -> Id {
    let vendor = VENDOR_ID;
    Id { vendor, device }
}

pub struct Faulty {
    port: Port,
    registers: Bar,
    lro_blocks: Vec<Lro>,
}

impl Faulty {
    fn reset(&self) {
        self.registers.write(IMC, u32::MAX);
        self.registers.write(RCTL, 0);
        self.registers.write(TCTL, 0);
        sleep(SETTLE);
        let is_82574 = self.port.id().device == DEVICE_ID_82574L;
        if is_82574 {
            chip::before_82574_reset(&self.registers);
        }
        self.set_control(ctrl::RST);
        sleep(SETTLE);
        if is_82574 {
            chip::after_82574_reset(&self.registers);
        }
    }

    fn set_control(&self, bits: u32) {
        self.registers.write(CTRL, self.registers.read(CTRL) | bits);
    }

    /// Each ring has these registers from its first on: base low and high, length, head and tail.
    fn give_ring(&self, first: u32, base: u64, size: usize) {
        let values = [base as u32, (base >> 32) as u32, size as u32, 0, 0];
        for (offset, value) in [0, 4, 8, 0x10, 0x18].into_iter().zip(values) {
            // fault: truncated-ring, ring-too-long, free-live-ring
            self.registers.write(first + offset, value);
        }
    }

    /// Has the transmitter fetch one empty descriptor, as some chips need before a reset.
    fn flush_transmitter(&self) -> Result<()> {
        let ring = Tag::new(&self.port, Limits::NONE)?.alloc_ring::<TxDescriptor>(8)?;
        self.registers.write(TCTL, 0);
        sleep(SETTLE);
        self.give_ring(tdbal(0), ring.bus_address(), ring.size());
        self.registers.write(TCTL, tctl::EN);
        // fault: free-live-ring
        drop(ring);
        self.registers.write(tdt(0), 1);
        sleep(SETTLE);
        Ok(())
    }
}

impl Driver for Faulty {
    const NAME: &'static str = "faulty";
    const DEVICES: &'static [Id] = &[intel(DEVICE_ID_82540EM), intel(DEVICE_ID_82574L)];

    type Tx = Tx;
    type Rx = Rx;
    type Interrupts = Vector;

    // fault: bad-config
    fn attach(port: Port) -> Result<(Self, Config)> {
        choose_fault()?;
        let faulty = Self {
            registers: port.map_bar(0)?,
            port,
            lro_blocks: Vec::new(),
        };
        faulty.reset();
        if planted(Fault::FailAttach) {
            // fault: fail-attach
            return Err(error!(EIO, "the NVM is blank"));
        }
        let [low, high] = [ral(0), rah(0)].map(|half| faulty.registers.read(half).to_le_bytes());
        let config = Config {
            mac: [low[0], low[1], low[2], low[3], high[0], high[1]],
            capabilities: Capabilities::RX_CHECKSUM,
            max_queues: 1,
            default_queues: if planted(Fault::BadConfig) { 2 } else { 1 },
            msi: faulty.port.id().device == DEVICE_ID_82574L,
            tx_sizes: RING_SIZES,
            rx_sizes: RING_SIZES,
            address_bits: 64,
            tx_max_segments: 32,
            tx_max_segment_size: 4096,
            tx_extra_descriptors: planted(Fault::DuplicateFrame).into(),
            ..Config::default()
        };
        Ok((faulty, config))
    }

    fn tx_queue(&mut self, _: usize, _: &Plan) -> Result<Tx> {
        if planted(Fault::FailTxQueue) {
            // fault: fail-tx-queue
            return Err(error!(ENOMEM, "no room for a TX queue"));
        }
        Ok(Tx::new(self.registers.clone(), self.port.clone()))
    }

    fn rx_queue(&mut self, _: usize, _: &Plan) -> Result<Rx> {
        if planted(Fault::FailRxQueue) {
            // fault: fail-rx-queue
            return Err(error!(ENOBUFS, "no room for an RX queue"));
        }
        Ok(Rx::new(self.registers.clone()))
    }

    fn interrupts(&mut self, _: &Plan) -> Result<Vector> {
        if planted(Fault::FailInterrupts) {
            // fault: fail-interrupts
            return Err(error!(ENXIO, "no vector"));
        }
        Ok(Vector(self.registers.clone()))
    }

    fn attached(&mut self) -> Result<()> {
        if planted(Fault::FailAttached) {
            // fault: fail-attached
            return Err(error!(EBUSY, "the firmware keeps the port"));
        }
        leaks::plant(&self.port)?;
        locks::plant()?;
        nvm::plant(&self.port, &self.registers)?;
        crate::memory::plant(&self.port)?;
        crate::markup::plant()?;
        misuse::plant(&self.port)
    }

    fn init(&mut self, _: &Settings, tx: &mut [TxRing<Tx>], rx: &mut [RxRing<Rx>]) -> Result<()> {
        let (tx, rx) = (tx[0].ring(), rx[0].ring());
        self.port.set_bus_master(true);
        if planted(Fault::FailInit) {
            // fault: fail-init
            return Err(error!(ETIMEDOUT, "the PHY does not answer"));
        }
        if planted(Fault::LroAtEachInit) {
            // fault: lro-at-each-init
            let block = Lro::new(&self.port, 64)?;
            self.lro_blocks.push(block);
        }

        chip::plant_before_rings(&self.registers);
        // fault: truncated-ring, ring-too-long
        let mut base = tx.bus_address();
        if planted(Fault::TruncatedRing) {
            base &= u64::from(u32::MAX);
        }
        let laps = if planted(Fault::RingTooLong) { 2 } else { 1 };
        self.give_ring(tdbal(0), base, laps * tx.size());
        self.give_ring(rdbal(0), rx.bus_address(), rx.size());

        let mut receiver = rctl::EN | rctl::BAM | rctl::SZ_2048;
        if !planted(Fault::FcsLeftOn) {
            receiver |= rctl::SECRC;
        }
        self.registers.write(RCTL, receiver);
        self.registers.write(TCTL, tctl::EN | tctl::PSP);
        self.set_control(ctrl::SLU);
        chip::plant_in_init(&self.registers);
        Ok(())
    }

    // fault: no-stop
    fn stop(&mut self) {
        if planted(Fault::NoStop) {
            return;
        }
        if planted(Fault::FreeLiveRing) {
            // The reset follows whether this works or not.
            let _ = self.flush_transmitter();
        }
        self.reset();
        if !planted(Fault::BusMasterLeftOn) {
            self.port.set_bus_master(false);
        }
    }

    // fault: no-link
    fn link(&mut self) -> Link {
        let hidden = planted(Fault::NoLink) || planted(Fault::LinkDrops) && has_sent();
        if hidden || self.registers.read(STATUS) & status::LU == 0 {
            return Link::DOWN;
        }
        Link {
            megabits: 1000,
            full_duplex: true,
            ..Link::DOWN
        }
    }

    // fault: bus-master-left-on
    fn detach(&mut self) {
        ktr!("a planted trace event");
        // An empty method would share its code, and so its line, with all others that are empty.
        core::hint::black_box(&self.port);
    }
}

pub struct Vector(Bar);

impl Interrupts for Vector {
    fn filter(&self, _: usize) -> Causes {
        let (raised, mut causes) = (self.0.read(ICR), Causes::empty());
        causes.set(Causes::QUEUES, raised & QUEUE_CAUSES != 0);
        causes.set(Causes::LINK, raised & icr::LSC != 0);
        causes
    }

    fn rearm(&self, _: usize) {}

    fn enable(&self) {
        self.0.write(IMS, QUEUE_CAUSES | icr::LSC);
    }

    fn disable(&self) {
        self.0.write(IMC, u32::MAX);
    }
}
