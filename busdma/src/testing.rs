//! A device for tests: an IOMMU domain and interrupts, with no chip behind them.

// DMA goes through the raw memory that was mapped.
#![allow(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::ops::RangeInclusive;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use device::{Access, BarInfo, Device, Error, InterruptKind, Interrupts, Registers, Result};
use kern::Monitor;
use parking_lot::Mutex;

/// The test plays the chip, through [`FakeDevice::read`] and [`FakeDevice::write`].
#[derive(Default)]
pub struct FakeDevice {
    msi_vectors: u32,
    msix_vectors: u32,
    /// The host address and length of each mapping.
    mappings: Mutex<BTreeMap<u64, (usize, usize)>>,
    /// The vectors that have fired, while interrupts are enabled and open.
    fired: Arc<Monitor<Option<BTreeSet<u32>>>>,
    calls_to_failure: Mutex<u64>,
}

impl FakeDevice {
    /// A device that offers INTx and these messages.
    pub fn with_vectors(msi_vectors: u32, msix_vectors: u32) -> Self {
        Self {
            msi_vectors,
            msix_vectors,
            ..Self::default()
        }
    }

    /// Runs `work`, during which the `nth` call that maps memory or enables interrupts fails.
    /// Also returns whether it came to that.
    pub fn fail_nth<R>(&self, nth: u64, work: impl FnOnce() -> R) -> (R, bool) {
        *self.calls_to_failure.lock() = nth;
        let result = work();
        (
            result,
            std::mem::take(&mut *self.calls_to_failure.lock()) == 0,
        )
    }

    fn count_call(&self) -> Result<()> {
        let left = &mut *self.calls_to_failure.lock();
        match std::mem::replace(left, left.saturating_sub(1)) {
            1 => Err(Error::new("do as asked", ErrorKind::OutOfMemory)),
            _ => Ok(()),
        }
    }

    /// How many IOMMU mappings there are.
    pub fn mappings(&self) -> usize {
        self.mappings.lock().len()
    }

    /// Whether a wait for an interrupt could still block.
    pub fn has_interrupts_open(&self) -> bool {
        self.fired.peek(|fired| fired.is_some())
    }

    /// Fires a vector.
    pub fn raise(&self, vector: u32) {
        self.fired
            .update(|fired| fired.as_mut().map(|fired| fired.insert(vector)));
    }

    fn with_memory<R>(&self, iova: u64, len: usize, act: impl FnOnce(*mut u8) -> R) -> Option<R> {
        let mappings = self.mappings.lock();
        let (&start, &(host, size)) = mappings.range(..=iova).next_back()?;
        let offset = (iova - start) as usize;
        (offset + len <= size).then(|| act(ptr::with_exposed_provenance_mut(host + offset)))
    }

    /// Reads by DMA, unless the range is not within one mapping.
    pub fn read(&self, iova: u64, len: usize) -> Option<Vec<u8>> {
        // SAFETY: the range is mapped, and so allocated.
        let copy = |memory: *mut u8| unsafe { std::slice::from_raw_parts(memory, len) }.to_vec();
        self.with_memory(iova, len, copy)
    }

    /// Writes by DMA, and returns whether the range was within one mapping.
    #[must_use]
    pub fn write(&self, iova: u64, bytes: &[u8]) -> bool {
        // SAFETY: the range is mapped, and so allocated and free of references.
        let copy = |memory: *mut u8| unsafe { memory.copy_from(bytes.as_ptr(), bytes.len()) };
        self.with_memory(iova, bytes.len(), copy).is_some()
    }
}

fn no_chip<T>() -> Result<T> {
    Err(Error::new("reach the chip", ErrorKind::Unsupported))
}

impl Device for FakeDevice {
    fn config_read(&self, _: u16, _: &mut [u8]) -> Result<()> {
        no_chip()
    }

    fn config_write(&self, _: u16, _: &[u8]) -> Result<()> {
        no_chip()
    }

    fn bar(&self, _: u8) -> Option<BarInfo> {
        None
    }

    fn map_bar(&self, _: u8) -> Result<Box<dyn Registers>> {
        no_chip()
    }

    fn reset(&self) -> Result<()> {
        no_chip()
    }

    fn interrupt_vectors(&self, kind: InterruptKind) -> u32 {
        match kind {
            InterruptKind::Intx => 1,
            InterruptKind::Msi => self.msi_vectors,
            InterruptKind::Msix => self.msix_vectors,
        }
    }

    fn enable_interrupts(&self, kind: InterruptKind, vectors: u32) -> Result<Box<dyn Interrupts>> {
        assert!(vectors <= self.interrupt_vectors(kind) && !self.has_interrupts_open());
        self.count_call()?;
        self.fired.update(|fired| *fired = Some(BTreeSet::new()));
        Ok(Box::new(Lines(self.fired.clone())))
    }

    fn iova_ranges(&self) -> Vec<RangeInclusive<u64>> {
        // 39 bits, less the window of x86's interrupt messages.
        vec![0..=0xfedf_ffff, 0xfef0_0000..=(1 << 39) - 1]
    }

    unsafe fn map_dma(&self, iova: u64, memory: NonNull<u8>, len: usize, _: Access) -> Result<()> {
        self.count_call()?;
        let (host, last) = (memory.expose_provenance().get(), iova + len as u64 - 1);
        assert_eq!((iova as usize | host | len) % device::PAGE_SIZE, 0);
        let is_valid = |valid: &RangeInclusive<u64>| valid.contains(&iova) && valid.contains(&last);
        assert!(self.iova_ranges().iter().any(is_valid));
        let mut mappings = self.mappings.lock();
        let before = mappings.range(..=last).next_back();
        assert!(before.is_none_or(|(&start, &(_, size))| start + size as u64 <= iova));
        mappings.insert(iova, (host, len));
        Ok(())
    }

    fn unmap_dma(&self, iova: u64, len: usize) -> Result<()> {
        let removed = self.mappings.lock().remove(&iova);
        assert_eq!(removed.map(|(_, size)| size), Some(len));
        Ok(())
    }
}

struct Lines(Arc<Monitor<Option<BTreeSet<u32>>>>);

impl Interrupts for Lines {
    fn wait(&self, vector: u32) -> bool {
        self.0.wait(|fired| match fired {
            Some(fired) => fired.remove(&vector).then_some(true),
            None => Some(false),
        })
    }

    fn unmask(&self) {}

    fn raise(&self, vector: u32) {
        self.0
            .update(|fired| fired.as_mut().map(|fired| fired.insert(vector)));
    }

    fn close(&self) {
        self.0.update(|fired| *fired = None);
    }
}
