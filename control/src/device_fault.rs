//! Making a device misbehave on purpose.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::evidence::Origin;

/// An operation on a port's fault injector. The replies are [`Reply`](crate::stack::Reply)s.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum FaultRequest {
    /// Puts the injector between the device and the drivers of later mounts: `Offer`.
    Prepare,
    /// Arms a fault, in place of any that has not struck. One that the device cannot have is
    /// refused as invalid.
    Inject(Fault, When),
    /// Keeps the armed fault from striking any more: `Outcome`. What it has done stays.
    Disarm,
    /// Ends every fault. A device that is gone comes back only while no driver is attached.
    Heal,
}

/// What goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// The device leaves the bus. It comes back as after a loss of power.
    Removal,
    /// The driver loses the device as if it were killed. The device comes back as it was left,
    /// but for bus mastering. Its chances are the accesses under a hardware semaphore.
    OwnerDeath,
    /// A model's cable is plugged or pulled.
    Cable(bool),
    /// The next so many interrupts never arrive.
    LostInterrupts(u32),
    /// Every vector fires without a cause.
    SpuriousInterrupts,
    /// Only the last one does, which with MSI-X is the link's.
    SpuriousLinkInterrupt,
    /// The transmitter ignores its doorbells until it is reset or switched off.
    HungTransmitter,
    /// While the chip shows a receiver overrun, it hides its other receive causes.
    OverrunAlone,
    /// The firmware takes a semaphore just before the driver tries to, and keeps it for so long.
    Semaphore(Semaphore, Duration),
    /// A step that the driver starts goes wrong. With `true`, so do all later ones of its kind.
    Step(HardwareStep, bool),
    /// The newest so many finished descriptors of the first RX ring are spoilt. Hold the
    /// interrupts first, so that the driver has not seen them.
    Nonsense(Nonsense, u32),
}

/// The moment of a fault. A chance is an access of the driver's at which the fault can begin: any
/// at all, but for a [`Fault::Step`], a [`Fault::Semaphore`] and a [`Fault::OwnerDeath`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum When {
    /// At once or, for a step or a semaphore, at the first chance.
    Now,
    /// At the chance with this number, from 0.
    Chance(u64),
    /// At the first chance whose [`Strike::site`] is none of these.
    NewSite(Vec<u64>),
    /// At the first chance of every site.
    EachSite,
}

/// What software shares with the firmware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Semaphore {
    /// The bus to the PHY.
    Phy,
    /// The right to change who owns the resources.
    Arbiter,
    /// All those resources.
    Resources,
}

/// Something that a driver starts and then waits for, and how it goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is described where it is displayed")]
pub enum HardwareStep {
    PhyError,
    PhyTimeout,
    ModuleSilent,
    NvmTimeout,
    NvmChecksum,
    NvmLoad,
    Reset,
    MasterDisable,
    QueueEnable,
    QueueDisable,
    LinkRestart,
    ReceiverDrain,
}

/// What is wrong with a descriptor that the chip has written back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Nonsense {
    /// It has this length.
    Length(u16),
    /// It does not end its frame.
    NoEnd,
    /// It has error bits.
    Errors,
    /// Each of its bits is set.
    AllOnes,
    /// Only the oldest of them is spoilt: it is not done until the healing.
    Late,
}

/// What the injector knows of the device.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    /// The steps that it can fail.
    pub steps: Vec<HardwareStep>,
    /// The semaphores that its firmware can keep.
    pub semaphores: Vec<Semaphore>,
}

/// What became of an armed fault.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    /// How many chances it had, up to its strike.
    pub chances: u64,
    /// Its last strike.
    pub strike: Option<Strike>,
    /// After a removal at a write: the sites up to the next read. The driver could not tell a
    /// removal at one of them from this one.
    pub alike: Vec<u64>,
}

/// The beginning of a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Strike {
    /// Stands for the driver's code that made the access, in this mount and any other.
    pub site: u64,
    /// The stack's uptime.
    pub time: Duration,
}

/// A fault that was injected, as the findings after it tell of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Injection {
    /// As in "the device is removed, at a read of register 0x8".
    pub what: String,
    /// Where the driver was.
    pub origin: Origin,
}

impl fmt::Display for HardwareStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PhyError => "a PHY access ends with MDIC.ERROR",
            Self::PhyTimeout => "a PHY access never sets MDIC.READY",
            Self::ModuleSilent => "the module does not answer on I2CCTL",
            Self::NvmTimeout => "a read of the NVM never sets EERD.DONE",
            Self::NvmChecksum => "the NVM's checksum is wrong",
            Self::NvmLoad => "a reset never sets EECD.AUTO_RD",
            Self::Reset => "a reset never clears CTRL.RST",
            Self::MasterDisable => "STATUS shows DMA pending after a master disable",
            Self::QueueEnable => "a queue ignores its ENABLE bit",
            Self::QueueDisable => "a queue that is disabled still shows ENABLE",
            Self::LinkRestart => "a restart of the link never shows in ANLP1",
            Self::ReceiverDrain => "the security block never sets SECRXSTAT.SECRX_RDY",
        })
    }
}

impl fmt::Display for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Phy => "EXTCNF_CTRL.MDIO_SW_OWNERSHIP",
            Self::Arbiter => "SWSM.SWESMBI",
            Self::Resources => "the resources of GSSR",
        })
    }
}

impl fmt::Display for Nonsense {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Length(len) => write!(f, "a length of {len}"),
            Self::NoEnd => f.write_str("no EOP"),
            Self::Errors => f.write_str("error bits"),
            Self::AllOnes => f.write_str("all ones"),
            Self::Late => f.write_str("DD out of order"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Removal => f.write_str("the device is removed"),
            Self::OwnerDeath => f.write_str("the device's owner is killed"),
            Self::Cable(true) => f.write_str("the cable is plugged"),
            Self::Cable(false) => f.write_str("the cable is pulled"),
            Self::LostInterrupts(1) => f.write_str("an interrupt is lost"),
            Self::LostInterrupts(count) => write!(f, "up to {count} interrupts are lost"),
            Self::SpuriousInterrupts => f.write_str("every vector fires without a cause"),
            Self::SpuriousLinkInterrupt => f.write_str("the link's vector fires without a cause"),
            Self::HungTransmitter => f.write_str("the transmitter hangs until it is reset"),
            Self::OverrunAlone => f.write_str("while ICR shows RXO, it hides RXT0 and RXDMT0"),
            Self::Semaphore(which, Duration::MAX) => {
                write!(f, "the firmware keeps {which} for ever")
            }
            Self::Semaphore(which, time) => write!(f, "the firmware keeps {which} for {time:?}"),
            Self::Step(step, false) => step.fmt(f),
            Self::Step(step, true) => write!(f, "{step}, from now on"),
            Self::Nonsense(kind, 1) => write!(f, "an RX descriptor is written back with {kind}"),
            Self::Nonsense(kind, count) => {
                write!(f, "{count} RX descriptors are written back with {kind}")
            }
        }
    }
}
