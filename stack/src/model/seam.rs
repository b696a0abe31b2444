//! The Device seam on a model. Each access costs virtual time, and lets another thread run.

// The seam's DMA mapping is an unsafe function.
#![allow(unsafe_code)]

use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use device::{
    Access, BarInfo, ByteGuard, Device, Error, InterruptKind, Interrupts, Registers, Result, Width,
};
use kern::thread;

use super::host::Host;
use super::interrupts::Enabled;

/// A read waits for its answer, and a write is posted.
const READ: Duration = Duration::from_micros(1);
const WRITE: Duration = Duration::from_nanos(100);

/// As under an x86 IOMMU of 48 bits, which keeps the addresses of interrupt messages to itself.
const IOVA_RANGES: [RangeInclusive<u64>; 2] = [0..=0xfedf_ffff, 0xfef0_0000..=(1 << 48) - 1];

pub struct ModelDevice(pub Arc<Host>);

fn ensure(holds: bool, action: impl FnOnce() -> String) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::new(action(), ErrorKind::InvalidInput))
    }
}

impl ModelDevice {
    fn reach_config(&self, offset: u16, len: usize) -> Result<usize> {
        thread::spend(READ);
        let offset = usize::from(offset);
        ensure(offset + len <= self.0.layout.config_size, || {
            format!("reach configuration space at {offset:#x}")
        })?;
        Ok(offset)
    }
}

impl Device for ModelDevice {
    fn config_read(&self, offset: u16, data: &mut [u8]) -> Result<()> {
        let offset = self.reach_config(offset, data.len())?;
        self.0.with_chip(|chip, _| chip.config_read(offset, data));
        Ok(())
    }

    fn config_write(&self, offset: u16, data: &[u8]) -> Result<()> {
        let offset = self.reach_config(offset, data.len())?;
        self.0
            .with_chip(|chip, bus| chip.config_write(bus, offset, data));
        Ok(())
    }

    fn bar(&self, index: u8) -> Option<BarInfo> {
        let bar = (*self.0.layout.bars.get(usize::from(index))?)?;
        Some(BarInfo {
            size: bar.size,
            io: bar.io,
        })
    }

    fn map_bar(&self, index: u8) -> Result<Box<dyn Registers>> {
        ensure(self.bar(index).is_some(), || format!("map BAR {index}"))?;
        Ok(Box::new(Bar {
            host: self.0.clone(),
            index: index.into(),
        }))
    }

    fn interrupt_vectors(&self, kind: InterruptKind) -> u32 {
        match kind {
            InterruptKind::Intx => 1,
            InterruptKind::Msi => self.0.layout.msi.into(),
            InterruptKind::Msix => self.0.layout.msix_vectors,
        }
    }

    fn enable_interrupts(&self, kind: InterruptKind, vectors: u32) -> Result<Box<dyn Interrupts>> {
        let action = || format!("enable {vectors} {kind} vectors");
        ensure(
            (1..=self.interrupt_vectors(kind)).contains(&vectors),
            action,
        )?;
        let enabled = Enabled::new(&self.0, kind)
            .ok_or_else(|| Error::new(action(), ErrorKind::ResourceBusy))?;
        Ok(Box::new(enabled))
    }

    fn reset(&self) -> Result<()> {
        /// The command register's bits that make I/O and memory BARs answer.
        const DECODE: u16 = 0b11;
        self.0.with_chip(|chip, bus| chip.reset(bus));
        self.config_write(4, &DECODE.to_le_bytes())
    }

    fn iova_ranges(&self) -> Vec<RangeInclusive<u64>> {
        IOVA_RANGES.into()
    }

    unsafe fn map_dma(
        &self,
        iova: u64,
        memory: NonNull<u8>,
        len: usize,
        access: Access,
    ) -> Result<()> {
        // SAFETY: the caller keeps the same promise.
        let mapped = self
            .0
            .with_iommu(|iommu| unsafe { iommu.map(iova, memory, len as u64, access) });
        ensure(mapped, || format!("map {len} bytes at IOVA {iova:#x}"))
    }

    fn unmap_dma(&self, iova: u64, len: usize) -> Result<()> {
        let unmapped = self.0.with_iommu(|iommu| iommu.unmap(iova, len as u64));
        ensure(unmapped, || format!("unmap {len} bytes at IOVA {iova:#x}"))
    }

    fn byte_guard(&self) -> Option<&dyn ByteGuard> {
        thread::is_preempted().then_some(self)
    }
}

impl ByteGuard for ModelDevice {
    fn grant(&self, iova: u64, len: usize, access: Access) {
        self.0
            .with_iommu(|iommu| iommu.grant(iova, len as u64, access));
    }

    fn revoke(&self, iova: u64, len: usize, access: Access) {
        self.0
            .with_iommu(|iommu| iommu.revoke(iova, len as u64, access));
    }
}

struct Bar {
    host: Arc<Host>,
    index: usize,
}

impl Registers for Bar {
    fn read(&self, offset: u64, width: Width) -> u32 {
        thread::spend(READ);
        let mut bytes = [0; 4];
        self.host.with_chip(|chip, bus| {
            chip.bar_read(bus, self.index, offset, &mut bytes[..width as usize])
        });
        u32::from_le_bytes(bytes)
    }

    fn write(&self, offset: u64, width: Width, value: u32) {
        thread::spend(WRITE);
        let bytes = value.to_le_bytes();
        self.host.with_chip(|chip, bus| {
            chip.bar_write(bus, self.index, offset, &bytes[..width as usize])
        });
    }

    fn direct(&self) -> Option<NonNull<u8>> {
        None
    }
}
