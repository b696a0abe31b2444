//! The versioned C tables and records between a stack and a driver module.
//!
//! A module exports one [`Module`]. The stack checks its [`Header`], then hands it the
//! [`Services`]. Rules that hold for every call:
//!
//! - Pointers and strings are lent for the call. The side that keeps one copies it.
//! - Memory is freed by the side that allocated it.
//! - Nothing unwinds across a call.
//! - A table starts with its size and only grows at its end.
//! - Calls carry no source position: the stack reads it from the frame pointers.

#![no_std]

pub mod classic;
pub mod dma;
mod errno;
pub mod etap;
pub mod iflib;
pub mod kern;
mod module;
pub mod net;
mod options;
pub mod pci;
pub mod plain;
mod slice;

pub use errno::Errno;
pub use module::{Flavour, Header, MAGIC, MODULE_SYMBOL, Module, Services, VERSION};
pub use slice::{Slice, Str};

/// An object that only the side that made it understands. Null is no object.
pub type Handle = *mut core::ffi::c_void;
