//! The world as a served chip sees it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use models::{Bus, DmaFault, DmaRefused, Gap, Nanos};
use monitors::Finding;

use crate::interrupts::Interrupts;
use crate::memory::{Memory, Miss};
use crate::wire::Wire;

/// How many reports of each kind wait to be taken. Later ones are lost.
const MAX_REPORTS: usize = 1024;

/// What the server's thread has to tell its owner.
#[derive(Clone, Default)]
pub(crate) struct Reports(Arc<Mutex<Untaken>>);

#[derive(Default)]
pub(crate) struct Untaken {
    pub dma_faults: Vec<DmaFault>,
    pub gaps: Vec<Gap>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<String>,
}

impl Reports {
    pub fn lock(&self) -> MutexGuard<'_, Untaken> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn find(&self, finding: Finding) {
        let findings = &mut self.lock().findings;
        let key = |it: &Finding| (it.check, it.subject, it.severity);
        if findings.len() < MAX_REPORTS && findings.iter().all(|known| key(known) != key(&finding))
        {
            findings.push(finding);
        }
    }

    pub fn warn(&self, warning: impl Into<String>) {
        push_distinct(&mut self.lock().warnings, warning.into());
    }
}

fn push_distinct<T: PartialEq>(reports: &mut Vec<T>, report: T) {
    if reports.len() < MAX_REPORTS && !reports.contains(&report) {
        reports.push(report);
    }
}

pub(crate) struct Host {
    pub now: Nanos,
    pub memory: Memory,
    pub interrupts: Interrupts,
    pub wire: Wire,
    pub reports: Reports,
}

impl Host {
    fn refuse(&self, miss: Miss, fault: DmaFault) -> DmaRefused {
        if miss == Miss::NotShared {
            self.reports.warn("the chip tried DMA in memory that the client does not share; give QEMU its RAM as a memory-backend-memfd with share=on");
        }
        let faults = &mut self.reports.lock().dma_faults;
        if faults.len() < MAX_REPORTS {
            faults.push(fault);
        }
        DmaRefused
    }
}

impl Bus for Host {
    fn now(&self) -> Nanos {
        self.now
    }

    fn dma_read(&mut self, iova: u64, data: &mut [u8]) -> Result<(), DmaRefused> {
        let fault = DmaFault {
            iova,
            len: data.len(),
            write: false,
        };
        self.memory
            .read(iova, data)
            .map_err(|miss| self.refuse(miss, fault))
    }

    fn dma_write(&mut self, iova: u64, data: &[u8]) -> Result<(), DmaRefused> {
        let fault = DmaFault {
            iova,
            len: data.len(),
            write: true,
        };
        self.memory
            .write(iova, data)
            .map_err(|miss| self.refuse(miss, fault))
    }

    fn set_intx(&mut self, asserted: bool) {
        self.interrupts.set_intx(asserted);
    }

    fn send_message(&mut self, vector: u32) {
        self.interrupts.send_message(vector);
    }

    fn transmit(&mut self, frame: &[u8]) {
        if !self.wire.transmit(frame) {
            self.reports
                .warn("frames were dropped: the wire's far end does not read them fast enough");
        }
    }

    fn gap(&mut self, gap: Gap) {
        push_distinct(&mut self.reports.lock().gaps, gap);
    }
}
