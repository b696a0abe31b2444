//! The PCI function that a driver is attached to.

use abi::Handle;
pub use abi::pci::Id;

use crate::Result;
use crate::module::{Object, create, keep_frame, services};

const VENDOR_ID: u16 = 0x00;
const DEVICE_ID: u16 = 0x02;
const COMMAND: u16 = 0x04;
const COMMAND_BUS_MASTER: u16 = 1 << 2;
const STATUS: u16 = 0x06;
const STATUS_CAPABILITIES: u16 = 1 << 4;
const CAPABILITIES: u16 = 0x34;
/// As many as fit in the 192 bytes after the header. A longer list is a loop.
const MAX_CAPABILITIES: usize = 48;

/// One NIC port: its PCI function and its interface. Clones refer to the same port.
///
/// ```no_run
/// # fn example(port: kpi::Port) -> kpi::Result<()> {
/// const POWER_MANAGEMENT: u8 = 0x01;
///
/// kpi::info!("unit {} is a {:04x}", port.unit(), port.id().device);
/// if let Some(at) = port.find_capability(POWER_MANAGEMENT) {
///     // The two low bits of its control word choose the power state.
///     port.config_write16(at + 4, port.config_read16(at + 4) & !3);
/// }
/// let registers = port.map_bar(0)?;
/// port.set_bus_master(true);
/// # Ok(()) }
/// ```
pub struct Port(pub(crate) Object);

impl Port {
    /// # Safety
    /// `handle` is a live port.
    pub(crate) unsafe fn retain(handle: Handle) -> Self {
        // SAFETY: the caller vouches for the handle.
        unsafe { (services().pci.port_retain)(handle) };
        Self(Object(handle))
    }

    /// The number in the interface's name.
    pub fn unit(&self) -> u32 {
        // SAFETY: `self` holds a reference.
        unsafe { (services().pci.port_unit)(self.0.0) }
    }

    /// The function's vendor and device id.
    pub fn id(&self) -> Id {
        Id {
            vendor: self.config_read16(VENDOR_ID),
            device: self.config_read16(DEVICE_ID),
        }
    }

    /// Reads a byte of configuration space.
    pub fn config_read8(&self, offset: u16) -> u8 {
        self.config_read(offset, 1) as u8
    }

    /// Reads two bytes of configuration space.
    pub fn config_read16(&self, offset: u16) -> u16 {
        self.config_read(offset, 2) as u16
    }

    /// Reads four bytes of configuration space.
    pub fn config_read32(&self, offset: u16) -> u32 {
        self.config_read(offset, 4)
    }

    /// Writes a byte of configuration space.
    pub fn config_write8(&self, offset: u16, value: u8) {
        self.config_write(offset, 1, value.into());
    }

    /// Writes two bytes of configuration space.
    pub fn config_write16(&self, offset: u16, value: u16) {
        self.config_write(offset, 2, value.into());
    }

    /// Writes four bytes of configuration space.
    pub fn config_write32(&self, offset: u16, value: u32) {
        self.config_write(offset, 4, value);
    }

    fn config_read(&self, offset: u16, width: u8) -> u32 {
        // SAFETY: `self` holds a reference.
        unsafe { (services().pci.config_read)(self.0.0, offset, width) }
    }

    #[inline(always)]
    fn config_write(&self, offset: u16, width: u8, value: u32) {
        // SAFETY: `self` holds a reference.
        unsafe { (services().pci.config_write)(self.0.0, offset, width, value) };
        keep_frame(());
    }

    /// The offset of a capability in configuration space, if the function has it.
    pub fn find_capability(&self, id: u8) -> Option<u16> {
        if self.config_read16(STATUS) & STATUS_CAPABILITIES == 0 {
            return None;
        }
        let follow = |link| Some(u16::from(self.config_read8(link) & !3)).filter(|&at| at != 0);
        core::iter::successors(follow(CAPABILITIES), |at| follow(at + 1))
            .take(MAX_CAPABILITIES)
            .find(|&at| self.config_read8(at) == id)
    }

    /// Allows or forbids DMA and MSI. A driver must leave this off when it detaches.
    #[inline(always)]
    pub fn set_bus_master(&self, enabled: bool) {
        let others = self.config_read16(COMMAND) & !COMMAND_BUS_MASTER;
        let command = if enabled {
            others | COMMAND_BUS_MASTER
        } else {
            others
        };
        self.config_write(COMMAND, 2, command.into());
    }

    /// Maps a memory or I/O BAR.
    #[inline(always)]
    pub fn map_bar(&self, index: u8) -> Result<Bar> {
        // SAFETY: `self` holds a reference.
        create(|out| unsafe { (services().pci.bar_map)(self.0.0, index, out) }).map(Bar)
    }
}

impl Clone for Port {
    fn clone(&self) -> Self {
        // SAFETY: `self` holds a reference.
        unsafe { Self::retain(self.0.0) }
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // SAFETY: this gives up the reference that `self` holds.
        unsafe { (services().pci.port_release)(self.0.0) }
    }
}

/// A mapped BAR. Clones share the mapping, and the last one unmaps it.
///
/// An access that is unaligned or outside the BAR panics. Accesses keep their own order, but a write
/// may pass earlier writes to a ring: a doorbell needs [`crate::Ring::write_barrier`].
///
/// ```no_run
/// # fn example(port: &kpi::Port) -> kpi::Result<()> {
/// # const CONTROL: u32 = 0; const STATUS: u32 = 4; const ENABLE: u32 = 1;
/// let registers = port.map_bar(0)?;
/// registers.write(CONTROL, registers.read(CONTROL) | ENABLE);
/// // Writes are posted, and a read waits for them. A device that has gone reads as all ones.
/// if registers.read(STATUS) == u32::MAX {
///     return Err(kpi::error!(ENXIO, "the chip is gone"));
/// }
/// # Ok(()) }
/// ```
pub struct Bar(abi::pci::Bar);

// SAFETY: registers may be accessed from any thread, and the count is the stack's and atomic.
unsafe impl Send for Bar {}
// SAFETY: as above.
unsafe impl Sync for Bar {}

macro_rules! accessors {
    ($($read:ident, $write:ident: $word:ty;)*) => {$(
        #[doc = concat!("Reads a `", stringify!($word), "` register.")]
        #[inline(always)]
        #[track_caller]
        pub fn $read(&self, offset: u32) -> $word {
            match self.direct::<$word>(offset) {
                // SAFETY: `direct` checked the offset, and `self` keeps the mapping.
                Some(register) => <$word>::from_le(unsafe { register.read_volatile() }),
                // SAFETY: as above.
                None => keep_frame(unsafe {
                    (services().pci.bar_read)(self.0.handle, offset, size_of::<$word>() as u8)
                }) as $word,
            }
        }

        #[doc = concat!("Writes a `", stringify!($word), "` register.")]
        #[inline(always)]
        #[track_caller]
        pub fn $write(&self, offset: u32, value: $word) {
            let width = size_of::<$word>() as u8;
            match self.direct::<$word>(offset) {
                // SAFETY: `direct` checked the offset, and `self` keeps the mapping.
                Some(register) => unsafe { register.write_volatile(value.to_le()) },
                None => {
                    // SAFETY: as above.
                    unsafe { (services().pci.bar_write)(self.0.handle, offset, width, value.into()) };
                    keep_frame(());
                }
            }
        }
    )*};
}

impl Bar {
    accessors! {
        read8, write8: u8;
        read16, write16: u16;
        read, write: u32;
    }

    /// In bytes.
    pub fn size(&self) -> u64 {
        self.0.size
    }

    #[inline(always)]
    #[track_caller]
    fn direct<T>(&self, offset: u32) -> Option<*mut T> {
        let width = size_of::<T>() as u32;
        assert!(
            offset.is_multiple_of(width) && u64::from(offset) + u64::from(width) <= self.0.size,
            "a {width}-byte access at {offset:#x} is unaligned or outside the {:#x}-byte BAR",
            self.0.size
        );
        (!self.0.direct.is_null()).then(|| self.0.direct.wrapping_add(offset as usize).cast())
    }
}

impl Clone for Bar {
    fn clone(&self) -> Self {
        // SAFETY: `self` holds a reference.
        unsafe { (services().pci.bar_retain)(self.0.handle) };
        Self(self.0)
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        // SAFETY: this gives up the reference that `self` holds.
        unsafe { (services().pci.bar_release)(self.0.handle) }
    }
}
