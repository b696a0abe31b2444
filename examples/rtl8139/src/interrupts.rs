//! The chip's only interrupt: the INTx line, which is raised while an unmasked cause is set.

use kpi::Bar;
use kpi::iflib::{Causes, Interrupts};

use crate::regs::{INTERRUPT_MASK, INTERRUPT_STATUS, cause};

pub struct Line(pub Bar);

impl Interrupts for Line {
    /// Causes are cleared before their work is done, so that later ones raise the line again.
    fn filter(&self, _: usize) -> Causes {
        let mut causes = Causes::empty();
        let status = self.0.read16(INTERRUPT_STATUS);
        // The line may be shared, and a card that has gone reads as all ones.
        if status != 0 && status != u16::MAX {
            self.0.write16(INTERRUPT_STATUS, status);
            causes.set(Causes::QUEUES, status & cause::QUEUES != 0);
            causes.set(Causes::LINK, status & cause::LINK != 0);
        }
        causes
    }

    /// `filter` has masked nothing.
    fn rearm(&self, _: usize) {}

    fn enable(&self) {
        self.0.write16(INTERRUPT_MASK, cause::QUEUES | cause::LINK);
    }

    fn disable(&self) {
        self.0.write16(INTERRUPT_MASK, 0);
    }
}
