//! What QEMU's NICs get wrong. It is data, and becomes named skips.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::lab::LabPort;
use super::{Guests, Target};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    /// Each NIC's vendor and device id.
    ids: BTreeMap<String, (u16, u16)>,
    fault: Vec<Fault>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fault {
    name: String,
    nics: Vec<String>,
    /// The first release that has it, and the first that is known not to.
    since: Option<(u32, u32)>,
    before: Option<(u32, u32)>,
    /// Globs over `SCENARIO`, or over `SCENARIO:CASE`.
    spoils: Vec<String>,
    /// It spoils whatever pulls the cable, too.
    #[serde(default)]
    keeps_link: bool,
    reason: String,
}

impl Fault {
    fn is_of(&self, nic: &str) -> bool {
        self.nics
            .iter()
            .any(|glob| WildMatch::new(glob).matches(nic))
    }
}

static FILE: LazyLock<File> = LazyLock::new(|| {
    toml::from_str(include_str!("emulator_faults.toml")).expect("a test reads the list")
});

/// Those of one NIC in one release.
#[derive(Clone, Default)]
pub struct EmulatorFaults {
    /// As in "QEMU 7.2's e1000".
    emulator: String,
    faults: Vec<&'static Fault>,
}

impl EmulatorFaults {
    pub fn of(target: &Target, guests: &Guests) -> Self {
        match target {
            Target::Emulated(nic) if let Ok(qemu) = guests.qemu() => {
                Self::in_release(nic, (qemu.version().major, qemu.version().minor))
            }
            Target::Lab(port) => Self::in_a_lab_guest(port).unwrap_or_default(),
            _ => Self::default(),
        }
    }

    /// A lab machine that is QEMU's guest may have its NICs, and does not know the release.
    fn in_a_lab_guest(port: &LabPort) -> Option<Self> {
        let product = port.facts()?.product.as_ref()?;
        let (nic, _) = (FILE.ids.iter()).find(|(_, id)| Some(**id) == port.pci_id())?;
        let has_it = |fault: &&Fault| fault.is_of(nic);
        product.starts_with("QEMU").then(|| Self {
            emulator: format!("in some releases, QEMU's {nic}"),
            faults: FILE.fault.iter().filter(has_it).collect(),
        })
    }

    fn in_release(nic: &str, release: (u32, u32)) -> Self {
        let applies = |fault: &&Fault| {
            fault.is_of(nic)
                && fault.since.is_none_or(|first| release >= first)
                && fault.before.is_none_or(|fixed| release < fixed)
        };
        Self {
            emulator: format!("QEMU {}.{}'s {nic}", release.0, release.1),
            faults: FILE.fault.iter().filter(applies).collect(),
        }
    }

    /// Whether the NIC takes no notice of its cable.
    pub fn keeps_link(&self) -> bool {
        self.faults.iter().any(|fault| fault.keeps_link)
    }

    /// Why a scenario, or one of its cases, cannot be judged here.
    pub fn excuse(&self, scenario: &str, case: Option<&str>) -> Option<String> {
        let subject = case.map_or(scenario.into(), |case| format!("{scenario}:{case}"));
        let spoils = |glob: &String| {
            glob.contains(':') == case.is_some() && WildMatch::new(glob).matches(&subject)
        };
        let fault = self
            .faults
            .iter()
            .find(|fault| fault.spoils.iter().any(spoils))?;
        Some(format!(
            "{} {} (emulator fault {})",
            self.emulator, fault.reason, fault.name
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_family_of_nics_shares_its_faults() {
        let keeps_link = |nic| EmulatorFaults::in_release(nic, (7, 2)).keeps_link();
        assert_eq!(["i82559er", "e1000"].map(keeps_link), [true, false]);
    }

    #[test]
    fn each_fault_spoils_scenarios_that_exist_in_its_releases_alone() {
        for fault in &FILE.fault {
            let is_known =
                |glob: &String| FILE.ids.keys().any(|nic| WildMatch::new(glob).matches(nic));
            assert!(fault.nics.iter().all(is_known));
            for glob in &fault.spoils {
                let scenario = glob.split(':').next().unwrap();
                assert!(
                    crate::scenarios::select(&[scenario.into()]).is_ok(),
                    "{glob}"
                );
            }
            let has_it = |release| {
                let faults = EmulatorFaults::in_release(&fault.nics[0], release).faults;
                faults.iter().any(|known| std::ptr::eq(*known, fault))
            };
            assert!(has_it(fault.since.unwrap_or((0, 0))), "{}", fault.name);
            assert!(!fault.before.is_some_and(has_it), "{}", fault.name);
        }
    }
}
