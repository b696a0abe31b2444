//! A port under test, and what is at the far end of its cable.

use std::fmt;

use host::{PciAddress, Port as KernelPort};

use crate::Destination;
use userfile::quote;

/// What `host` and `peer_host` call the machine that nicbench runs on.
pub(crate) const LOCAL: &str = "local";

pub(crate) const PEER_FORMS: &str =
    r#""kernel:ADDRESS", "kernel:INTERFACE", "vfio:ADDRESS", "plug" or "phy""#;

/// A port that drivers are run on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// As in `--on lab:NAME`.
    pub name: String,
    /// Its function.
    pub pci: PciAddress,
    /// Its machine, unless that is this one.
    pub host: Option<Destination>,
    /// The far end of its cable.
    pub peer: Peer,
}

/// The far end of a cable. A `host` of `None` is this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are as in `Port`")]
pub enum Peer {
    /// A port that the kernel's driver drives.
    Kernel {
        port: KernelPort,
        host: Option<Destination>,
    },
    /// A second VFIO port, on the shipped driver.
    Vfio {
        pci: PciAddress,
        host: Option<Destination>,
    },
    /// A loopback plug.
    Plug,
    /// No cable: the port's PHY turns its frames around.
    Phy,
}

impl Peer {
    /// Its machine, if it is a port and is not on this one.
    pub fn host(&self) -> Option<&Destination> {
        match self {
            Self::Kernel { host, .. } | Self::Vfio { host, .. } => host.as_ref(),
            Self::Plug | Self::Phy => None,
        }
    }

    /// The port that it is, if any.
    pub fn port(&self) -> Option<KernelPort> {
        match self {
            Self::Kernel { port, .. } => Some(port.clone()),
            Self::Vfio { pci, .. } => Some(KernelPort::Pci(*pci)),
            Self::Plug | Self::Phy => None,
        }
    }

    pub(crate) fn parse(text: &str, host: Option<Destination>) -> Result<Self, String> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        match (kind.trim().to_ascii_lowercase().as_str(), rest.trim()) {
            ("plug", "") => Ok(Self::Plug),
            ("phy", "") => Ok(Self::Phy),
            ("vfio", rest) => address(rest).map(|pci| Self::Vfio { pci, host }),
            ("kernel", rest) => kernel_port(rest).map(|port| Self::Kernel { port, host }),
            _ => Err(match address(text) {
                Ok(pci) => format!("say what drives the peer: \"kernel:{pci}\" or \"vfio:{pci}\""),
                Err(_) => format!("{} is no peer; write {PEER_FORMS}", quote(text)),
            }),
        }
    }
}

fn kernel_port(text: &str) -> Result<KernelPort, String> {
    let plain = !text.contains(['"', '\\']);
    text.parse().ok().filter(|_| plain).ok_or_else(|| {
        format!(
            "{} is no PCI address and no interface's name; `nicbench devices` lists both",
            quote(text)
        )
    })
}

pub(crate) fn address(text: &str) -> Result<PciAddress, String> {
    text.parse().map_err(|_| {
        format!(
            "{} is no PCI address; write one like \"0000:01:00.0\", from `nicbench devices`",
            quote(text)
        )
    })
}

/// The value of the `peer` key.
impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel { port, .. } => write!(f, "kernel:{port}"),
            Self::Vfio { pci, .. } => write!(f, "vfio:{pci}"),
            Self::Plug => f.write_str("plug"),
            Self::Phy => f.write_str("phy"),
        }
    }
}

/// The port's table in a lab file.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "[ports.{}]\npci = \"{}\"", self.name, self.pci)?;
        if let Some(host) = &self.host {
            writeln!(f, "host = \"{host}\"")?;
        }
        writeln!(f, "peer = \"{}\"", self.peer)?;
        if self.peer.port().is_some() && self.peer.host() != self.host.as_ref() {
            let host = self.peer.host().map_or(LOCAL, Destination::as_str);
            writeln!(f, "peer_host = \"{host}\"")?;
        }
        Ok(())
    }
}
