//! A module's way to its PCI function.

use std::ptr::{self, NonNull};
use std::sync::Arc;

use abi::pci::{Bar, Services};
use abi::{Errno, Handle};
use device::{Registers, Width};
use kern::census::{Kind, Resource};
use kern::{Backtrace, DIAG, Violation, log};
use net::Ifnet;
use parking_lot::Mutex;

use super::{object, release, retain};
use crate::absence::Absence;
use crate::classic::Interrupts;
use crate::nic::Nic;

const COMMAND: u16 = 0x04;
const COMMAND_BUS_MASTER: u32 = 1 << 2;

pub(super) static SERVICES: Services = Services {
    size: size_of::<Services>(),
    port_retain: retain::<Port>,
    port_release: release::<Port>,
    port_unit,
    config_read,
    config_write,
    bar_map,
    bar_read,
    bar_write,
    bar_retain: retain::<MappedBar>,
    bar_release: release::<MappedBar>,
};

/// What a driver's port handle points to, in an `Arc`.
pub struct Port {
    pub nic: Nic,
    pub ifnet: Arc<Ifnet>,
    pub unit: u32,
    pub absence: Arc<Absence>,
    /// Those that the driver sets up for itself.
    pub interrupts: Interrupts,
    /// Where the driver last switched bus mastering on.
    bus_master_enabled: Mutex<Option<Backtrace>>,
}

impl Port {
    pub fn new(nic: Nic, ifnet: Arc<Ifnet>, unit: u32) -> Self {
        Self {
            interrupts: Interrupts::new(nic.device.clone(), ifnet.clone()),
            nic,
            ifnet,
            unit,
            absence: Arc::default(),
            bus_master_enabled: Mutex::new(None),
        }
    }

    /// Where the driver switched bus mastering on, if it still is.
    pub fn left_as_bus_master(&self) -> Option<Backtrace> {
        let command = self.read(COMMAND, Width::Word);
        // A function that has vanished reads as all ones.
        self.bus_master_enabled
            .lock()
            .filter(|_| command & COMMAND_BUS_MASTER != 0 && command != 0xffff)
    }

    fn read(&self, offset: u16, width: Width) -> u32 {
        let mut bytes = [0; 4];
        let data = &mut bytes[..width as usize];
        if let Err(error) = self.nic.device.config_read(offset, data) {
            log!(WARNING, "{error}");
            data.fill(0xff);
        }
        u32::from_le_bytes(bytes)
    }
}

struct MappedBar {
    registers: Box<dyn Registers>,
    absence: Arc<Absence>,
    _resource: Resource,
}

impl MappedBar {
    #[inline(always)]
    fn reach(&self, offset: u32) -> &dyn Registers {
        self.absence.check(offset);
        &*self.registers
    }
}

fn width_of(bytes: u8) -> Width {
    match bytes {
        1 => Width::Byte,
        2 => Width::Word,
        _ => Width::Dword,
    }
}

unsafe extern "C" fn port_unit(port: Handle) -> u32 {
    // SAFETY: the handle is a live port.
    unsafe { object::<Port>(port) }.unit
}

unsafe extern "C" fn config_read(port: Handle, offset: u16, width: u8) -> u32 {
    // SAFETY: the handle is a live port.
    unsafe { object::<Port>(port) }.read(offset, width_of(width))
}

unsafe extern "C" fn config_write(port: Handle, offset: u16, width: u8, value: u32) {
    // SAFETY: the handle is a live port.
    let port = unsafe { object::<Port>(port) };
    if offset == COMMAND && value & COMMAND_BUS_MASTER != 0 {
        *port.bus_master_enabled.lock() = Some(Backtrace::capture());
    }
    if let Err(error) = port
        .nic
        .device
        .config_write(offset, &value.to_le_bytes()[..width_of(width) as usize])
    {
        log!(WARNING, "{error}");
    }
}

unsafe extern "C" fn bar_map(port: Handle, index: u8, out: *mut Bar) -> Errno {
    // SAFETY: the handle is a live port.
    let port = unsafe { object::<Port>(port) };
    let device = &port.nic.device;
    let Some(info) = device.bar(index) else {
        return Errno::ENXIO;
    };
    if let Err(errno) = kern::fail_point::BAR.check() {
        return errno;
    }
    let registers = match device.map_bar(index) {
        Ok(registers) => registers,
        Err(error) => {
            Violation::lab_fault(error).report();
            return Errno::ENXIO;
        }
    };
    // In diag every access is a call, so that it can be watched.
    let direct = registers
        .direct()
        .filter(|_| !DIAG)
        .map_or(ptr::null_mut(), NonNull::as_ptr);
    let bar = Arc::new(MappedBar {
        registers,
        absence: port.absence.clone(),
        _resource: Resource::new(Kind::Bar, &format!("BAR {index}")),
    });
    // SAFETY: the caller passes room for the result.
    unsafe {
        out.write(Bar {
            handle: Arc::into_raw(bar).cast_mut().cast(),
            direct,
            size: info.size,
        })
    };
    Errno::OK
}

unsafe extern "C" fn bar_read(bar: Handle, offset: u32, width: u8) -> u32 {
    if DIAG {
        busdma::register_read();
    }
    // SAFETY: the handle is a live BAR.
    unsafe { object::<MappedBar>(bar) }
        .reach(offset)
        .read(offset.into(), width_of(width))
}

unsafe extern "C" fn bar_write(bar: Handle, offset: u32, width: u8, value: u32) {
    kern::ktr!(DEV, "register %x <- %x", offset, value);
    if DIAG {
        busdma::register_written(offset);
    }
    // SAFETY: the handle is a live BAR.
    unsafe { object::<MappedBar>(bar) }
        .reach(offset)
        .write(offset.into(), width_of(width), value);
}
