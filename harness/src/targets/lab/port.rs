//! One of a lab's ports, as a target.

use std::fmt;
use std::sync::OnceLock;

use agent::lab::Reply;
use control::evidence::Violation;
use control::port::Link;
use control::stack::{Refusal, Request};
use labfile::{Peer, Port};

use super::end::End;
use super::kernel_wire::KernelWire;
use super::loopback;
use super::proof::{PLAIN, Proof, VLAN_TAG};
use super::rig::LabRig;
use super::vfio_wire::VfioWire;
use crate::Embedded;
use crate::bench::{Abilities, AgentLink, Bench, Halt, Step, Wire};
use crate::error::{Error, Result};
use crate::scenarios::Scenario;
use crate::targets::model::ModelWire;

/// The families that judge only frames in the two directions, as a loopback can tell them apart.
const LOOPBACK_FAMILIES: [&str; 3] = ["cycles", "traffic", "offload"];

pub(super) const UNPROVEN: &str =
    "the cable went unchecked, because no shipped driver drives the device";

const ETHERNET_HEADER: usize = 14;

pub struct LabPort {
    /// As in `--on`.
    label: String,
    pub(super) port: Port,
    pub(super) near: &'static End,
    pub(super) far: Option<&'static End>,
    embedded: Embedded,
    /// From before its first job. `None` if no shipped driver drives it.
    pub(super) proven: OnceLock<Result<Option<(Link, Abilities)>>>,
    /// Why it failed later. Proving it again for each job would take long and show nothing new.
    failure: OnceLock<Error>,
}

impl LabPort {
    pub(super) fn new(
        label: String,
        port: Port,
        near: &'static End,
        far: Option<&'static End>,
        embedded: Embedded,
    ) -> Self {
        Self {
            label,
            port,
            near,
            far,
            embedded,
            proven: OnceLock::new(),
            failure: OnceLock::new(),
        }
    }

    /// The vendor and device id, unless the port cannot be reached.
    pub fn pci_id(&self) -> Option<(u16, u16)> {
        self.near.pci_id().ok()
    }

    /// Its machine, likewise.
    pub fn facts(&self) -> Option<&host::Facts> {
        self.near.device().ok().map(|(_, facts)| facts)
    }

    /// Ports with the same number share a device.
    pub fn lane(&self) -> usize {
        self.far
            .map_or(self.near.number, |far| far.number.min(self.near.number))
    }

    /// Why a scenario cannot run here, if it cannot. A port that is out of reach skips nothing.
    pub fn cannot_serve(&self, scenario: &Scenario) -> Option<String> {
        let family = scenario.name.split('/').next()?;
        self.pci_id()?;
        if scenario.ports > 1 {
            Some("a lab's port is alone in its stack".into())
        } else if self.far.is_none() && !LOOPBACK_FAMILIES.contains(&family) {
            Some("it needs a peer, and the port has only a loopback".into())
        } else {
            None
        }
    }

    fn ends(&self) -> impl Iterator<Item = &'static End> {
        [self.near].into_iter().chain(self.far)
    }

    /// Waits for its turn. The first time, it proves the cable.
    pub fn open(&'static self, say: &dyn Fn(&str)) -> Result<Bench> {
        let mut ends = Vec::from_iter(self.ends());
        ends.sort_by_key(|end| end.number);
        let rig = LabRig::new(self, ends.into_iter().map(End::take_turn).collect());
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        let proven = self.proven.get_or_init(|| self.prove(say)).clone()?;
        let is_independent = self.far.is_some();
        let unproven = Abilities {
            is_independent,
            ..PLAIN
        };
        self.near.reset()?;
        let wire = self.wire(proven.map_or(unproven, |(_, abilities)| abilities))?;
        Ok(Bench::new(
            self.near.control(self.link())?,
            vec![wire],
            Box::new(rig),
        ))
    }

    /// Fails, now and for every later job, unless the port is there and the shipped driver can
    /// pass frames on it. It ends the job's stack.
    pub(super) fn prove_again(&'static self, wire: &mut dyn Wire) -> Result<()> {
        let proven = self.with_shipped_driver(wire, |proof| proof.exchange());
        proven
            .map(drop)
            .map_err(|error| self.failure.get_or_init(|| error).clone())
    }

    /// After a change no later job gets the port, since each might harm the card further.
    pub(super) fn compare_nvm(&self) -> Result<Option<Violation>> {
        let change = self.near.compare_nvm(self.embedded)?;
        if change.is_some() {
            let why = format!(
                "{self} is left alone for the rest of the run, because its NVM has changed"
            );
            let _ = self.failure.set(Error::Lab(why));
        }
        Ok(change)
    }

    fn prove(&'static self, say: &dyn Fn(&str)) -> Result<Option<(Link, Abilities)>> {
        // The port comes first: a peer is not touched for one that cannot be had.
        self.near.reset()?;
        for end in self.ends() {
            end.back_up_nvm(self.embedded)?;
            end.nvm_warning()
                .inspect(|warning| say(&format!("warning: {warning}")));
        }
        if self.near.shipped_driver(self.embedded)?.is_none() {
            say(&format!("warning: on {self}, {UNPROVEN}"));
            return Ok(None);
        }
        say(&format!(
            "{self}: checking the cable with the shipped driver"
        ));
        let mut claimed = Abilities {
            is_independent: self.far.is_some(),
            unplugs: self.far.is_some(),
            max_frame: Abilities::IDEAL.max_frame,
            ..PLAIN
        };
        if let Some(far) = self.far
            && let (_, Reply::Peer(peer)) = far.started()?
        {
            claimed.max_frame = peer.mtu as usize + ETHERNET_HEADER + VLAN_TAG;
            (claimed.bad_fcs, claimed.runts) = (true, true);
        }
        self.with_shipped_driver(&mut *self.wire(claimed)?, |proof| {
            let link = proof.exchange()?;
            Ok((link, proof.probe(link)?))
        })
    }

    fn with_shipped_driver<T>(
        &'static self,
        wire: &mut dyn Wire,
        work: impl FnOnce(&mut Proof<'_>) -> Step<T>,
    ) -> Result<Option<T>> {
        self.near.reset()?;
        let Some(driver) = self.near.shipped_driver(self.embedded)? else {
            return Ok(None);
        };
        let mut control = self.near.control(self.link())?;
        let mut has_started = false;
        let outcome = (self.near.start_stack(&mut control, driver, self.embedded))
            .and_then(|()| Proof::mount(&mut control, wire, &driver.info.name))
            .inspect(|_| has_started = true)
            .and_then(|mut proof| work(&mut proof))
            .and_then(|value| control.tell(Request::Unmount).map(|()| value));
        // What has gone altogether says more than the frames that it lost.
        self.near.reset()?;
        let losses = wire.check(true);
        wire.check(false)?;
        let why = match (outcome, control.violations.first()) {
            (Ok(value), None) => return Ok(Some(value)),
            (Ok(_), Some(violation)) => violation.message.clone(),
            (
                Err(Halt::Refused(Refusal::Failed {
                    errno,
                    logged: Some((text, _)),
                })),
                _,
            ) => format!("{errno}: {text}"),
            (Err(halt), _) => {
                let also = losses.err().map(|error| format!("; {error}"));
                halt.into_error().to_string() + &also.unwrap_or_default()
            }
        };
        let (port, name) = (&self.near.remote()?.name, &driver.info.name);
        if !has_started {
            return Err(Error::Lab(format!(
                "even the shipped {name} cannot start {port}: {why}"
            )));
        }
        let suspect = match (self.far, &self.port.peer) {
            (Some(far), _) => format!("the cable between {port} and {}", far.remote()?.name),
            (None, Peer::Plug) => format!("the loopback plug in {port}"),
            (None, _) => format!("the PHY loopback of {port}"),
        };
        Err(Error::Lab(format!(
            "{suspect} fails even with the shipped {name}: {why}"
        )))
    }

    fn link(&'static self) -> AgentLink {
        match self.far {
            Some(_) => self.near.link(),
            None => loopback::link(|| self.near.link(), self.port.peer == Peer::Phy),
        }
    }

    fn wire(&self, abilities: Abilities) -> Result<Box<dyn Wire>> {
        Ok(match (self.far, &self.port.peer) {
            (None, _) => Box::new(ModelWire(0, abilities)),
            (Some(far), Peer::Vfio { .. }) => {
                Box::new(VfioWire::open(far, abilities, self.embedded)?)
            }
            (Some(far), _) => Box::new(KernelWire::open(far.remote()?, abilities)?),
        })
    }
}

impl fmt::Display for LabPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.label)
    }
}

impl fmt::Debug for LabPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.port, f)
    }
}

impl PartialEq for LabPort {
    fn eq(&self, other: &Self) -> bool {
        self.port == other.port
    }
}

impl Eq for LabPort {}
