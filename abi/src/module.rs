//! What a module exports, and what it is given.

// The tables hold raw pointers to constants, which Rust does not know to be shareable.
#![allow(unsafe_code)]

use core::ffi::CStr;

use crate::{Errno, Handle, Slice, Str, classic, dma, iflib, kern, net, pci};

/// The name under which a module exports its [`Module`].
pub const MODULE_SYMBOL: &CStr = c"nicbench_module";

/// The first bytes of a [`Header`].
pub const MAGIC: [u8; 8] = *b"nicbench";

/// Raised by any change that is not growth at the end of a table.
pub const VERSION: u32 = 1;

/// Which twin a module or a stack is.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flavour(pub u32);

impl Flavour {
    /// Built for speed.
    pub const STANDARD: Self = Self(0);
    /// Built with every check.
    pub const DIAG: Self = Self(1);
}

/// The start of a [`Module`], laid out alike in every version.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// [`MAGIC`].
    pub magic: [u8; 8],
    /// The [`VERSION`] that the module was built against.
    pub version: u32,
    /// Must equal the stack's.
    pub flavour: Flavour,
    /// The size of the whole [`Module`].
    pub size: usize,
}

/// A driver module. Only `load` may change it. All that it points to is constant from then on.
#[repr(C)]
pub struct Module {
    /// Checked before anything else is read.
    pub header: Header,
    /// The driver's name, as in `devs-NAME.so`.
    pub name: Str,
    /// The stem of its interfaces' names, and the name of its malloc type.
    pub short_name: Str,
    /// The devices that it drives.
    pub devices: Slice<pci::Id>,
    /// Called once, before any other call. `heap` is the module's malloc type.
    pub load: unsafe extern "C" fn(services: *const Services, heap: Handle) -> Errno,
    /// Called last, even if `load` failed.
    pub unload: Option<unsafe extern "C" fn()>,
    /// The driver's methods.
    pub driver: *const iflib::Driver,
    /// If it holds several drivers, the stem of each one's interfaces.
    pub stems: Slice<Str>,
    /// If set, it decides instead of `devices`, which may then lack some. Given the first 64 bytes
    /// of a function's configuration space, it returns the stem of its driver, or an empty text.
    pub probe: Option<unsafe extern "C" fn(header: Slice<u8>) -> Str>,
    /// Those of a driver that owns its rings, or null.
    pub classic: *const classic::Driver,
}

// SAFETY: a module record and all that it points to are not written once it is loaded.
unsafe impl Sync for Module {}

/// All that a stack offers a module. It outlives every module.
#[repr(C)]
pub struct Services {
    /// The size of this table.
    pub size: usize,
    /// Memory, time, locks and deferred work.
    pub kern: &'static kern::Services,
    /// Configuration space and registers.
    pub pci: &'static pci::Services,
    /// Tags, maps and rings.
    pub dma: &'static dma::Services,
    /// Packets and the interface.
    pub net: &'static net::Services,
    /// Buffers and interrupts for a driver that owns its rings.
    pub classic: &'static classic::Services,
}
