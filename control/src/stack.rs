//! What a stack is asked, and what it answers.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::census::{Census, Holding, MemoryStatistics};
use crate::device_fault::{Injection, Offer, Outcome};
use crate::evidence::{Origin, Violation};
use crate::fault::{Aim, Aimed};
use crate::port::{Interface, Link, Packet, PortRequest, Statistics, Status, WireRequest};
use crate::{Build, Bytes};

/// The tunable that lets the drivers of later mounts write the NVM and flash.
pub const ALLOW_NVM_WRITES: &str = "hw.pci.allow_nvm_writes";

/// The first message to a stack. It answers with [`Reply::Done`] once it has its devices.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    /// What to drive, one for each port. With none, the stack only describes modules.
    pub devices: Vec<Device>,
    /// The inherited fd of the journal.
    pub journal: i32,
    /// The inherited fd of the buffer for lock records, if locks are to be traced.
    pub lock_trace: Option<i32>,
    /// Where to stop, if the agent traces it. A request for that would change a model's schedule.
    pub trap: Option<crate::debug::Trap>,
}

/// What a stack drives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Device {
    /// The function at a PCI address.
    Vfio(String),
    /// A built-in model, under the seeded scheduler.
    Model {
        /// As in "82574".
        chip: String,
        /// Of the model. The first port's is also the scheduler's.
        seed: u64,
        /// What is in its SFP+ cage, if it has one, as in "intel".
        sfp: String,
        /// A file to append each register access to.
        trace: Option<std::path::PathBuf>,
    },
}

/// One operation. On a model, time passes only inside these.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Puts a module within the stack's reach, in place of any other of its file name.
    Install {
        /// As in "devs-em.so".
        file: String,
        /// The number that its frames will carry.
        image: u16,
        /// What there is to load.
        bytes: Bytes,
    },
    /// Loads a module, by short name or file name: [`Reply::Module`].
    Load(String),
    /// Asks a loaded module which of these ids it would take, in any revision: [`Reply::Module`].
    Probe(String, Vec<(u16, u16)>),
    /// Attaches a loaded module to each free device that it drives, or to none: [`Reply::Mounted`].
    Attach(String),
    /// Unloads a module that is not attached.
    Unload(String),
    /// [`Reply::Status`] of each interface.
    Status,
    /// [`Reply::Etap`].
    Etap(crate::etap::Call),
    /// [`Reply::Sysctls`].
    Sysctls,
    /// [`Reply::Memory`].
    Memory,
    /// Sets or unsets a tunable, and the sysctl of its name.
    Set(String, Option<i64>),
    /// Sets a fail point, by its bare name and in fail(9)'s grammar.
    FailPoint(String, String),
    /// The sysctl and the setting of each: [`Reply::FailPoints`].
    FailPoints,
    /// Has one of the calls that can fail do so.
    Aim(Aim),
    /// The same, and all that follow it fail too.
    AimLasting(Aim),
    /// Ends an aim: [`Reply::Aimed`].
    Disarm,
    /// The tunables that nothing has read: [`Reply::Names`].
    UnreadTunables,
    /// Loads a module and attaches it, or does neither: [`Reply::Mounted`].
    Mount(String),
    /// Detaches every interface, and unloads the modules that they had.
    Unmount,
    /// Acts on one port.
    Port(usize, PortRequest),
    /// Lets time pass.
    Sleep(Duration),
    /// [`Reply::Census`].
    Census,
    /// What was made since a census and is still held: [`Reply::Holdings`].
    Holdings(u64),
    /// How often a traced stack has recorded each of these places: [`Reply::Counts`].
    Passes(Violation),
}

impl Request {
    /// How long it may wait by design.
    pub fn patience(&self) -> Duration {
        match *self {
            Self::Sleep(time)
            | Self::Port(
                _,
                PortRequest::WaitForLink(_, time)
                | PortRequest::Receive(time)
                | PortRequest::Wire(WireRequest::Receive(time)),
            ) => time,
            // Up to 16,384 words, each polled for.
            Self::Port(_, PortRequest::ReadNvm) => Duration::from_secs(120),
            _ => Duration::ZERO,
        }
    }
}

/// The response to a [`Request`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// How the operation went.
    pub result: Result<Reply, Refusal>,
    /// What broke since the last answer.
    pub violations: Vec<Violation>,
    /// The last fault that was injected since then.
    pub injected: Option<Injection>,
}

/// The result of an operation that succeeded.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is described at its request")]
pub enum Reply {
    Done,
    Module(ModuleInfo),
    Names(Vec<String>),
    Mounted(Vec<Interface>),
    Link(Link),
    Flag(bool),
    Origin(Origin),
    Explanations(Vec<crate::evidence::Explanation>),
    Statistics(Box<Statistics>),
    Packets(Vec<Packet>),
    Frames(Vec<Bytes>),
    Words(Vec<u16>),
    Census(Census),
    Counts(Vec<u64>),
    Holdings(Vec<Holding>),
    Status(Vec<Status>),
    Etap(Box<crate::etap::Snapshot>),
    Sysctls(BTreeMap<String, i64>),
    FailPoints(BTreeMap<String, String>),
    Aimed(Aimed),
    Memory(MemoryStatistics),
    Offer(Offer),
    Outcome(Outcome),
    Inspection(conditions::Inspection),
    Sample(crate::load::Sample),
}

/// Why an operation failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    /// The module is the other twin.
    WrongBuild {
        /// The module's build.
        module: Build,
        /// Names both sides.
        message: String,
    },
    /// The module cannot be found or loaded.
    BadModule(String),
    /// The driver does not know the device.
    NoMatch(String),
    /// The interface cannot be set so. Nothing has changed.
    Invalid(String),
    /// The driver, or the framework on its behalf, returned an error.
    Failed {
        /// The error's name and meaning.
        errno: String,
        /// The first error that the driver logged meanwhile, and where.
        logged: Option<(String, Origin)>,
    },
    /// The request makes no sense now, or the device cannot be had.
    Bench(String),
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::WrongBuild { message: text, .. }
        | Self::Failed { errno: text, .. }
        | Self::BadModule(text)
        | Self::NoMatch(text)
        | Self::Invalid(text)
        | Self::Bench(text)) = self;
        f.write_str(text)
    }
}

/// What a module says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModuleInfo {
    /// The driver's name.
    pub name: String,
    /// The stem of its interfaces' names, and its malloc type.
    pub short_name: String,
    /// The vendor and device ids that it drives.
    pub devices: Vec<(u16, u16)>,
    /// The stems of all its drivers, of which `short_name` is one.
    pub stems: Vec<String>,
    /// Whether it has no list, so that `devices` holds only those that it was asked about.
    pub is_unlisted: bool,
}
