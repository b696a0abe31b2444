//! The one interrupt line. The framework calls `filter`, serves what that asks for, and calls `rearm`.

use kpi::Bar;
use kpi::iflib::{Causes, Interrupts};
use regs::em::{ICR, IMC, IMS, STATUS, icr};

use crate::chip::GONE;

/// Sent, received, and overrun: a full ring brings no further frame to announce it.
const QUEUE_CAUSES: u32 = icr::TXDW | icr::RXT0 | icr::RXO;

pub struct Vector {
    registers: Bar,
}

impl Vector {
    pub fn new(registers: Bar) -> Self {
        Self { registers }
    }
}

impl Interrupts for Vector {
    fn filter(&self, _vector: usize) -> Causes {
        // Reading clears the causes, and so lowers the line.
        let raised = self.registers.read(ICR);
        let mut work = Causes::empty();
        if raised != GONE {
            work.set(Causes::QUEUES, raised & QUEUE_CAUSES != 0);
            work.set(Causes::LINK, raised & icr::LSC != 0);
        }
        // Until the queues are empty, further interrupts would tell nothing new.
        if !work.is_empty() {
            self.disable();
        }
        work
    }

    fn rearm(&self, _vector: usize) {
        self.enable();
    }

    fn enable(&self) {
        self.registers.write(IMS, QUEUE_CAUSES | icr::LSC);
    }

    fn disable(&self) {
        self.registers.write(IMC, u32::MAX);
        // The mask holds only once the write has arrived.
        self.registers.read(STATUS);
    }
}
