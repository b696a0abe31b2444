//! QEMU's own NICs, by name and by PCI id. QEMU is asked only about those that have no model.

use std::sync::LazyLock;

use models::Kind;
use qemu::{NicKind, Qemu};

use super::Target;
use crate::error::{Error, Result};

const MODELLED: [(&str, Kind); 2] = [("e1000", Kind::I82540), ("e1000e", Kind::I82574)];

static INSTALLED: LazyLock<Result<Vec<NicKind>>> = LazyLock::new(|| Ok(Qemu::find()?.nics()?));

/// None, if QEMU cannot be asked.
fn installed() -> &'static [NicKind] {
    INSTALLED.as_deref().unwrap_or_default()
}

/// Why QEMU has not told its NICs, if it was asked.
pub fn trouble() -> Option<&'static Error> {
    LazyLock::get(&INSTALLED)?.as_ref().err()
}

/// The model of the chip that a NIC emulates.
pub fn chip(name: &str) -> Option<Kind> {
    let known = MODELLED.iter().find(|(known, _)| *known == name);
    known.map(|&(_, chip)| chip)
}

pub fn pci_id(name: &str) -> Option<(u16, u16)> {
    match chip(name) {
        Some(chip) => Some((chip.vendor_id(), chip.device_id())),
        None => Some(installed().iter().find(|nic| nic.name == name)?.id),
    }
}

/// Those of the installed QEMU that have no model.
pub fn unmodelled() -> impl Iterator<Item = Target> {
    let nics = installed().iter().filter(|nic| chip(&nic.name).is_none());
    nics.map(|nic| Target::Emulated(&nic.name))
}

/// One NIC for each of a driver's devices that QEMU has, unless one of those has a model.
pub fn for_driver(devices: &[(u16, u16)]) -> Vec<Target> {
    let has_model = |id: &(u16, u16)| Kind::with_ids(id.0, id.1).is_some();
    if devices.iter().any(has_model) {
        return Vec::new();
    }
    let nic_with = |&id| unmodelled().find(|nic| nic.pci_id() == Some(id));
    devices.iter().filter_map(nic_with).collect()
}

/// What `qemu:NAME` stands for. Without a working QEMU any name does, and fails as the lab's fault.
pub fn named(name: &str) -> std::result::Result<Target, String> {
    let Ok(nics) = &*INSTALLED else {
        return Ok(Target::Emulated(name.to_ascii_lowercase().leak()));
    };
    let is_called = |nic: &&NicKind| {
        let mut names = [&nic.name].into_iter().chain(&nic.alias);
        names.any(|known| known.eq_ignore_ascii_case(name))
    };
    let found = nics.iter().find(is_called);
    found.map(|nic| Target::Emulated(&nic.name)).ok_or_else(|| {
        let own = Vec::from_iter(nics.iter().map(|nic| nic.name.as_str())).join(", ");
        let served = Kind::ALL.map(|chip| chip.to_string()).join(", ");
        format!(
            "QEMU has no such PCI NIC that works behind an IOMMU; after qemu: name one of {own}, \
             or one of the models {served}"
        )
    })
}
