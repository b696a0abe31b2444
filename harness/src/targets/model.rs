//! A built-in model. It lives in the stack's process, so its wire goes through control.

use std::time::Duration;

use control::Bytes;
use control::evidence::DmaFault;
use control::port::{Damage, PortRequest, WireRequest};
use control::stack::Device;
use models::Kind;

use super::Wanted;
use crate::bench::{Abilities, Bench, Control, Rig, Step, Wire, ask};

pub fn open(chip: Kind, wanted: Wanted) -> Bench {
    let wires = (0..wanted.ports)
        .map(|port| Box::new(ModelWire(port, Abilities::IDEAL)) as Box<dyn Wire>)
        .collect();
    let seeds = fastrand::Rng::with_seed(wanted.seed);
    Bench::new(
        Control::local(),
        wires,
        Box::new(ModelRig {
            chip,
            seeds,
            wanted,
        }),
    )
}

/// That of the port with this number, whose far end answers on control. So does a lab's loopback.
pub struct ModelWire(pub usize, pub Abilities);

impl ModelWire {
    fn tell(&self, control: &mut Control, request: WireRequest) -> Step<()> {
        control.tell(PortRequest::Wire(request).on(self.0))
    }
}

impl Wire for ModelWire {
    fn abilities(&self) -> Abilities {
        self.1
    }

    fn send(&mut self, control: &mut Control, frames: Vec<Bytes>) -> Step<()> {
        self.tell(control, WireRequest::Send(frames))
    }

    fn send_damaged(
        &mut self,
        control: &mut Control,
        frames: Vec<Bytes>,
        damage: Damage,
    ) -> Step<()> {
        self.tell(control, WireRequest::SendDamaged(frames, damage))
    }

    fn flood(&mut self, control: &mut Control, frames: Vec<Bytes>, gap: Duration) -> Step<()> {
        self.tell(control, WireRequest::Flood(frames, gap))
    }

    fn receive(&mut self, control: &mut Control, patience: Duration) -> Step<Vec<Bytes>> {
        ask!(control, PortRequest::Wire(WireRequest::Receive(patience)).on(self.0) => Frames)
    }

    fn plug(&mut self, control: &mut Control, plugged: bool) -> Step<()> {
        self.tell(control, WireRequest::Plug(plugged))
    }
}

struct ModelRig {
    chip: Kind,
    /// Gives each stack's chips their own.
    seeds: fastrand::Rng,
    wanted: Wanted,
}

impl Rig for ModelRig {
    fn next_devices(&mut self) -> Vec<Device> {
        let device = |port| Device::Model {
            chip: self.chip.to_string(),
            seed: self.seeds.u64(..),
            sfp: self.wanted.sfp.name().into(),
            trace: self.wanted.trace.clone().filter(|_| port == 0),
        };
        (0..self.wanted.ports).map(device).collect()
    }

    fn reseed(&mut self, seed: u64) {
        self.seeds.seed(seed);
    }

    /// The stack sees its models' faults as they happen.
    fn dma_faults(&mut self, _: &mut Control) -> Step<Vec<(usize, DmaFault)>> {
        Ok(Vec::new())
    }
}
