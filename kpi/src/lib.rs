//! Safe Rust over the module ABI: all that a driver may touch.
//!
//! A driver implements [`iflib::Driver`] and names itself with [`driver!`]. It is `#![no_std]` with
//! `alloc`, because parts of std keep a module from unloading. Every `Box` and `Vec` is charged to
//! the driver's malloc type, and whatever is still held after an unmount is a finding.
//!
//! The feature `diag` builds the diagnostic twin, in which [`kassert!`], [`ktr!`] and lock
//! assertions exist.
//!
//! | To | Use |
//! |---|---|
//! | Be a driver | [`iflib`], [`driver!`] |
//! | Reach registers and configuration space | [`Port`], [`Bar`] |
//! | Read and write descriptors | [`Ring`] |
//! | Lend the device memory of your own | [`dma`] |
//! | Report the link and counts, and pass frames up yourself | [`net`] |
//! | Wait | [`time`] |
//! | Share state, and work later | [`lock`], [`deferred`] |
//! | Allocate so that it can fail | [`memory`] |
//! | Log, fail and assert | [`info!`], [`warn!`], [`error!`], [`kassert!`], [`ktr!`] |
//! | Take settings, and publish numbers | [`sysctl`] |
//! | Be failed on purpose, and be timed | [`fail`], [`etap`] |
//!
//! All that kpi gives out is given back when it is dropped, so `?` leaks nothing. Its calls work only
//! in a module that a stack has loaded. The chip in these examples is made up.
//!
//! ```no_run
//! use core::time::Duration;
//! use kpi::{Bar, Port, Result, error, time};
//!
//! const CONTROL: u32 = 0x00;
//! const RESET: u32 = 1 << 31;
//!
//! fn take_over(port: &Port) -> Result<Bar> {
//!     port.set_bus_master(false);
//!     let registers = port.map_bar(0)?;
//!     registers.write(CONTROL, RESET);
//!     let has_ended = || (registers.read(CONTROL) & RESET == 0).then_some(());
//!     time::poll(Duration::from_millis(10), Duration::from_micros(10), has_ended)
//!         .ok_or_else(|| error!(ETIMEDOUT, "the reset does not end"))?;
//!     Ok(registers)
//! }
//! ```

// This crate is the one place where a driver's calls cross the C ABI. Calls into the stack are
// `#[inline(always)]` and end in `keep_frame`, so that the driver's line is on the stack.
#![allow(unsafe_code)]

pub mod deferred;
pub mod dma;
pub mod etap;
pub mod fail;
pub mod iflib;
pub mod lock;
#[doc(hidden)]
pub mod log;
pub mod memory;
#[doc(hidden)]
pub mod module;
pub mod net;
pub mod pci;
mod ring;
pub mod sysctl;
pub mod time;

pub use abi::Errno;
pub use abi::kern::TraceClass;
pub use pci::{Bar, Port};
pub use ring::{Descriptor, Ring};

/// The result of a call that can fail.
pub type Result<T> = core::result::Result<T, Errno>;

/// Whether this is the diagnostic twin.
///
/// ```no_run
/// # fn audit_tables() {}
/// if kpi::DIAG {
///     audit_tables();
/// }
/// ```
pub const DIAG: bool = cfg!(feature = "diag");
