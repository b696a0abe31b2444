//! Which PCI NICs a QEMU has. It tells their ids only once they are plugged in, so they are put
//! into a machine that never starts.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use super::hardware::emulated_device;
use super::qmp::Qmp;
use crate::child;
use crate::emulator::Qemu;
use crate::error::{Context, Result};

/// The root bus has its own devices in slots 0 and 31, and igb's virtual functions take the slots
/// 16 and 17 after its own.
const FREE_SLOTS: usize = 13;

/// A PCI NIC that a QEMU can put into a guest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NicKind {
    /// As `-device` takes it.
    pub name: String,
    /// Another name for it.
    pub alias: Option<String>,
    /// Its vendor and device id.
    pub id: (u16, u16),
}

impl Qemu {
    /// Its PCI NICs, in its own order. That leaves out what needs more than a cable,
    /// and what cannot work behind an IOMMU.
    pub fn nics(&self) -> Result<Vec<NicKind>> {
        // `-device help` would load every module, and can crash on those of another installation.
        let mut help = self.idle_machine();
        help.args(["-nic", "hubport,hubid=0,model=help"]);
        let help = child::output(help, Duration::from_secs(60))?;
        let action = format!("ask {} for its NICs", self.program().display());
        let mut kinds = Vec::new();
        for batch in listed_in(&help).chunks(FREE_SLOTS) {
            kinds.extend(self.identify(batch.into()).cannot(&action)?);
        }
        Ok(kinds)
    }

    fn idle_machine(&self) -> Command {
        let mut command = Command::new(self.program());
        let options = "-nodefaults -no-user-config -display none -S -accel tcg -m 32 -machine q35";
        command.args(options.split(' '));
        command
    }

    /// QEMU ends at the first device that it refuses, so it is asked again without that one.
    fn identify(&self, mut kinds: Vec<NicKind>) -> io::Result<Vec<NicKind>> {
        loop {
            let complaint = match self.query_pci(&kinds)? {
                Ok(buses) => return Ok(with_ids(kinds, &buses)),
                Err(complaint) => complaint,
            };
            let last_line = complaint.lines().rfind(|line| line.contains("-device"));
            let is_named = |kind: &NicKind| {
                last_line.is_some_and(|line| line.contains(&format!("\"{}\"", kind.name)))
            };
            match kinds.iter().position(is_named) {
                Some(refused) => drop(kinds.remove(refused)),
                None => return Err(io::Error::other(complaint)),
            }
        }
    }

    /// The inner error is what QEMU said as it gave up.
    fn query_pci(&self, kinds: &[NicKind]) -> io::Result<std::result::Result<Value, String>> {
        let ((ours, theirs), log) = (UnixStream::pair()?, child::memory_file()?);
        let mut command = self.idle_machine();
        command.args(["-nic", "none", "-qmp", "chardev:qmp", "-chardev"]);
        command.arg(format!("socket,id=qmp,fd={}", theirs.as_raw_fd()));
        for (index, kind) in kinds.iter().enumerate() {
            let mut device = emulated_device(&kind.name, index);
            device["addr"] = format!("{:#x}", index + 1).into();
            command.arg("-device").arg(device.to_string());
        }
        command.stdout(log.try_clone()?).stderr(log.try_clone()?);
        let mut process = child::spawn(command, vec![OwnedFd::from(theirs)])?;
        let mut qmp = Qmp::new(ours);
        let buses = (qmp.negotiate()).and_then(|()| qmp.execute("query-pci", json!({})));
        child::kill(&mut process);
        match buses {
            Ok(buses) => Ok(Ok(buses)),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => Err(ErrorKind::TimedOut.into()),
            Err(cause) => Ok(Err(format!("{cause}\n{}", child::text(log)?.trim_end()))),
        }
    }
}

/// After a heading, each line has a name and perhaps "(aka ALIAS)". The ids are not known yet.
fn listed_in(help: &str) -> Vec<NicKind> {
    let kind = |line: &str| {
        let mut words = line.split_whitespace();
        Some(NicKind {
            name: words.next()?.into(),
            alias: words.nth(1).map(|alias| alias.trim_end_matches(')').into()),
            id: (0, 0),
        })
    };
    help.lines().skip(1).filter_map(kind).collect()
}

/// The first of `kinds` is in slot 1 of the first bus, and so on.
fn with_ids(kinds: Vec<NicKind>, buses: &Value) -> Vec<NicKind> {
    let identify = |(kind, slot): (NicKind, u64)| {
        let mut devices = buses[0]["devices"].as_array()?.iter();
        let id = &devices.find(|device| device["slot"] == slot)?["id"];
        let number = |key| u16::try_from(id[key].as_u64()?).ok();
        Some(NicKind {
            id: (number("vendor")?, number("device")?),
            ..kind
        })
    };
    kinds.into_iter().zip(1..).filter_map(identify).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_and_aliases_are_read() {
        let help = "Available NIC models:\none (aka first)\ntwo\n\n";
        let kinds = super::listed_in(help).into_iter();
        assert_eq!(
            Vec::from_iter(kinds.map(|kind| (kind.name, kind.alias))),
            [("one".into(), Some("first".into())), ("two".into(), None)]
        );
    }
}
