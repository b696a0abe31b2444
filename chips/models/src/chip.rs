//! What a chip model offers its host, and what it asks in return.
//!
//! A model is a state machine with no threads and no clock of its own. Its behaviour is a pure
//! function of its seed and of the calls made to it.

use std::fmt;

use conditions::{Condition, Inspection};

/// Nanoseconds since the host started, in virtual or wall time.
pub type Nanos = u64;

/// The world around a chip: time, host memory, interrupt lines and the cable.
pub trait Bus {
    /// The present. It never goes backwards.
    fn now(&self) -> Nanos;

    /// Reads host memory. The host records a refusal as a DMA fault.
    fn dma_read(&mut self, iova: u64, data: &mut [u8]) -> Result<(), DmaRefused>;

    /// Writes host memory. The host records a refusal as a DMA fault.
    fn dma_write(&mut self, iova: u64, data: &[u8]) -> Result<(), DmaRefused>;

    /// Drives the INTx line. Called when the level changes.
    fn set_intx(&mut self, asserted: bool);

    /// Sends an MSI (vector 0) or MSI-X message.
    fn send_message(&mut self, vector: u32);

    /// Puts a frame on the cable, without its FCS.
    fn transmit(&mut self, frame: &[u8]);

    /// Reports that the driver used something that the model lacks.
    fn gap(&mut self, gap: Gap);

    /// Reports that the present write does harm under a [`Condition`] that the host has arranged.
    fn harm(&mut self, _check: &'static str, _message: &str) {}
}

/// One PCI function in software.
///
/// Before any other call that takes a bus, the host calls [`Chip::advance`] if
/// [`Chip::next_event`] is due.
pub trait Chip: Send {
    /// The function's BARs and interrupt vectors.
    fn layout(&self) -> Layout;

    /// Reads configuration space.
    fn config_read(&mut self, offset: usize, data: &mut [u8]);

    /// Writes configuration space.
    fn config_write(&mut self, bus: &mut dyn Bus, offset: usize, data: &[u8]);

    /// Reads 1, 2, 4 or 8 bytes of a BAR.
    fn bar_read(&mut self, bus: &mut dyn Bus, bar: usize, offset: u64, data: &mut [u8]);

    /// Writes 1, 2, 4 or 8 bytes of a BAR.
    fn bar_write(&mut self, bus: &mut dyn Bus, bar: usize, offset: u64, data: &[u8]);

    /// Selects how interrupts are signalled. As with VFIO, the host owns the MSI and MSI-X tables.
    fn set_interrupt_mode(&mut self, bus: &mut dyn Bus, mode: InterruptMode);

    /// Returns to the power-on state. The NVM and the cable stay as they are.
    fn reset(&mut self, bus: &mut dyn Bus);

    /// Takes a frame, without its FCS, from the cable.
    fn receive(&mut self, bus: &mut dyn Bus, frame: &[u8]);

    /// Takes a frame that breaks the rules of the wire.
    fn receive_damaged(&mut self, bus: &mut dyn Bus, _frame: &[u8], _damage: Damage) {
        lacks(bus, "damaged frames");
    }

    /// Plugs or pulls the cable. It starts plugged.
    fn set_cable(&mut self, bus: &mut dyn Bus, plugged: bool);

    /// Changes the board, the cable or the partner. Returns whether the model can have that.
    fn arrange(&mut self, _bus: &mut dyn Bus, _condition: Condition) -> bool {
        false
    }

    /// What the driver should find out, and what it has told the partner.
    fn inspect(&self) -> Inspection {
        Inspection::default()
    }

    /// When the chip next has work of its own. Any call may change this.
    fn next_event(&self) -> Option<Nanos>;

    /// Does all work that is due. Afterwards [`Chip::next_event`] lies in the future.
    fn advance(&mut self, bus: &mut dyn Bus);
}

/// What is wrong with a frame on the cable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    /// Its FCS is wrong.
    BadFcs,
    /// It was not padded to 60 bytes. Its FCS is right.
    Runt,
}

/// What a host must know to present a chip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// By index. The upper half of a 64-bit BAR is `None`.
    pub bars: [Option<Bar>; 6],
    /// The size of configuration space in bytes.
    pub config_size: usize,
    /// Whether the function can send an MSI.
    pub msi: bool,
    /// The size of the MSI-X table, or 0.
    pub msix_vectors: u32,
}

/// One base address register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bar {
    /// In bytes; a power of two.
    pub size: u64,
    /// Whether it decodes I/O ports, not memory.
    pub io: bool,
}

/// How a chip signals interrupts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum InterruptMode {
    /// The level-triggered line.
    #[default]
    Intx,
    /// One message.
    Msi,
    /// A message for each vector.
    Msix,
}

/// The IOMMU refused an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DmaRefused;

/// A host's record of an access that it refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DmaFault {
    /// Where the access began.
    pub iova: u64,
    /// In bytes.
    pub len: usize,
    /// Whether the chip wrote.
    pub write: bool,
}

impl fmt::Display for DmaFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let access = if self.write { "write" } else { "read" };
        write!(f, "{access} of {} bytes at IOVA {:#x}", self.len, self.iova)
    }
}

/// Something that the real chip may have and the model lacks. It is never the driver's fault.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// An access to a register that is not modelled.
    Register {
        /// The BAR's index.
        bar: usize,
        /// The offset within the BAR.
        offset: u64,
        /// Whether it was a write.
        write: bool,
    },
    /// A feature that is not modelled was switched on or asked for.
    Feature(String),
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register { bar, offset, write } => {
                let access = if *write { "written" } else { "read" };
                write!(f, "register {offset:#07x} of BAR {bar} ({access})")
            }
            Self::Feature(feature) => f.write_str(feature),
        }
    }
}

/// Reports that a driver used a feature that the model does not have.
pub(crate) fn lacks(bus: &mut dyn Bus, feature: &str) {
    bus.gap(Gap::Feature(feature.to_owned()));
}
