//! The monitor as a wrapper at the `Device` seam.

// `Device::map_dma` is an unsafe method.
#![allow(unsafe_code)]

use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::sync::Arc;

use device::{
    Access, BarInfo, ByteGuard, Device, InterruptKind, Interrupts, Registers, Result, Width,
};

use super::Watch;

pub struct Watched {
    pub device: Arc<dyn Device>,
    pub watch: Arc<Watch>,
}

impl Device for Watched {
    fn config_read(&self, offset: u16, data: &mut [u8]) -> Result<()> {
        self.device.config_read(offset, data)?;
        (self.watch).with(|monitor, host| monitor.config(host, offset.into(), data));
        Ok(())
    }

    fn config_write(&self, offset: u16, data: &[u8]) -> Result<()> {
        self.device.config_write(offset, data)?;
        (self.watch).with(|monitor, host| monitor.write_config(host, offset.into(), data));
        Ok(())
    }

    fn bar(&self, index: u8) -> Option<BarInfo> {
        self.device.bar(index)
    }

    fn map_bar(&self, index: u8) -> Result<Box<dyn Registers>> {
        let registers = self.device.map_bar(index)?;
        let is_window = self.bar(index).is_some_and(|bar| bar.io);
        if index != 0 && !is_window {
            return Ok(registers);
        }
        Ok(Box::new(Bar {
            registers,
            is_window,
            watch: self.watch.clone(),
        }))
    }

    fn interrupt_vectors(&self, kind: InterruptKind) -> u32 {
        self.device.interrupt_vectors(kind)
    }

    fn enable_interrupts(&self, kind: InterruptKind, vectors: u32) -> Result<Box<dyn Interrupts>> {
        self.device.enable_interrupts(kind, vectors)
    }

    fn reset(&self) -> Result<()> {
        self.device.reset()?;
        self.watch.with(|monitor, host| monitor.reset(host));
        Ok(())
    }

    fn iova_ranges(&self) -> Vec<RangeInclusive<u64>> {
        self.device.iova_ranges()
    }

    unsafe fn map_dma(
        &self,
        iova: u64,
        memory: NonNull<u8>,
        len: usize,
        access: Access,
    ) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.device.map_dma(iova, memory, len, access) }
    }

    fn unmap_dma(&self, iova: u64, len: usize) -> Result<()> {
        self.device.unmap_dma(iova, len)
    }

    fn byte_guard(&self) -> Option<&dyn ByteGuard> {
        self.device.byte_guard()
    }
}

struct Bar {
    registers: Box<dyn Registers>,
    /// I/O ports that reach any register by its address.
    is_window: bool,
    watch: Arc<Watch>,
}

impl Registers for Bar {
    fn read(&self, offset: u64, width: Width) -> u32 {
        let value = self.registers.read(offset, width);
        if width == Width::Dword {
            self.watch.with(|monitor, host| match self.is_window {
                true => monitor.read_port(host, offset as u32, value),
                false => monitor.read(host, offset as u32, value),
            });
        }
        value
    }

    fn write(&self, offset: u64, width: Width, value: u32) {
        // First, so that a doorbell's descriptors are read before the chip can write them back.
        if width == Width::Dword {
            self.watch.with(|monitor, host| match self.is_window {
                true => monitor.write_port(host, offset as u32, value),
                false => monitor.write(host, offset as u32, value),
            });
        }
        self.registers.write(offset, width, value);
    }

    fn direct(&self) -> Option<NonNull<u8>> {
        None
    }
}
