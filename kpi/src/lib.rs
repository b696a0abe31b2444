//! Safe Rust over the module ABI: all that a driver may touch.
//!
//! A driver implements [`iflib::Driver`] and names itself with [`driver!`]. It is `#![no_std]` with
//! `alloc`, because parts of std keep a module from unloading. Every `Box` and `Vec` is charged to
//! the driver's malloc type, and whatever is still held after an unmount is a finding.
//!
//! The feature `diag` builds the diagnostic twin, in which [`kassert!`], [`ktr!`] and lock
//! assertions exist.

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
pub const DIAG: bool = cfg!(feature = "diag");
