//! The hands around a lab's port: what its kernel saw, and whether the lab is still sound.

use std::cell::Cell;
use std::sync::MutexGuard;

use agent::lab::{Reply, VfioCall};
use control::evidence::{DmaFault, Violation};
use control::stack::Device;
use host::Severity;
use serde_json::{Value, json};

use super::LabPort;
use super::port::UNPROVEN;
use super::remote::call;
use crate::bench::{Control, Rig, Setup, Step, Wire};
use crate::error::{Error, Result};
use crate::report::Finding;

/// The families of findings that no frame lost at the peer can cause.
const SELF_EVIDENT: [&str; 8] = [
    "assert", "crash", "dma", "leak", "lock", "memory", "nvm", "pci",
];

fn is_evident(check: &str) -> bool {
    SELF_EVIDENT.contains(&check.split('/').next().unwrap_or(""))
}

pub struct LabRig {
    port: &'static LabPort,
    /// Since the last result. They speak of the slot, not of the driver.
    correctable_errors: Cell<u64>,
    _turns: Vec<MutexGuard<'static, ()>>,
}

impl LabRig {
    pub fn new(port: &'static LabPort, turns: Vec<MutexGuard<'static, ()>>) -> Self {
        Self {
            port,
            correctable_errors: Cell::new(0),
            _turns: turns,
        }
    }

    /// The DMA faults and the PCI Express errors since the last call.
    fn events(&mut self) -> Result<(Vec<DmaFault>, Vec<Violation>)> {
        let events = call!(self.port.near.remote()?, VfioCall::Events => Events)?;
        let mut violations = Vec::new();
        for error in events.aer_errors {
            match error.severity {
                Severity::Correctable => *self.correctable_errors.get_mut() += error.count,
                _ => violations.push(Violation::new("pci/aer", error.to_string())),
            }
        }
        let faults = events.dma_faults.into_iter().map(|fault| DmaFault {
            iova: fault.iova,
            write: fault.write,
        });
        Ok((faults.collect(), violations))
    }

    fn peer(&self) -> Value {
        let peer = &self.port.port.peer;
        let mut facts =
            json!({"is": peer.to_string(), "host": peer.host().map(ToString::to_string)});
        if let Some(Ok((_, Reply::Peer(kernel)))) = self.port.far.map(|far| far.started()) {
            facts["driver"] = kernel.driver.as_str().into();
        }
        if let Some(Ok(Some((_, can)))) = self.port.proven.get() {
            facts["max_frame"] = can.max_frame.into();
            facts["runts"] = can.runts.into();
            facts["bad_fcs"] = can.bad_fcs.into();
            facts["drops_link"] = can.unplugs.into();
        }
        facts
    }

    fn is_unproven(&self) -> bool {
        matches!(self.port.proven.get(), Some(Ok(None)))
    }

    fn unchecked(&self) -> Vec<String> {
        let asked = (self.port.near.remote())
            .and_then(|near| call!(near, VfioCall::Unchecked => Unchecked));
        let lost = "DMA faults and PCI Express errors went unchecked at the end, because the agent was lost";
        let mut unchecked = asked.unwrap_or_else(|_| vec![lost.into()]);
        unchecked.extend(self.is_unproven().then(|| UNPROVEN.into()));
        unchecked.extend(self.port.near.nvm_warning());
        unchecked
    }
}

impl Rig for LabRig {
    fn next_devices(&mut self) -> Vec<Device> {
        self.port.near.devices()
    }

    fn dma_faults(&mut self, control: &mut Control) -> Step<Vec<(usize, DmaFault)>> {
        let (faults, violations) = self.events()?;
        control.violations.extend(violations);
        Ok(faults.into_iter().map(|fault| (0, fault)).collect())
    }

    fn conclude(
        &mut self,
        control: &mut Control,
        wires: &mut [Box<dyn Wire>],
        findings: &[Finding],
    ) -> Result<()> {
        let mut checks = Vec::from_iter(findings.iter().map(|finding| finding.check.as_str()));
        let wire = &mut *wires[0];
        let losses_matter = !checks.iter().all(|check| is_evident(check));
        let judged = self.events().and_then(|(faults, mut late)| {
            // No stack is left to explain these, and after a finding they are its consequence.
            late.extend(faults.first().filter(|_| checks.is_empty()).map(|fault| {
                let message = format!("the IOMMU refused a DMA at IOVA {:#x}", fault.iova);
                Violation::new("dma/iommu-fault", message)
            }));
            // A peer loses frames when its cable is pulled too, and the cable is the better news.
            let peer = wire.check(losses_matter);
            match checks.is_empty() && late.is_empty() && control.violations.is_empty() {
                true => drop(self.port.near.remote()?.call(VfioCall::Take)?),
                false => self.port.prove_again(wire)?,
            }
            peer.map(|()| control.violations.extend(late))
        });
        judged.map_err(|error| {
            control.violations.clear();
            checks.dedup();
            match checks.is_empty() {
                true => error,
                false => Error::Lab(format!(
                    "{error} (so not held against the driver: {})",
                    checks.join(", ")
                )),
            }
        })
    }

    fn doubt(&self, check: &str) -> Option<String> {
        let may_be_the_cable = check.starts_with("link/") || check.starts_with("traffic/");
        (self.is_unproven() && may_be_the_cable).then(|| {
            format!(
                "this may be the lab's fault: {UNPROVEN}. Try it under the card's kernel driver"
            )
        })
    }

    fn inspect(&mut self) -> Result<Option<Violation>> {
        self.port.compare_nvm()
    }

    fn setup(&self) -> Setup {
        let Ok((function, machine)) = self.port.near.device() else {
            return Setup::new();
        };
        let link = self
            .port
            .proven
            .get()
            .cloned()
            .and_then(|proven| proven.ok()?);
        let device = json!({
            "address": function.address,
            "id": format!("{:04x}:{:04x}", function.vendor, function.device),
            "revision": function.revision,
        });
        Setup::from([
            ("device", device),
            ("nvm", self.port.near.describe_nvm()),
            ("machine", json!(machine.name)),
            ("kernel", json!(machine.kernel)),
            ("virtual", json!(machine.is_virtual)),
            ("link_megabits", json!(link.map(|(link, _)| link.megabits))),
            ("peer", self.peer()),
            (
                "correctable_pci_errors",
                json!(self.correctable_errors.take()),
            ),
            ("unchecked", json!(self.unchecked())),
        ])
    }
}

impl Drop for LabRig {
    fn drop(&mut self) {
        // A stack that is left would hold a device that the kernel wants to remove.
        let _ = (self.port.near.remote()).and_then(|near| near.call(VfioCall::Clear));
    }
}
