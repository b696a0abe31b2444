//! Each of em's methods, between the hooks of the chosen twist.
//!
//! A comment `// method: NAME` marks the line that a finding cites for that method.

use alloc::sync::Arc;

use em::Em;
use kpi::iflib::{
    Causes, Config, Driver, Interrupts, Plan, RxPacket, RxQueue, RxRing, Settings, TxPacket,
    TxQueue, TxRing,
};
use kpi::net::{Filters, Link, Statistics};
use kpi::pci::Id;
use kpi::{Bar, Port, Result, Ring};

use crate::{choose_twist, twist};

type EmTx = <Em as Driver>::Tx;
type EmRx = <Em as Driver>::Rx;
pub type TxDescriptors = Ring<<EmTx as TxQueue>::Descriptor>;
pub type RxDescriptors = Ring<<EmRx as RxQueue>::Descriptor>;

pub struct Twisted {
    em: Em,
    registers: Arc<Bar>,
}

#[repr(transparent)]
pub struct Wrapped<T>(T);

pub struct Vectors(<Em as Driver>::Interrupts, Arc<Bar>);

impl Driver for Twisted {
    const NAME: &'static str = "twisted";
    const DEVICES: &'static [Id] = Em::DEVICES;

    type Tx = Wrapped<EmTx>;
    type Rx = Wrapped<EmRx>;
    type Interrupts = Vectors;

    // method: attach
    fn attach(port: Port) -> Result<(Self, Config)> {
        choose_twist()?;
        let registers = Arc::new(port.map_bar(0)?);
        twist().before_attach(&registers)?;
        let (em, mut config) = Em::attach(port.clone())?;
        twist().after_attach(&port, &registers)?;
        twist().config(&mut config);
        Ok((Self { em, registers }, config))
    }

    fn tx_queue(&mut self, index: usize, plan: &Plan) -> Result<Self::Tx> {
        self.em.tx_queue(index, plan).map(Wrapped)
    }

    fn rx_queue(&mut self, index: usize, plan: &Plan) -> Result<Self::Rx> {
        self.em.rx_queue(index, plan).map(Wrapped)
    }

    fn interrupts(&mut self, plan: &Plan) -> Result<Self::Interrupts> {
        Ok(Vectors(self.em.interrupts(plan)?, self.registers.clone()))
    }

    fn attached(&mut self) -> Result<()> {
        self.em.attached()
    }

    // method: init
    fn init(
        &mut self,
        settings: &Settings,
        tx: &mut [TxRing<Self::Tx>],
        rx: &mut [RxRing<Self::Rx>],
    ) -> Result<()> {
        let mut settings = *settings;
        twist().before_init(&mut settings);
        if twist().fails_init(&settings) {
            return Err(kpi::error!(EIO, "the chip does not start"));
        }
        // SAFETY: a queue is `repr(C)`, and `Wrapped` is transparent.
        let (tx, rx) = unsafe {
            (
                &mut *(&raw mut *tx as *mut [TxRing<EmTx>]),
                &mut *(&raw mut *rx as *mut [RxRing<EmRx>]),
            )
        };
        self.em.init(&settings, tx, rx)?;
        twist().after_init(&self.registers, &settings);
        Ok(())
    }

    // method: stop
    fn stop(&mut self) {
        twist().before_stop(&self.registers);
        self.em.stop();
    }

    // method: link
    fn link(&mut self) -> Link {
        let mut link = self.em.link();
        twist().link(&mut link);
        link
    }

    fn tick(&mut self) {
        twist().tick(&self.registers);
        if !twist().skips_tick() {
            self.em.tick();
        }
    }

    // method: set_filters
    fn set_filters(&mut self, filters: &Filters<'_>) {
        let mut filters = *filters;
        if twist().before_filters(&mut filters) {
            self.em.set_filters(&filters);
        }
        twist().after_filters(&self.registers, &filters);
    }

    // method: statistics
    fn statistics(&mut self) -> Statistics {
        let mut totals = self.em.statistics();
        twist().statistics(&mut totals);
        totals
    }

    fn suspend(&mut self) -> Result<()> {
        twist().before_suspend(&self.registers)?;
        self.em.suspend()
    }

    // method: resume
    fn resume(&mut self) -> Result<()> {
        twist().before_resume(&self.registers)?;
        self.em.resume()?;
        twist().after_resume(&self.registers);
        Ok(())
    }

    fn detach(&mut self) {
        self.em.detach();
        twist().after_detach();
    }
}

impl TxQueue for Wrapped<EmTx> {
    type Descriptor = <EmTx as TxQueue>::Descriptor;

    // method: encap
    fn encap(&mut self, ring: &TxDescriptors, slot: usize, packet: &TxPacket<'_>) -> Result<usize> {
        let mut packet = *packet;
        twist().before_encap(&mut packet);
        let next = self.0.encap(ring, slot, &packet)?;
        twist().after_encap(ring, slot, next, &packet);
        Ok(next)
    }

    // method: flush
    fn flush(&mut self, ring: &TxDescriptors, mut slot: usize) {
        twist().tx_tail(ring, &mut slot);
        self.0.flush(ring, slot);
    }

    fn completed(&mut self, ring: &TxDescriptors, slot: usize, in_flight: usize) -> usize {
        self.0.completed(ring, slot, in_flight)
    }
}

impl RxQueue for Wrapped<EmRx> {
    type Descriptor = <EmRx as RxQueue>::Descriptor;

    // method: refill
    fn refill(&mut self, ring: &RxDescriptors, slot: usize, mut address: u64) {
        twist().refill(&mut address);
        self.0.refill(ring, slot, address);
    }

    fn flush(&mut self, ring: &RxDescriptors, slot: usize) {
        self.0.flush(ring, slot);
    }

    // method: receive
    fn receive(
        &mut self,
        ring: &RxDescriptors,
        slot: usize,
        mut posted: usize,
        to: &mut RxPacket,
    ) -> bool {
        twist().posted(ring, slot, &mut posted);
        twist().before_receive(ring, slot);
        let has_arrived = self.0.receive(ring, slot, posted, to);
        if has_arrived {
            twist().after_receive(ring, slot, to);
        }
        has_arrived
    }
}

impl Interrupts for Vectors {
    // method: filter
    fn filter(&self, vector: usize) -> Causes {
        twist().before_filter(&self.1);
        let mut causes = self.0.filter(vector);
        twist().causes(&mut causes);
        causes
    }

    fn rearm(&self, vector: usize) {
        if twist().before_rearm(&self.1, vector) {
            self.0.rearm(vector);
        }
    }

    fn enable(&self) {
        self.0.enable();
    }

    fn disable(&self) {
        self.0.disable();
    }
}
