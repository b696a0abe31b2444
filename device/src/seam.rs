//! The traits that every kind of device implements.

// Handing memory to a device is an unsafe operation, and the trait must say so.
#![allow(unsafe_code)]

use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::{fmt, io};

/// The granule of IOMMU mappings.
pub const PAGE_SIZE: usize = 4096;

/// A device operation that failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct Error {
    /// What was tried, as in "map BAR 0 of 0000:01:00.0".
    pub action: String,
    /// Why it failed, with the fix where one is known.
    pub cause: io::Error,
}

impl Error {
    /// An error from what was tried and why it failed.
    pub fn new(action: impl Into<String>, cause: impl Into<io::Error>) -> Self {
        Self {
            action: action.into(),
            cause: cause.into(),
        }
    }
}

/// The result of a device operation.
pub type Result<T> = std::result::Result<T, Error>;

/// One PCI function, with an IOMMU domain of its own.
pub trait Device: Send + Sync {
    /// Reads configuration space.
    fn config_read(&self, offset: u16, data: &mut [u8]) -> Result<()>;

    /// Writes configuration space.
    fn config_write(&self, offset: u16, data: &[u8]) -> Result<()>;

    /// Describes a BAR, if the function has it.
    fn bar(&self, index: u8) -> Option<BarInfo>;

    /// Maps a memory or I/O BAR until the result is dropped.
    fn map_bar(&self, index: u8) -> Result<Box<dyn Registers>>;

    /// How many vectors of a kind the function offers.
    fn interrupt_vectors(&self, kind: InterruptKind) -> u32;

    /// Enables the first `vectors` interrupts of a kind until the result is dropped.
    /// One kind can be enabled at a time.
    fn enable_interrupts(&self, kind: InterruptKind, vectors: u32) -> Result<Box<dyn Interrupts>>;

    /// Returns the function to its power-on state, with bus mastering off.
    fn reset(&self) -> Result<()>;

    /// The addresses that [`Device::map_dma`] accepts, in ascending order.
    fn iova_ranges(&self) -> Vec<RangeInclusive<u64>>;

    /// Lets the function reach `len` bytes of `memory` at `iova`. All three are page-aligned.
    ///
    /// # Safety
    /// The memory must stay allocated until [`Device::unmap_dma`], and no Rust reference may
    /// cover a part that the function writes meanwhile.
    unsafe fn map_dma(
        &self,
        iova: u64,
        memory: NonNull<u8>,
        len: usize,
        access: Access,
    ) -> Result<()>;

    /// Removes one whole mapping. When this returns, the function cannot reach the memory.
    fn unmap_dma(&self, iova: u64, len: usize) -> Result<()>;

    /// The finer check of an IOMMU that has one. Real IOMMUs do not.
    fn byte_guard(&self) -> Option<&dyn ByteGuard> {
        None
    }
}

/// An IOMMU that is exact to the byte: within mapped pages, only granted ranges can be reached.
pub trait ByteGuard {
    /// Opens a range to the function. Grants may overlap.
    fn grant(&self, iova: u64, len: usize, access: Access);

    /// Withdraws one earlier grant that had these arguments.
    fn revoke(&self, iova: u64, len: usize, access: Access);
}

/// A mapped BAR. Callers keep accesses aligned and within [`BarInfo::size`].
pub trait Registers: Send + Sync {
    /// Reads a register. A function that does not answer reads as all ones.
    fn read(&self, offset: u64, width: Width) -> u32;

    /// Writes a register.
    fn write(&self, offset: u64, width: Width, value: u32);

    /// The BAR's address, where a volatile access does the same as a call.
    fn direct(&self) -> Option<NonNull<u8>>;
}

/// Enabled interrupts. One thread waits on each vector.
pub trait Interrupts: Send + Sync {
    /// Blocks until the vector fires. Returns false once [`Interrupts::close`] was called.
    fn wait(&self, vector: u32) -> bool;

    /// Unmasks INTx, which masks itself each time it fires. Does nothing for messages.
    fn unmask(&self);

    /// Ends a wait for a vector as if it had fired.
    fn raise(&self, vector: u32);

    /// Ends every present and future wait.
    fn close(&self);
}

/// A base address register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BarInfo {
    /// In bytes.
    pub size: u64,
    /// Whether it decodes I/O ports, not memory.
    pub io: bool,
}

/// The size of a register access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// 8 bits.
    Byte = 1,
    /// 16 bits.
    Word = 2,
    /// 32 bits.
    Dword = 4,
}

/// How a function signals interrupts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InterruptKind {
    /// The level-triggered line.
    Intx,
    /// Message-signalled.
    Msi,
    /// Message-signalled, with a table of vectors.
    Msix,
}

impl fmt::Display for InterruptKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Intx => "INTx",
            Self::Msi => "MSI",
            Self::Msix => "MSI-X",
        })
    }
}

/// What a function may do to mapped memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Read it, as it reads a frame to send.
    Read,
    /// Read and write it.
    ReadWrite,
}
