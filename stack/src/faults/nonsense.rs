//! Spoils RX descriptors in host memory, after the chip has written them back.

// The descriptors are reached as the device reaches them.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ptr::NonNull;

use control::device_fault::Nonsense;
use control::stack::Refusal;
use device::{Device, Width};
use guard::Chip;
use regs::em::{self, rxd};
use regs::ixgbe;

use super::transmitter::is_reset;
use crate::server::bench;

type Descriptor = [u32; 4];
const SIZE: usize = size_of::<Descriptor>();

/// It has no DD in any format, and no driver posts it.
const UNFINISHED: Descriptor = [0; _];

/// Where a write-back has its fields. DD and EOP are the same bits in all formats.
#[derive(Clone, Copy)]
struct Format {
    status_word: usize,
    /// The length is its low half.
    length_word: usize,
    /// Bits of the status word that mark a frame as unusable.
    errors: u32,
}

const LEGACY: Format = Format {
    status_word: 3,
    length_word: 2,
    errors: (rxd::ERR_CE | rxd::ERR_RXE) << 8,
};
const EXTENDED: Format = Format {
    status_word: 2,
    length_word: 3,
    errors: (rxd::ERR_CE | rxd::ERR_RXE) << rxd::EXT_ERR_SHIFT,
};
/// The one bit that is in both Linux's and DPDK's mask of frame errors for the 82599.
const ADVANCED: Format = Format {
    errors: ixgbe::rxd_err::USE,
    ..EXTENDED
};

/// The first RX ring, as the chip's registers describe it.
pub struct Ring {
    base: u64,
    slots: u32,
    head: u32,
    format: Format,
}

fn invalid<T>(why: &str) -> Result<T, Refusal> {
    Err(Refusal::Invalid(why.into()))
}

/// Reads only registers that a read does not change.
pub fn find_ring(device: &dyn Device, chip: Chip) -> Result<Ring, Refusal> {
    let registers = device.map_bar(0).map_err(bench)?;
    let read = |register: u32| registers.read(register.into(), Width::Dword);
    let format = match chip {
        Chip::I82540 => Some(LEGACY),
        Chip::I82574 if read(em::RFCTL) & em::rfctl::EXTEN == 0 => Some(LEGACY),
        Chip::I82574 => (read(em::RCTL) & em::rctl::DTYP_PS == 0).then_some(EXTENDED),
        Chip::I82599 => match read(ixgbe::srrctl(0)) & ixgbe::srrctl::DESCTYPE_MASK {
            0 => Some(LEGACY),
            ixgbe::srrctl::DESCTYPE_ADV_ONEBUF => Some(ADVANCED),
            _ => None,
        },
    };
    let Some(format) = format else {
        return invalid("the injector does not know descriptors that split headers");
    };
    let [low, high, len, head] = match chip {
        Chip::I82540 | Chip::I82574 => [em::rdbal, em::rdbah, em::rdlen, em::rdh],
        Chip::I82599 => [ixgbe::rdbal, ixgbe::rdbah, ixgbe::rdlen, ixgbe::rdh],
    }
    .map(|register| read(register(0)));
    Ok(Ring {
        base: u64::from(high) << 32 | u64::from(low),
        slots: len / SIZE as u32,
        head,
        format,
    })
}

/// Invariant: valid for `len` bytes.
struct Mapping {
    memory: NonNull<u8>,
    len: usize,
}

// SAFETY: mapped memory belongs to no thread.
unsafe impl Send for Mapping {}

#[derive(Default)]
pub struct Rings {
    mappings: BTreeMap<u64, Mapping>,
    /// A write-back that is held back, with its address and the word that has DD.
    late: Option<(u64, Descriptor, usize)>,
}

impl Rings {
    /// # Safety
    /// As for [`Device::map_dma`], until [`Rings::unmap`].
    pub unsafe fn map(&mut self, iova: u64, memory: NonNull<u8>, len: usize) {
        self.mappings.insert(iova, Mapping { memory, len });
    }

    pub fn unmap(&mut self, iova: u64) {
        if let Some(mapping) = self.mappings.remove(&iova) {
            let span = iova..iova + mapping.len as u64;
            self.late.take_if(|(at, ..)| span.contains(at));
        }
    }

    /// A reset cancels write-backs.
    pub fn notice(&mut self, chip: Chip, register: u32, value: u32) {
        self.late.take_if(|_| is_reset(chip, register, value));
    }

    pub fn forget_late(&mut self) {
        self.late = None;
    }

    fn find(&self, iova: u64) -> Option<NonNull<Descriptor>> {
        let (start, mapping) = self.mappings.range(..=iova).next_back()?;
        let offset = usize::try_from(iova - start).ok()?;
        let fits = offset.is_multiple_of(SIZE) && offset < mapping.len;
        // SAFETY: the offset is within the mapping, which is whole pages.
        fits.then(|| unsafe { mapping.memory.add(offset) }.cast())
    }

    fn load(&self, iova: u64) -> Option<Descriptor> {
        // SAFETY: `find` gives mapped, aligned memory, which no reference covers.
        self.find(iova).map(|at| unsafe { at.read_volatile() })
    }

    fn store(&self, iova: u64, descriptor: Descriptor) {
        if let Some(at) = self.find(iova) {
            // SAFETY: as in `load`.
            unsafe { at.write_volatile(descriptor) };
        }
    }

    /// Spoils the `count` descriptors before the head, which must all be done.
    pub fn spoil(&mut self, ring: &Ring, kind: Nonsense, count: u32) -> Result<(), Refusal> {
        let Format {
            status_word: status,
            length_word: length,
            errors,
        } = ring.format;
        let done = |back| {
            let slot = (ring.head % ring.slots + ring.slots - back) % ring.slots;
            let at = ring.base.wrapping_add(u64::from(slot) * SIZE as u64);
            let descriptor = self.load(at)?;
            (descriptor[status] & rxd::STAT_DD != 0).then_some((at, descriptor))
        };
        let newest = (1..ring.slots)
            .contains(&count)
            .then(|| (1..=count).rev().map(done).collect::<Option<Vec<_>>>());
        let Some(newest) = newest.flatten() else {
            return invalid("the first RX ring does not hold that many finished descriptors");
        };
        for (at, mut descriptor) in newest {
            match kind {
                Nonsense::Length(len) => {
                    descriptor[length] = descriptor[length] & !0xffff | u32::from(len);
                }
                Nonsense::NoEnd => descriptor[status] &= !rxd::STAT_EOP,
                Nonsense::Errors => descriptor[status] |= errors,
                Nonsense::AllOnes => descriptor = [u32::MAX; _],
                Nonsense::Late => {
                    self.finish_late();
                    self.late = Some((at, descriptor, status));
                    self.store(at, UNFINISHED);
                    break;
                }
            }
            self.store(at, descriptor);
        }
        Ok(())
    }

    pub fn finish_late(&mut self) {
        // A driver that did not wait for it has made the slot its own again.
        if let Some((at, descriptor, status)) = self.late.take()
            && self.load(at) == Some(UNFINISHED)
        {
            let mut early = descriptor;
            early[status] = 0;
            self.store(at, early);
            std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
            self.store(at, descriptor);
        }
    }
}
