//! Making a trial's device misbehave.

use control::device_fault::{Fault, FaultRequest, Offer, Outcome, When};
use control::port::PortRequest;
use control::stack::{Refusal, Request};

use super::{Trial, skip};
use crate::bench::{Halt, Step, ask};

impl Trial<'_, '_> {
    fn to_injector(&self, request: FaultRequest) -> Request {
        PortRequest::Fault(request).on(self.port)
    }

    /// Comes before the first mount. Tells which of the chip's parts can be made to fail.
    pub fn prepare_faults(&mut self) -> Step<Offer> {
        let request = self.to_injector(FaultRequest::Prepare);
        ask!(self.session.bench.control, request => Offer)
    }

    /// Arms a fault, or skips if the device cannot have it.
    pub fn inject(&mut self, fault: Fault, when: When) -> Step<()> {
        let request = self.to_injector(FaultRequest::Inject(fault, when));
        match self.session.bench.control.tell(request) {
            Err(Halt::Refused(Refusal::Invalid(why))) => skip(why),
            outcome => outcome,
        }
    }

    /// Keeps the armed fault from striking any more, and tells whether it has.
    pub fn disarm(&mut self) -> Step<Outcome> {
        let request = self.to_injector(FaultRequest::Disarm);
        ask!(self.session.bench.control, request => Outcome)
    }

    /// Records what a mount that failed has left behind.
    pub fn check_failed_mount(&mut self) -> Step<()> {
        let after = self.session.bench.control.census()?;
        self.session.bench.collect_dma_faults()?;
        self.session.check_leaks(&self.census, &after)
    }

    /// Plugs the cable, if it was ever pulled.
    pub fn plug_back(&mut self) -> Step<()> {
        match self.is_unplugged {
            true => self.plug(true),
            false => Ok(()),
        }
    }

    /// Ends every fault. If the device is gone, the driver must have been unmounted.
    pub fn heal(&mut self) -> Step<()> {
        let request = self.to_injector(FaultRequest::Heal);
        self.session.bench.control.tell(request)
    }
}
