//! Descriptor rings: memory that CPU and device use at once.

use core::marker::PhantomData;
use core::sync::atomic::{Ordering, fence};

use abi::Slice;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::DIAG;
use crate::module::{keep_frame, services};

/// Plain bytes that a ring can hold. The size is a multiple of four.
///
/// An array of `u32` is one. For a struct, depend on `zerocopy` 0.8 with its feature `derive`:
///
/// ```no_run
/// use zerocopy::{FromBytes, Immutable, IntoBytes};
///
/// #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
/// #[repr(C)]
/// struct Slot {
///     address: u64,
///     len: u32,
///     status: u32,
/// }
///
/// fn len_at(ring: &kpi::Ring<Slot>, slot: usize) -> u32 {
///     ring.read(slot).len
/// }
/// ```
pub trait Descriptor: FromBytes + IntoBytes + Immutable + Copy + Send + 'static {}

impl<T: FromBytes + IntoBytes + Immutable + Copy + Send + 'static> Descriptor for T {}

/// A ring of descriptors. They are copied in and out, since the device may write them at any time.
///
/// A slot outside the ring panics.
///
/// ```no_run
/// # use kpi::{Bar, Ring};
/// # const TAIL: u32 = 0x18; const DONE: u32 = 1;
/// fn post(ring: &Ring<[u32; 4]>, registers: &Bar, slot: usize, command: u32) {
///     ring.write(slot, [command, 0, 0, 0]);
///     ring.write_barrier();
///     registers.write(TAIL, ring.next(slot) as u32);
/// }
///
/// fn reply(ring: &Ring<[u32; 4]>, slot: usize) -> Option<u32> {
///     if ring.read_word(slot, 3) & DONE == 0 {
///         return None;
///     }
///     ring.read_barrier();
///     Some(ring.read(slot)[1])
/// }
/// ```
pub struct Ring<T> {
    /// Invariant: mapped for as long as this value can be reached.
    raw: abi::dma::Ring,
    slots: usize,
    descriptors: PhantomData<T>,
}

// SAFETY: the memory belongs to no thread.
unsafe impl<T: Send> Send for Ring<T> {}

impl<T> Ring<T> {
    pub(crate) fn handle(&self) -> abi::Handle {
        self.raw.handle
    }
}

impl<T: Descriptor> Ring<T> {
    /// # Safety
    /// `raw` starts on a page, and stays mapped for as long as the result can be reached.
    pub(crate) unsafe fn new(raw: abi::dma::Ring) -> Self {
        const {
            assert!(
                size_of::<T>() > 0 && size_of::<T>().is_multiple_of(4),
                "a descriptor is a whole number of 32-bit words"
            );
        }
        Self {
            raw,
            slots: raw.size / size_of::<T>(),
            descriptors: PhantomData,
        }
    }

    /// Runs a loop over a batch. Where accesses need no hook, it gets a copy that shows the compiler
    /// so, and that can stay in registers.
    #[inline(always)]
    pub(crate) fn for_a_batch<R>(&self, work: impl Batch<T, R>) -> R {
        if DIAG || self.raw.on_access.is_some() {
            return work.run_apart(self);
        }
        let raw = abi::dma::Ring {
            on_access: None,
            ..self.raw
        };
        work.run(&Self { raw, ..*self })
    }

    /// How many descriptors it holds.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.raw.size
    }

    /// The slot after `slot`, wrapping at the end.
    #[inline]
    pub fn next(&self, slot: usize) -> usize {
        if slot + 1 >= self.slots { 0 } else { slot + 1 }
    }

    /// The address to give the device. Findings cite this call as where the device got the ring.
    #[inline(always)]
    pub fn bus_address(&self) -> u64 {
        // SAFETY: the ring is mapped, by the type's invariant.
        keep_frame(unsafe { (services().dma.ring_address)(self.raw.handle) })
    }

    /// Copies a descriptor out, word by word. The copy may mix old and new words: once it shows
    /// the done bit, call [`Ring::read_barrier`] and read again.
    #[inline(always)]
    #[track_caller]
    pub fn read(&self, slot: usize) -> T {
        let words = self.access(slot);
        let mut descriptor = T::new_zeroed();
        for (index, bytes) in descriptor.as_mut_bytes().chunks_exact_mut(4).enumerate() {
            // SAFETY: `access` checked the slot, and the word lies within its descriptor.
            bytes.copy_from_slice(&unsafe { words.add(index).read_volatile() }.to_ne_bytes());
        }
        self.note_read(slot * size_of::<T>(), descriptor.as_bytes());
        descriptor
    }

    /// Reads one 32-bit word of a descriptor, which is never a mix of old and new. What shares a
    /// word with the done bit needs no barrier.
    #[inline(always)]
    #[track_caller]
    pub fn read_word(&self, slot: usize, index: usize) -> u32 {
        assert!(
            index < size_of::<T>() / 4,
            "a descriptor has no word {index}"
        );
        // SAFETY: `access` checks the slot, and the word lies within its descriptor.
        let word = unsafe { self.access(slot).add(index).read_volatile() };
        self.note_read(slot * size_of::<T>() + 4 * index, word.as_bytes());
        word
    }

    /// Copies a descriptor in, lowest word first. Findings about the descriptor cite this call.
    /// A chip that goes by ownership bits needs [`Ring::hand_over`].
    #[inline(always)]
    #[track_caller]
    pub fn write(&self, slot: usize, descriptor: T) {
        let (words, bytes) = (self.access(slot), descriptor.as_bytes());
        if let (pairs, []) = bytes.as_chunks() {
            for (index, bytes) in pairs.iter().enumerate() {
                let pair = words.cast::<u64>().wrapping_add(index);
                // SAFETY: `access` checked the slot. Rings start on a page, so the pair is aligned.
                unsafe { pair.write_volatile(u64::from_ne_bytes(*bytes)) };
            }
        } else {
            for (index, bytes) in bytes.as_chunks().0.iter().enumerate() {
                // SAFETY: `access` checked the slot, and the word lies within its descriptor.
                unsafe { words.add(index).write_volatile(u32::from_ne_bytes(*bytes)) };
            }
        }
        self.note_write(slot, bytes);
    }

    /// Copies in a descriptor that the chip may take as soon as it sees an ownership bit. The word
    /// with that bit, `owner_word`, is written last, after a write barrier.
    ///
    /// ```no_run
    /// const CHIP_OWNS: u32 = 1 << 31;
    ///
    /// fn refill(ring: &kpi::Ring<[u32; 2]>, slot: usize, bus_address: u32) {
    ///     ring.hand_over(slot, [CHIP_OWNS | 2048, bus_address], 0);
    /// }
    /// ```
    #[inline(always)]
    #[track_caller]
    pub fn hand_over(&self, slot: usize, descriptor: T, owner_word: usize) {
        let (words, bytes) = (self.access(slot), descriptor.as_bytes());
        let values = bytes.as_chunks().0;
        assert!(
            owner_word < values.len(),
            "a descriptor has no word {owner_word}"
        );
        let put = |index: usize| {
            let value = u32::from_ne_bytes(values[index]);
            // SAFETY: `access` checked the slot, and the word lies within its descriptor.
            unsafe { words.add(index).write_volatile(value) }
        };
        (0..values.len())
            .filter(|&index| index != owner_word)
            .for_each(put);
        self.write_barrier();
        put(owner_word);
        self.note_write(slot, bytes);
    }

    /// Orders later reads after earlier ones, in all rings. Needed between a done bit and what it
    /// announces.
    #[inline]
    pub fn read_barrier(&self) {
        fence(Ordering::Acquire);
        if DIAG {
            (services().dma.read_barrier)();
        }
    }

    /// Orders later writes after earlier ones, in all rings and registers. Needed between
    /// descriptors and their doorbell.
    #[inline]
    pub fn write_barrier(&self) {
        fence(Ordering::Release);
        if DIAG {
            (services().dma.write_barrier)();
        }
    }

    #[inline(always)]
    fn note_write(&self, slot: usize, bytes: &[u8]) {
        if DIAG {
            let offset = slot * size_of::<T>();
            // SAFETY: the ring is mapped, and the bytes outlive the call.
            unsafe { (services().dma.ring_wrote)(self.raw.handle, offset, Slice::new(bytes)) };
            keep_frame(());
        }
    }

    #[inline(always)]
    fn note_read(&self, offset: usize, bytes: &[u8]) {
        if DIAG {
            // SAFETY: the ring is mapped, and the bytes outlive the call.
            unsafe { (services().dma.ring_read)(self.raw.handle, offset, Slice::new(bytes)) };
            keep_frame(());
        }
    }

    #[inline(always)]
    #[track_caller]
    fn access(&self, slot: usize) -> *mut u32 {
        if slot >= self.slots {
            outside(slot, self.slots);
        }
        if let Some(on_access) = self.raw.on_access {
            on_access();
        }
        self.raw.memory.wrapping_add(slot * size_of::<T>()).cast()
    }
}

/// A loop over descriptors. Unlike a closure, it can be made to be compiled twice.
pub(crate) trait Batch<T, R>: Sized {
    fn run(self, ring: &Ring<T>) -> R;

    #[inline(never)]
    fn run_apart(self, ring: &Ring<T>) -> R {
        self.run(ring)
    }
}

/// It takes values, since a message's references would keep them in memory.
#[cold]
#[inline(never)]
#[track_caller]
fn outside(slot: usize, slots: usize) -> ! {
    panic!("slot {slot} is outside the ring of {slots}")
}
