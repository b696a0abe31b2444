//! Giving a trial's model another board, cable or partner.

use control::conditions::{Condition, Inspection};
use control::port::{PortRequest, WireRequest};
use control::stack::Request;

use super::{Trial, skip};
use crate::bench::{Step, ask};

impl Trial<'_, '_> {
    /// Skips on any other target.
    fn to_model(&self, request: WireRequest, what: &str) -> Step<Request> {
        match self.wire().is_in_virtual_time {
            true => Ok(PortRequest::Wire(request).on(self.port)),
            false => skip(format!("only a model can have {what}")),
        }
    }

    /// Brings a condition about for the rest of the trial, or skips if the target cannot have it.
    pub fn arrange(&mut self, condition: Condition) -> Step<()> {
        let what = condition.describe();
        let request = self.to_model(WireRequest::Arrange(condition), what)?;
        match ask!(self.session.bench.control, request => Flag)? {
            true => Ok(()),
            false => skip(format!("this model cannot have {what}")),
        }
    }

    pub fn inspect(&mut self) -> Step<Inspection> {
        let request = self.to_model(WireRequest::Inspect, "its chip inspected")?;
        ask!(self.session.bench.control, request => Inspection)
    }

    /// Has the peer hold delivered frames back while it is told to pause.
    pub fn have_pauses_obeyed(&mut self) -> Step<()> {
        let request = self.to_model(WireRequest::ObeyPauses(true), "a partner that pauses")?;
        self.session.bench.control.tell(request)
    }
}
