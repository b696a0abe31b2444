//! Which transmit descriptors ask for a write-back.

use alloc::boxed::Box;

use kpi::Result;
use kpi::memory::try_slice;
use regs::ixgbe::TX_ON_CHIP_DESCRIPTORS;

use crate::tx::{EXTRA_DESCRIPTORS, MAX_SEGMENTS};

/// The most descriptors from one RS bit to the next: those of a longest frame.
const MAX_RUN: usize = MAX_SEGMENTS + EXTRA_DESCRIPTORS;
const _: () = assert!(MAX_RUN <= TX_ON_CHIP_DESCRIPTORS);

/// Groups frames into runs. Only a run's last descriptor has RS, and so is written back.
pub struct Runs {
    /// At the first slot of each closed run, its length; elsewhere 0.
    lengths: Box<[u8]>,
    open_start: usize,
    open_length: usize,
}

impl Runs {
    pub fn new(slots: usize) -> Result<Self> {
        Ok(Self {
            lengths: try_slice(slots, |_| Ok(0))?,
            open_start: 0,
            open_length: 0,
        })
    }

    pub fn clear(&mut self) {
        self.lengths.fill(0);
        (self.open_start, self.open_length) = (0, 0);
    }

    #[inline]
    fn wrap(&self, slot: usize) -> usize {
        slot.checked_sub(self.lengths.len()).unwrap_or(slot)
    }

    /// The slot after the newest frame.
    #[inline]
    pub fn end(&self) -> usize {
        self.wrap(self.open_start + self.open_length)
    }

    /// Adds a frame. If the open run has no room for it, that is closed first.
    #[inline]
    pub fn add_frame(&mut self, descriptors: usize) -> Option<usize> {
        let full = self.open_length + descriptors > MAX_RUN;
        let closed = if full { self.close() } else { None };
        self.open_length += descriptors;
        closed
    }

    /// Adds a frame of one descriptor if the open run has room for it, and returns whether it had.
    #[inline]
    pub fn extend(&mut self) -> bool {
        let has_room = self.open_length < MAX_RUN;
        if has_room {
            self.open_length += 1;
        }
        has_room
    }

    /// Ends the open run, if there is one, and gives the slot that needs RS.
    #[inline]
    pub fn close(&mut self) -> Option<usize> {
        let last = self.wrap(self.open_start + self.open_length.checked_sub(1)?);
        self.lengths[self.open_start] = self.open_length as u8;
        (self.open_start, self.open_length) = (self.end(), 0);
        Some(last)
    }

    /// Forgets the finished runs from `slot` on, and counts their descriptors.
    #[inline]
    pub fn retire(&mut self, mut slot: usize, is_done: impl Fn(usize) -> bool) -> usize {
        let mut done = 0;
        loop {
            let length = usize::from(self.lengths[slot]);
            if length == 0 || !is_done(self.wrap(slot + length - 1)) {
                return done;
            }
            self.lengths[slot] = 0;
            done += length;
            slot = self.wrap(slot + length);
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn rs_bits_end_frames_and_are_never_too_far_apart(#[values(64, 72, 512)] slots: usize) {
        let mut runs = Runs::new(slots).unwrap();
        let (mut written, mut retired) = (0, 0);
        // Every frame size follows every other.
        for size in (1..=MAX_RUN).flat_map(|a| (1..=MAX_RUN).flat_map(move |b| [a, b])) {
            if let Some(last) = runs.add_frame(size) {
                assert_eq!(last, (written - 1) % slots);
                assert!(written - retired <= TX_ON_CHIP_DESCRIPTORS);
                retired += runs.retire(retired % slots, |slot| slot == last);
                assert_eq!(retired, written);
            }
            written += size;
            assert_eq!(runs.end(), written % slots);
        }
        assert!(written - retired <= TX_ON_CHIP_DESCRIPTORS);
    }

    #[test]
    fn runs_retire_in_order_and_once() {
        let mut runs = Runs::new(64).unwrap();
        let ends = [3, 5].map(|size| {
            runs.add_frame(size);
            runs.close()
        });
        assert_eq!(ends, [Some(2), Some(7)]);
        assert_eq!(runs.close(), None);
        runs.add_frame(2);
        assert_eq!(runs.retire(0, |slot| slot == 7), 0);
        assert_eq!(runs.retire(0, |_| true), 8);
        assert_eq!(runs.retire(0, |_| true), 0);
        assert_eq!(runs.retire(8, |_| true), 0);
    }
}
