//! The executable and modules that are loaded, so that a code address means the same after its
//! module has gone, and in every run.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many images can be loaded at once.
pub const MAX_IMAGES: usize = 16;

/// The number of the stack's own executable.
pub const STACK: u16 = 0;

const OFFSET_BITS: u32 = 48;

/// Start, end and number of each. Atomics, because signal handlers read them.
static LOADED: [[AtomicUsize; 3]; MAX_IMAGES] =
    [const { [const { AtomicUsize::new(0) }; 3] }; MAX_IMAGES];

/// How many entries were ever in use at once.
static USED: AtomicUsize = AtomicUsize::new(0);

/// Names a range of addresses until it is dropped. One thread registers all images.
pub struct Image(usize);

impl Image {
    /// Gives nothing if [`MAX_IMAGES`] are loaded.
    pub fn register(number: u16, addresses: Range<usize>) -> Option<Self> {
        let index = LOADED
            .iter()
            .position(|[_, end, _]| end.load(Ordering::Relaxed) == 0)?;
        let [start, end, name] = &LOADED[index];
        name.store(number.into(), Ordering::Relaxed);
        start.store(addresses.start, Ordering::Relaxed);
        end.store(addresses.end, Ordering::Release);
        USED.fetch_max(index + 1, Ordering::Release);
        Some(Self(index))
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        LOADED[self.0][1].store(0, Ordering::Release);
    }
}

/// An address as a frame: its image's number in the top 16 bits, and its offset below.
pub fn frame_of(address: usize) -> Option<u64> {
    Finder::default().frame_of(address)
}

/// Remembers the image of the last address, where the next one usually is too.
#[derive(Default)]
pub(crate) struct Finder {
    /// The first address that can follow a call, and how many there are from it on.
    first: usize,
    len: usize,
    frame_of_first: u64,
}

impl Finder {
    #[inline(always)]
    pub(crate) fn frame_of(&mut self, address: usize) -> Option<u64> {
        if address.wrapping_sub(self.first) >= self.len {
            *self = Self::around(address)?;
        }
        Some(self.frame_of_first + (address - self.first) as u64)
    }

    #[inline]
    fn around(address: usize) -> Option<Self> {
        let mut images = LOADED[..USED.load(Ordering::Acquire)].iter();
        images.find_map(|[start, end, number]| {
            let (end, first) = (
                end.load(Ordering::Acquire),
                start.load(Ordering::Relaxed) + 1,
            );
            (first..end).contains(&address).then(|| Self {
                first,
                len: end - first,
                frame_of_first: (number.load(Ordering::Relaxed) << OFFSET_BITS | 1) as u64,
            })
        })
    }
}

/// The number of the first module among some frames.
pub(crate) fn innermost_module(frames: &[u64]) -> Option<u16> {
    let mut numbers = frames.iter().map(|frame| (frame >> OFFSET_BITS) as u16);
    numbers.find(|&number| number != STACK)
}

/// Whether an address lies in a module.
pub fn is_in_module(address: usize) -> bool {
    frame_of(address).is_some_and(is_module_frame)
}

pub(crate) fn is_module_frame(frame: u64) -> bool {
    frame >> OFFSET_BITS != u64::from(STACK)
}
