//! Where something happened, cheaply enough to record for every allocation.

// Walking frame pointers reads the raw stack.
#![allow(unsafe_code)]

use std::ops::Range;
use std::panic::Location;
use std::sync::OnceLock;

use crate::{image, thread};

static ON_CAPTURE: OnceLock<fn(&Backtrace)> = OnceLock::new();

/// The innermost return addresses of a thread, as [`image::frame_of`] gives them. The harness turns
/// them into source lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Backtrace {
    /// Ends at the first zero.
    frames: [u64; Self::DEPTH],
}

impl Backtrace {
    /// The most frames kept.
    pub const DEPTH: usize = 16;

    /// The callers of the running function.
    #[inline(never)]
    pub fn capture() -> Self {
        let stack = thread::with_current(|thread| thread.stack());
        let here = std::ptr::from_ref(&stack).addr();
        // SAFETY: the running thread's stack is mapped from its present depth to its top.
        let trace = unsafe { Self::walk(&[], frame_pointer(), here..stack.end) };
        if let Some(observer) = ON_CAPTURE.get() {
            observer(&trace);
        }
        trace
    }

    /// Has a function see all that [`Backtrace::capture`] gives. Only the first call counts.
    pub fn on_capture(observer: fn(&Self)) {
        ON_CAPTURE.get_or_init(|| observer);
    }

    /// The start of a function.
    pub fn of_code(address: usize) -> Self {
        let mut trace = Self::default();
        // Readers step back from a return address to its call.
        trace.frames[0] = image::frame_of(address.wrapping_add(1)).unwrap_or(0);
        trace
    }

    /// Follows frame pointers from `frame`, after the `innermost` addresses. Code without frame
    /// pointers ends the walk early or adds nonsense, but never leads it outside `stack`.
    ///
    /// # Safety
    /// All of `stack` can be read.
    pub unsafe fn walk(innermost: &[usize], mut frame: usize, mut stack: Range<usize>) -> Self {
        const RECORD: usize = size_of::<[usize; 2]>();
        let (mut trace, mut count, mut finder) = (Self::default(), 0, image::Finder::default());
        for known in innermost
            .iter()
            .filter_map(|&it| finder.frame_of(it))
            .take(Self::DEPTH)
        {
            trace.frames[count] = known;
            count += 1;
        }
        let Some(last) = stack.end.checked_sub(RECORD) else {
            return trace;
        };
        while count < Self::DEPTH
            && frame.is_multiple_of(8)
            && (stack.start..=last).contains(&frame)
        {
            // SAFETY: the record is aligned and lies within `stack`.
            let [caller, address] =
                unsafe { std::ptr::with_exposed_provenance::<[usize; 2]>(frame).read_volatile() };
            (stack.start, frame) = (frame + RECORD, caller);
            if let Some(known) = finder.frame_of(address) {
                trace.frames[count] = known;
                count += 1;
            }
        }
        trace
    }

    /// Whether a module's code is among the calls.
    pub fn involves_module(&self) -> bool {
        self.frames()
            .iter()
            .any(|&frame| image::is_module_frame(frame))
    }

    /// The return addresses, innermost first.
    pub fn frames(&self) -> &[u64] {
        let len = self.frames.iter().position(|&address| address == 0);
        &self.frames[..len.unwrap_or(Self::DEPTH)]
    }
}

impl From<[u64; Backtrace::DEPTH]> for Backtrace {
    fn from(frames: [u64; Self::DEPTH]) -> Self {
        Self { frames }
    }
}

impl From<Backtrace> for [u64; Backtrace::DEPTH] {
    fn from(trace: Backtrace) -> Self {
        trace.frames
    }
}

#[inline(always)]
pub(crate) fn frame_pointer() -> usize {
    let frame;
    // SAFETY: this only copies a register.
    unsafe { std::arch::asm!("mov {}, rbp", out(reg) frame, options(nomem, nostack)) };
    frame
}

/// A place in the code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// A chain of calls.
    Calls(Backtrace),
    /// A source line.
    Line {
        /// As the compiler was given it.
        file: String,
        /// From 1.
        line: u32,
    },
}

impl From<Backtrace> for Origin {
    fn from(trace: Backtrace) -> Self {
        Self::Calls(trace)
    }
}

impl From<&Location<'_>> for Origin {
    fn from(location: &Location<'_>) -> Self {
        Self::Line {
            file: location.file().to_owned(),
            line: location.line(),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Backtrace;

    /// Walks a made-up stack of three records whose links are given as word indexes.
    fn walk(links: [usize; 3]) -> Vec<u64> {
        let _image = crate::image::Image::register(0, 0..0x1000);
        let mut words = [0, 0x111, 0, 0x222, 0, 0x333];
        let base = words.as_mut_ptr().expose_provenance();
        for (record, link) in links.into_iter().enumerate() {
            words[record * 2] = base + link * 8;
        }
        let stack = std::hint::black_box(&words).as_ptr_range();
        // SAFETY: the range is the array above.
        let trace = unsafe { Backtrace::walk(&[7], base, stack.start.addr()..stack.end.addr()) };
        trace.frames().to_vec()
    }

    #[rstest]
    #[case::whole_chain([2, 4, 6], &[7, 0x111, 0x222, 0x333])]
    #[case::loop_back([2, 0, 6], &[7, 0x111, 0x222])]
    #[case::outside([1000, 4, 6], &[7, 0x111])]
    #[case::straddles_the_top([5, 4, 6], &[7, 0x111])]
    fn a_walk_stays_on_the_stack(#[case] links: [usize; 3], #[case] expected: &[u64]) {
        assert_eq!(walk(links), expected);
    }
}
