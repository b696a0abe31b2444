//! What a driver runs on.

mod emulator_faults;
mod guest;
mod guest_bench;
pub mod lab;
mod model;
pub mod qemu_nics;
mod stream_wire;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use control::stack::ModuleInfo;
pub use emulator_faults::EmulatorFaults;
pub use guest::{GuestOptions, Guests};
#[cfg(test)]
pub use model::ModelWire;
use models::Kind;

use crate::bench::Bench;
use crate::error::Result;

/// One device in one setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A built-in model, in virtual time.
    Model(Kind),
    /// One of QEMU's NICs, by its name there, through a guest's VFIO.
    Emulated(&'static str),
    /// A built-in model that is served to QEMU, through a guest's VFIO.
    Served(Kind),
    /// A port of a lab machine, through its VFIO.
    Lab(&'static lab::LabPort),
}

/// How a target is to be set up. All but the ports concern only models.
#[derive(Clone)]
pub struct Wanted {
    pub ports: usize,
    pub seed: u64,
    pub sfp: models::ixgbe::Module,
    /// Where the first model in virtual time writes each register access.
    pub trace: Option<PathBuf>,
}

const E1000: Target = Target::Emulated("e1000");
const E1000E: Target = Target::Emulated("e1000e");

impl Target {
    /// Those whose chip has a model.
    pub fn all() -> Vec<Self> {
        [
            &Kind::ALL.map(Self::Model)[..],
            &[E1000, E1000E],
            &Kind::ALL.map(Self::Served),
        ]
        .concat()
    }

    /// That of a model, or of one of QEMU's NICs that has one.
    pub fn chip(self) -> Option<Kind> {
        match self {
            Self::Model(chip) | Self::Served(chip) => Some(chip),
            Self::Emulated(nic) => qemu_nics::chip(nic),
            Self::Lab(_) => None,
        }
    }

    /// The vendor and device id, unless its lab or its QEMU cannot be reached.
    pub fn pci_id(self) -> Option<(u16, u16)> {
        match self {
            Self::Lab(port) => port.pci_id(),
            Self::Emulated(nic) => qemu_nics::pci_id(nic),
            _ => self.chip().map(|chip| (chip.vendor_id(), chip.device_id())),
        }
    }

    pub fn needs_qemu(self) -> bool {
        matches!(self, Self::Emulated(..) | Self::Served(_))
    }

    /// Jobs in one lane need the same device, and so take turns.
    pub fn lane(self) -> Option<usize> {
        match self {
            Self::Lab(port) => Some(port.lane()),
            _ => None,
        }
    }

    /// Orders jobs, so that the first verdicts come soon. QEMU's e1000 is deaf for a second at each start.
    pub fn slowness(self) -> u8 {
        match self {
            Self::Model(_) => 0,
            E1000E => 1,
            _ => 2,
        }
    }

    /// Sets the target up, with an agent and no stack yet.
    pub fn open(self, guests: &Guests, wanted: Wanted, progress: &dyn Fn(&str)) -> Result<Bench> {
        match self {
            Self::Lab(port) => port.open(progress),
            Self::Model(chip) => Ok(model::open(chip, wanted)),
            Self::Emulated(nic) => guests.open_emulated(nic, wanted.ports, progress),
            Self::Served(chip) => {
                let build =
                    |port| chip.build_with(wanted.seed.wrapping_add(port as u64), wanted.sfp);
                guests.open_served((0..wanted.ports).map(build).collect(), progress)
            }
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::Model(chip) => format!("model:{chip}"),
            Self::Emulated(nic) => format!("qemu:{nic}"),
            Self::Served(chip) => format!("qemu:{chip}"),
            Self::Lab(port) => port.to_string(),
        })
    }
}

/// What one `--on` stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// The models, and the most real device at hand for each chip.
    Auto,
    Models,
    /// QEMU's own NICs.
    Qemu,
    One(Target),
    /// Each port of the lab file.
    Lab,
    /// The one of this name.
    LabPort(&'static str),
    /// A port of this machine.
    Vfio(host::PciAddress),
}

impl Selection {
    pub fn may_use_a_lab(self) -> bool {
        !matches!(self, Self::Models | Self::Qemu | Self::One(_))
    }

    /// As [`Selection::targets`], with QEMU's NICs for drivers of chips that have no model.
    pub fn targets_for<'a>(self, drivers: impl IntoIterator<Item = &'a ModuleInfo>) -> Vec<Target> {
        let mut targets = self.targets();
        if matches!(self, Self::Auto | Self::Qemu) {
            let nics = |driver: &ModuleInfo| qemu_nics::for_driver(&driver.devices);
            targets.extend(drivers.into_iter().flat_map(nics));
        }
        targets
    }

    /// All that [`Selection::targets_for`] may give, for any driver.
    pub fn candidates(self) -> Vec<Target> {
        let mut targets = self.targets();
        if matches!(self, Self::Auto | Self::Qemu) {
            targets.extend(qemu_nics::unmodelled());
        }
        targets
    }

    /// Those that are not a lab's.
    pub fn targets(self) -> Vec<Target> {
        match self {
            Self::Auto => [
                Self::Models.targets(),
                Self::Qemu.targets(),
                vec![Target::Served(Kind::I82599)],
            ]
            .concat(),
            Self::Models => Kind::ALL.map(Target::Model).into(),
            Self::Qemu => vec![E1000, E1000E],
            Self::One(target) => vec![target],
            Self::Lab | Self::LabPort(_) | Self::Vfio(_) => Vec::new(),
        }
    }
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        match text.trim().split_once(':') {
            Some((kind, name)) if kind.eq_ignore_ascii_case("lab") => {
                return Ok(Self::LabPort(name.to_owned().leak()));
            }
            Some((kind, address)) if kind.eq_ignore_ascii_case("vfio") => {
                let address = address.parse::<host::PciAddress>();
                return address.map(Self::Vfio).map_err(|cause| cause.to_string());
            }
            _ => {}
        }
        let groups = [
            ("auto", Self::Auto),
            ("model", Self::Models),
            ("qemu", Self::Qemu),
            ("lab", Self::Lab),
        ];
        let singles = Target::all()
            .into_iter()
            .map(|target| (target.to_string(), Self::One(target)));
        let known: Vec<_> = groups
            .into_iter()
            .map(|(name, group)| (name.to_owned(), group))
            .chain(singles)
            .collect();
        let found = known
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
        if let (None, Some((kind, nic))) = (found, text.trim().split_once(':'))
            && kind.eq_ignore_ascii_case("qemu")
        {
            return qemu_nics::named(nic).map(Self::One);
        }
        found.map(|(_, selection)| *selection).ok_or_else(|| {
            let names = Vec::from_iter(known.iter().map(|(name, _)| name.as_str())).join(", ");
            format!(
                "there is no such target; choose from {names}, qemu:NIC, lab:PORT, vfio:ADDRESS"
            )
        })
    }
}
