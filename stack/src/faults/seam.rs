//! The injector as a wrapper at the Device seam.

// `Device::map_dma` is an unsafe method.
#![allow(unsafe_code)]

use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use control::device_fault::Fault;
use device::{BarInfo, ByteGuard, Device, InterruptKind, Interrupts, Registers, Result, Width};
use guard::Chip;
use regs::em::{IOADDR, IODATA};

use super::trigger::{Access, Place};
use super::{COMMAND, Injector};

/// Until faults are prepared for, it hands out the device's own BARs and interrupts.
pub struct Faulty {
    injector: Arc<Injector>,
    /// Saves a call for each packet.
    has_byte_guard: bool,
}

impl Faulty {
    pub fn new(injector: Arc<Injector>) -> Self {
        Self {
            has_byte_guard: injector.device.byte_guard().is_some(),
            injector,
        }
    }

    fn device(&self) -> &dyn Device {
        &*self.injector.device
    }
}

impl Injector {
    /// Returns whether the access gets to the device.
    fn admits(&self, place: Place, written: Option<u32>) -> bool {
        self.before(Access { place, written });
        !self.is_gone()
    }
}

impl Device for Faulty {
    fn config_read(&self, offset: u16, data: &mut [u8]) -> Result<()> {
        if self.injector.admits(Place::Config(offset), None) {
            return self.device().config_read(offset, data);
        }
        data.fill(0xff);
        Ok(())
    }

    fn config_write(&self, offset: u16, data: &[u8]) -> Result<()> {
        if self.injector.admits(Place::Config(offset), Some(0)) {
            self.device().config_write(offset, data)?;
            // The removal may have overtaken this write.
            if offset == COMMAND && self.injector.is_gone() {
                self.injector.stop_dma();
            }
        }
        Ok(())
    }

    fn bar(&self, index: u8) -> Option<BarInfo> {
        self.device().bar(index)
    }

    fn map_bar(&self, index: u8) -> Result<Box<dyn Registers>> {
        let registers = self.device().map_bar(index)?;
        let Some(&chip) = self.injector.prepared.get() else {
            return Ok(registers);
        };
        let is_window = matches!(chip, Some(Chip::I82540 | Chip::I82574))
            && self.bar(index).is_some_and(|bar| bar.io);
        Ok(Box::new(Bar {
            registers,
            index,
            window: is_window.then(AtomicU32::default),
            injector: self.injector.clone(),
        }))
    }

    fn interrupt_vectors(&self, kind: InterruptKind) -> u32 {
        self.device().interrupt_vectors(kind)
    }

    fn enable_interrupts(&self, kind: InterruptKind, vectors: u32) -> Result<Box<dyn Interrupts>> {
        let source = self.device().enable_interrupts(kind, vectors)?;
        if self.injector.prepared.get().is_none() {
            return Ok(source);
        }
        let (source, injector) = (Arc::from(source), self.injector.clone());
        let mut state = self.injector.state.lock();
        state.interrupts = Some((Arc::downgrade(&source), vectors));
        let is_noisy = state.trigger.fault() == Some(Fault::SpuriousInterrupts);
        drop(state);
        // On a shared line, a handler may run as soon as it is installed.
        if is_noisy {
            injector.raise_last(u32::MAX);
        }
        Ok(Box::new(Lines { source, injector }))
    }

    fn reset(&self) -> Result<()> {
        if self.injector.is_gone() {
            return Ok(());
        }
        self.device().reset()?;
        let mut state = self.injector.state.lock();
        state.hang = None;
        state.semaphores.forget_software();
        state.rings.forget_late();
        Ok(())
    }

    fn iova_ranges(&self) -> Vec<RangeInclusive<u64>> {
        self.device().iova_ranges()
    }

    unsafe fn map_dma(
        &self,
        iova: u64,
        memory: NonNull<u8>,
        len: usize,
        access: device::Access,
    ) -> Result<()> {
        // SAFETY: the caller makes the same promise, and `unmap_dma` tells both.
        unsafe {
            self.device().map_dma(iova, memory, len, access)?;
            self.injector.state.lock().rings.map(iova, memory, len);
        }
        Ok(())
    }

    fn unmap_dma(&self, iova: u64, len: usize) -> Result<()> {
        self.injector.state.lock().rings.unmap(iova);
        self.device().unmap_dma(iova, len)
    }

    fn byte_guard(&self) -> Option<&dyn ByteGuard> {
        self.has_byte_guard.then(|| self.device().byte_guard())?
    }
}

struct Bar {
    registers: Box<dyn Registers>,
    index: u8,
    /// If these are I/O ports that reach any register: the one that they show.
    window: Option<AtomicU32>,
    injector: Arc<Injector>,
}

impl Bar {
    fn place(&self, offset: u64) -> Place {
        match (&self.window, u32::try_from(offset)) {
            (Some(window), Ok(IODATA)) => Place::Register(window.load(Ordering::Relaxed)),
            (None, Ok(register)) if self.index == 0 => Place::Register(register),
            _ => Place::OtherBar(self.index, offset),
        }
    }
}

impl Registers for Bar {
    fn read(&self, offset: u64, width: Width) -> u32 {
        let place = self.place(offset);
        if !self.injector.admits(place, None) {
            // It still takes its time, so that a loop on it meets its deadline.
            kern::thread::spend(Duration::from_micros(1));
            return u32::MAX >> (32 - 8 * width as u32);
        }
        let value = self.registers.read(offset, width);
        match (self.injector.chip(), place, width) {
            (Some(chip), Place::Register(register), Width::Dword) => {
                self.injector.read(chip, register, value)
            }
            _ => value,
        }
    }

    fn write(&self, offset: u64, width: Width, value: u32) {
        let place = self.place(offset);
        if !self.injector.admits(place, Some(value)) {
            return;
        }
        if let Some(window) = self.window.as_ref().filter(|_| offset == u64::from(IOADDR)) {
            window.store(value, Ordering::Relaxed);
        }
        let passed = match (self.injector.chip(), place, width) {
            (Some(chip), Place::Register(register), Width::Dword) => {
                self.injector.write(chip, register, value)
            }
            _ => Some(value),
        };
        if let Some(value) = passed {
            self.registers.write(offset, width, value);
        }
    }

    fn direct(&self) -> Option<NonNull<u8>> {
        None
    }
}

struct Lines {
    source: Arc<dyn Interrupts>,
    injector: Arc<Injector>,
}

impl Interrupts for Lines {
    fn wait(&self, vector: u32) -> bool {
        while self.source.wait(vector) {
            // INTx stays masked then, as the device may still assert it.
            if self.injector.is_gone() {
                continue;
            }
            let mut state = self.injector.state.lock();
            let Some(left) = state.interrupts_to_lose.checked_sub(1) else {
                return true;
            };
            state.interrupts_to_lose = left;
            drop(state);
            // A level cannot be lost for good: it fires again.
            kern::time::delay(Duration::from_millis(1));
            self.source.unmask();
        }
        false
    }

    fn unmask(&self) {
        self.source.unmask();
    }

    fn raise(&self, vector: u32) {
        self.source.raise(vector);
    }

    fn close(&self) {
        self.source.close();
    }
}
