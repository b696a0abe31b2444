//! A chip model behind the Device seam, in virtual time.

mod cable;
mod host;
mod interrupts;
mod iommu;
mod seam;

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use control::port::{Damage, WireRequest};
use control::stack::Reply;
use kern::Violation;
use kern::thread::{self, JoinHandle};
use models::trace::{Trace, Traced};

use self::host::Host;
use self::seam::ModelDevice;
use crate::nic::Nic;

/// A running model. It lasts as long as the stack.
pub struct Model {
    host: Arc<Host>,
    nic: Nic,
    trace: Option<Trace<BufWriter<File>>>,
    _thread: std::mem::ManuallyDrop<JoinHandle>,
}

impl Model {
    pub fn new(
        kind: models::Kind,
        seed: u64,
        sfp: models::ixgbe::Module,
        trace_to: Option<&Path>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let (mut chip, mut trace) = (kind.build_with(seed, sfp), None);
        if let Some(path) = trace_to {
            let file = File::options().append(true).create(true).open(path);
            let file = file.map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
            let traced = Traced::new(chip, BufWriter::new(file));
            trace = Some(traced.trace());
            chip = Box::new(traced);
        }
        let host = Arc::new(Host::new(chip, kind));
        let device = Arc::new(ModelDevice(host.clone()));
        device::Device::reset(&*device)?;
        let nic = Nic::new(device);
        host.explain_faults_with(&nic.domain);
        let cabled = host.clone();
        nic.faults
            .plug_with(move |plugged| cabled.with_chip(|chip, bus| chip.set_cable(bus, plugged)));
        let running = host.clone();
        let thread = thread::spawn("chip", move || running.run())?;
        Ok(Self {
            host,
            nic,
            trace,
            _thread: std::mem::ManuallyDrop::new(thread),
        })
    }

    pub fn nic(&self) -> Nic {
        self.nic.clone()
    }

    pub fn wire(&self, request: WireRequest) -> Reply {
        match request {
            WireRequest::Send(frames) => self
                .host
                .with_cable(|cable, now| cable.send(frames, None, now)),
            WireRequest::SendDamaged(frames, damage) => {
                let damage = match damage {
                    Damage::BadFcs => models::Damage::BadFcs,
                    Damage::Runt => models::Damage::Runt,
                };
                self.host
                    .with_cable(|cable, now| cable.send(frames, Some(damage), now));
            }
            WireRequest::Plug(plugged) => self
                .host
                .with_chip(|chip, bus| chip.set_cable(bus, plugged)),
            WireRequest::Flood(frames, gap) => self
                .host
                .with_cable(|cable, now| cable.flood(frames, gap, now)),
            WireRequest::ObeyPauses(obeys) => self
                .host
                .with_cable(|cable, now| cable.obey_pauses(obeys, now)),
            WireRequest::Arrange(condition) => {
                return Reply::Flag(
                    self.host
                        .with_chip(|chip, bus| chip.arrange(bus, condition)),
                );
            }
            WireRequest::Bare => {
                thread::stop_preempting();
                self.host.with_iommu(|iommu| iommu.ignores_grants = true);
            }
            WireRequest::Inspect => {
                return Reply::Inspection(self.host.with_chip(|chip, _| chip.inspect()));
            }
            WireRequest::Receive(patience) => return Reply::Frames(self.host.sent.take(patience)),
        }
        Reply::Done
    }

    pub fn flush_trace(&self) {
        if let Some(Err(cause)) = self.trace.as_ref().map(Trace::flush) {
            Violation::lab_fault(format!("cannot write the register trace: {cause}")).report();
        }
    }
}
