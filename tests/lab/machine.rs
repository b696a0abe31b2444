//! The lab machine, and the hands that reach its cables and cards.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use models::Kind;
use qemu::{Machine, Nic};
use serve::Server;
use tempfile::TempDir;

use super::cables::Panel;
use super::gateway::{self, GATEWAY, GUEST};
use super::guest::{Guest, System, tool};
use super::optics::{Optics, Watched};
use super::ssh::Ssh;
use crate::support::PROGRAM;

/// One of the machine's NICs. It prints as its PCI address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port(pub usize);

/// It has an address and the default route, and every command of a test comes in through it.
pub const MANAGEMENT: Port = Port(0);
pub const EM: Port = Port(1);
pub const EM_PEER: Port = Port(2);
pub const IX: Port = Port(3);
pub const IX_PEER: Port = Port(4);
/// An e1000e with a loopback plug.
pub const PLUGGED: Port = Port(5);

pub const PATIENCE: Duration = Duration::from_secs(300);

enum Card {
    Emulated(&'static str),
    Served82599,
}

const CARDS: [Card; 6] = [
    Card::Emulated("e1000"),
    Card::Emulated("e1000e"),
    Card::Emulated("e1000e"),
    Card::Served82599,
    Card::Served82599,
    Card::Emulated("e1000e"),
];
/// The gateway is on the panel too.
pub const UPLINK: Port = Port(CARDS.len());
const CABLES: [(Port, Port); 4] = [
    (MANAGEMENT, UPLINK),
    (EM, EM_PEER),
    (IX, IX_PEER),
    (PLUGGED, PLUGGED),
];
/// In this order, the management NIC becomes eth0.
const MODULES: [&str; 6] = [
    "e1000",
    "e1000e",
    "ixgbe",
    "bridge",
    "vfio_iommu_type1",
    "vfio_pci",
];

/// With two processors Linux distrusts the TSC, and the next clock is slow to emulate.
const KERNEL_ARGUMENTS: &str = "driver=none tsc=reliable";

impl std::fmt::Display for Port {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&Nic::pci_address(self.0))
    }
}

pub struct Lab {
    /// Declared first, so that QEMU ends before its devices do.
    guest: Guest,
    optics: Arc<Optics>,
    pub panel: Panel,
    pub ssh: Ssh,
    pub folder: TempDir,
}

impl Lab {
    /// Returns once sshd answers. Every NIC is on its kernel driver, and all but one are down.
    pub fn boot() -> Result<Self> {
        Self::boot_with(CARDS)
    }

    /// Likewise, with another of QEMU's NICs in the place of [`EM`]. It has no kernel driver.
    pub fn boot_with_foreign(nic: &'static str) -> Result<Self> {
        let mut cards = CARDS;
        cards[EM.0] = Card::Emulated(nic);
        Self::boot_with(cards)
    }

    fn boot_with(cards: [Card; CARDS.len()]) -> Result<Self> {
        let folder = TempDir::new()?;
        let ssh = Ssh::new(folder.path())?;
        let mut system = System::new(&MODULES)?;
        ssh.add_server(&mut system.files)?;
        system
            .files
            .program("/usr/bin/nicbench", &stripped(folder.path())?)?
            .file("/bin/inspect", include_str!("inspect"))
            .file("/setup", include_str!("setup"));

        let (mut nics, mut servers) = (Vec::new(), BTreeMap::new());
        let (lasers, changes) = mpsc::channel();
        for (index, card) in cards.iter().enumerate() {
            nics.push(match card {
                Card::Emulated(name) => Nic::Emulated(name.to_string()),
                Card::Served82599 => {
                    let chip =
                        Watched::new(Kind::I82599.build(index as u64), index, lasers.clone());
                    let socket = folder.path().join(format!("nic{index}"));
                    servers.insert(index, Server::start(Box::new(chip), &socket, None)?);
                    Nic::VfioUser(socket)
                }
            });
        }
        let mut guest = system.boot(&nics, 2, 1536, KERNEL_ARGUMENTS)?;

        let mut wires = Vec::new();
        for (index, wire) in guest.machine.wires.drain(..).enumerate() {
            wires.push(match servers.get(&index) {
                Some(server) => {
                    let (near, far) = UnixStream::pair()?;
                    server.attach_wire(far);
                    near
                }
                None => wire.context("an emulated NIC has a wire")?,
            });
        }
        let (uplink, far) = UnixStream::pair()?;
        wires.push(uplink);
        ssh.add_client(gateway::start(far)?)?;
        let panel = Panel::new(wires)?;
        CABLES.iter().for_each(|(a, b)| panel.connect(a.0, b.0));

        let mut lab = Self {
            guest,
            optics: Optics::start(servers, panel.clone(), changes),
            panel,
            ssh,
            folder,
        };
        lab.at_console(&format!("address={GUEST} gateway={GATEWAY}; . /setup"))?;
        Ok(lab)
    }

    pub fn machine(&self) -> &Machine {
        &self.guest.machine
    }

    /// Runs one line of shell as root without the network, and returns what it printed.
    pub fn at_console(&mut self, line: &str) -> Result<String> {
        self.guest.start(line)?;
        let start = Instant::now();
        loop {
            if let Some(printed) = self.guest.finished().context(line.to_owned())? {
                return Ok(printed);
            }
            ensure!(start.elapsed() < PATIENCE, "`{line}` did not end");
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Pulls a port's cable, so that both ends lose their link.
    pub fn pull(&self, port: Port) {
        let far = Port(self.panel.disconnect(port.0));
        self.set_links([port, far], false);
    }

    /// Cables two free ports together, or puts a loopback plug into one.
    pub fn connect(&self, a: Port, b: Port) {
        self.panel.connect(a.0, b.0);
        self.set_links([a, b], true);
    }

    fn set_links(&self, ends: [Port; 2], up: bool) {
        for Port(index) in ends.into_iter().filter(|&end| end != UPLINK) {
            match self.optics.servers.contains_key(&index) {
                true => self.optics.refresh(index),
                false => self.machine().set_link(index, up).unwrap(),
            }
        }
    }

    /// What the served models have had to complain of since the last call.
    pub fn complaints(&self) -> Vec<String> {
        let mut all = Vec::new();
        for server in self.optics.servers.values() {
            all.extend(
                server
                    .take_gaps()
                    .iter()
                    .map(|gap| format!("the model lacks {gap}")),
            );
            all.extend(
                server
                    .take_dma_faults()
                    .iter()
                    .map(|fault| format!("DMA fault: {fault}")),
            );
            all.extend(server.take_warnings());
        }
        all
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if thread::panicking() {
            println!("-- the console ends:\n{}", self.machine().console_tail());
        }
    }
}

/// The program under test, less its own debug information. What it embeds keeps its line tables.
fn stripped(folder: &Path) -> Result<Vec<u8>> {
    let path = folder.join("nicbench");
    let mut strip = Command::new(tool("strip", "binutils")?);
    ensure!(
        strip.arg(PROGRAM).arg("-o").arg(&path).status()?.success(),
        "strip failed"
    );
    Ok(fs::read(path)?)
}
