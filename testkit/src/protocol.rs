//! What passes between a test and `nicbench`, one line of JSON each. The program compiles this file too.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Raised by any change that an older crate could not follow.
pub const VERSION: u32 = 1;

/// From the program.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    /// The suite's tests.
    Listed(Vec<Listed>),
    /// A scenario of the user's is to begin, on this build and target.
    Begin(String),
    /// The answer to a call.
    Answer(Result<serde_json::Value, Refusal>),
    /// In place of an answer: the scenario cannot go on.
    Over,
    /// The last word.
    Verdict(Verdict),
}

/// One test of the suite.
#[derive(Debug, Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    /// Why it is known to be skipped.
    pub skip: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Verdict {
    /// With notes on warnings, and on cases that were skipped.
    Passed(String),
    Skipped(String),
    Failed(String),
}

/// From a scenario. Each is described at the method that makes it.
#[derive(Debug, Serialize, Deserialize)]
pub enum Call {
    Mount,
    Unmount,
    SetUp(bool),
    Suspend,
    Resume,
    Configure(Setting),
    Set(String, i64),
    Sysctl(String),
    Interface,
    Log,
    Sleep(Duration),
    FrameIn(usize),
    FrameOut(usize),
    PassIn(Vec<Vec<u8>>),
    PassOut(u32, Vec<Vec<u8>>),
    PassTraffic(usize),
    Deliver(Vec<Vec<u8>>),
    Received,
    Transmit(Outgoing),
    Sent,
    Plug(bool),
    Inject(Fault),
    FailPoint(String, String),
    Heal,
    End,
}

/// An error from the driver, or from the framework on its behalf. After a fault it may be the right answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Refusal {
    /// What failed, with the error's name and the text that the driver logged.
    pub message: String,
    /// The driver's `file:line` that gave up, if it used `kpi::error!`.
    pub site: Option<String>,
}

/// A change to an interface. Those that are no filter restart it if it is up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Setting {
    /// The most bytes after the Ethernet header and one VLAN tag.
    Mtu(u32),
    /// The address to receive on.
    Address([u8; 6]),
    /// Switches a capability on.
    Enable(Capability),
    /// Switches a capability off.
    Disable(Capability),
    /// The least time between two interrupts for a queue, up to 1 ms.
    InterruptGap(Duration),
    /// A filter: whether to receive every frame.
    Promiscuous(bool),
    /// A filter: whether to receive every multicast frame.
    AllMulticast(bool),
    /// A filter: more addresses of the interface's own.
    Unicast(Vec<[u8; 6]>),
    /// A filter: the groups to receive.
    Multicast(Vec<[u8; 6]>),
    /// A filter: the ids that pass while [`Capability::VlanFilter`] is on.
    Vlans(Vec<u16>),
}

/// One of kpi's `Capabilities` that can be switched on and off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Capability {
    /// Verifying checksums over IPv4.
    RxChecksum,
    /// Verifying checksums over IPv6.
    RxChecksumIpv6,
    /// Filling in checksums over IPv4.
    TxChecksum,
    /// Filling in checksums over IPv6.
    TxChecksumIpv6,
    /// Segmenting TCP over IPv4.
    Tso4,
    /// Segmenting TCP over IPv6.
    Tso6,
    /// Merging TCP segments, which the framework does for every driver.
    Lro,
    /// Spreading flows over the queues.
    Rss,
    /// Taking the tag out of a received frame.
    VlanStrip,
    /// Putting a tag into a frame that is sent.
    VlanInsert,
    /// Dropping frames of other VLANs. It starts off.
    VlanFilter,
    /// Passing frames up with their FCS. It starts off.
    KeepFcs,
    /// Receiving what is sent. It starts off.
    Loopback,
}

/// How a mounted interface is doing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interface {
    /// As in `em0`.
    pub name: String,
    /// The start of its sysctls' names, as in `dev.em.0`.
    pub sysctl_prefix: String,
    /// The address that it receives on.
    pub address: [u8; 6],
    /// Its MTU.
    pub mtu: u32,
    /// The largest MTU that it takes.
    pub max_mtu: u32,
    /// Its pairs of TX and RX queues.
    pub queues: u32,
    /// The descriptors in each TX ring.
    pub tx_slots: u32,
    /// The descriptors in each RX ring.
    pub rx_slots: u32,
    /// What the driver declares.
    pub declared: Vec<Capability>,
    /// Those of them that are on.
    pub enabled: Vec<Capability>,
    /// Whether it was brought up.
    pub is_up: bool,
    /// The speed that the driver last reported, or nothing without a link.
    pub link_megabits: Option<u32>,
    /// Frames that the framework has dropped on their way in.
    pub input_errors: u64,
    /// Packets that it has dropped on their way out.
    pub output_errors: u64,
}

/// A packet that the interface passed up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Packet {
    /// From its Ethernet header on.
    pub bytes: Vec<u8>,
    /// The queue that it arrived on.
    pub queue: u32,
    /// The tag that the chip took out.
    pub vlan: Option<u16>,
    /// The RSS hash.
    pub hash: Option<u32>,
    /// Whether the IPv4 header's checksum is right, if it was checked.
    pub ip_checksum: Option<bool>,
    /// The same for TCP's or UDP's.
    pub l4_checksum: Option<bool>,
}

/// A packet for the interface to send, with the work that the chip is to do on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub struct Outgoing {
    pub(crate) bytes: Vec<u8>,
    pub(crate) queue: u32,
    pub(crate) fragments: Vec<u16>,
    pub(crate) checksums: bool,
    pub(crate) mss: Option<u16>,
    pub(crate) vlan: Option<u16>,
}

/// A way in which the device misbehaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Fault {
    /// It leaves the bus, and reads give all ones. It can be healed only after an unmount.
    Removal,
    /// The next so many interrupts never arrive.
    LostInterrupts(u32),
    /// Every vector fires once without a cause.
    SpuriousInterrupts,
    /// The transmitter ignores its doorbells until it is reset.
    HungTransmitter,
    /// Each such step that the driver starts goes wrong.
    Failing(Step),
}

/// Something that a driver starts and then waits for. Not every chip has each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Step {
    /// An access to the PHY, which never ends.
    PhyAccess,
    /// A read of the NVM, which never ends.
    NvmRead,
    /// The NVM's checksum, which is wrong.
    NvmChecksum,
    /// A reset, which never ends.
    Reset,
    /// A queue's start, which is ignored.
    QueueEnable,
    /// A queue's stop, which never shows.
    QueueDisable,
}
