//! The 82540EM, 82574L and 82599 in software.

#![forbid(unsafe_code)]

mod catalog;
mod chip;
mod clock;
pub mod em;
pub mod ixgbe;
pub mod offload;
pub mod pci;
mod registers;
mod ring;
pub mod testing;
pub mod trace;

pub use catalog::{Kind, UnknownKind};
pub use chip::{Bar, Bus, Chip, Damage, DmaFault, DmaRefused, Gap, InterruptMode, Layout, Nanos};
