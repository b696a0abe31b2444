//! A driver for the Intel 82599's SFP+ ports.
//!
//! Its sequences follow the ixgbe drivers of Linux 6.1 and DPDK, and each module names the
//! functions that show them. `docs/driver-ixgbe.md` is its manual.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

extern crate alloc;

mod chip;
mod context;
mod eeprom;
mod filter;
mod flow_control;
mod i2c;
mod interrupts;
mod lifecycle;
mod link;
mod mac;
mod reset;
mod rss;
mod runs;
mod rx;
mod search;
mod semaphore;
mod sfp;
mod statistics;
mod tx;

pub use lifecycle::Ixgbe;

#[cfg(not(feature = "library"))]
kpi::driver!(Ixgbe);
