//! Finding corrupt descriptors without knowing their format.
//!
//! A descriptor holds its buffer's bus address until the chip writes it back, and the chip works in
//! order. So one that lacks its address, behind one that still has its own, was overwritten by
//! something else. Under a driver that encodes addresses in another way, none ever has its address,
//! and nothing is reported.

// The chip may write a ring at any time, so it is read through volatile words.
#![allow(unsafe_code)]

use std::sync::atomic::{Ordering, fence};
use std::time::Duration;

use busdma::Ring;
use kern::{Violation, thread, time};

/// Ample for a write-back that has begun to land whole.
const SETTLING: Duration = Duration::from_micros(20);

/// A slot, and the bus address that it was given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Posted {
    pub(crate) slot: usize,
    pub(crate) address: u64,
}

/// A descriptor that lacks its address, and an older one that has its own.
pub(crate) struct Gap {
    pub(crate) lacking: Posted,
    intact: usize,
}

/// A ring, as slots of plain words.
pub(crate) struct Descriptors<'a> {
    ring: &'a Ring,
    size: usize,
}

impl<'a> Descriptors<'a> {
    /// `size` is that of a descriptor. If it is 0, none holds an address.
    pub(crate) fn new(ring: &'a Ring, size: usize) -> Self {
        Self { ring, size }
    }

    /// Yields nothing for descriptors that are not made of whole words.
    fn words(&self, slot: usize) -> impl Iterator<Item = u32> {
        let start = slot * self.size;
        assert!(start + self.size <= self.ring.size());
        let memory = self.ring.memory();
        let len = if self.size.is_multiple_of(4) {
            self.size
        } else {
            0
        };
        // SAFETY: the word is aligned, and within the ring that `self` borrows.
        (start..start + len)
            .step_by(4)
            .map(move |at| unsafe { memory.add(at).cast::<u32>().read_volatile() })
    }

    /// Whether the address's halves are in neighbouring words, in either order. A chip with 32
    /// address bits may have no word for the upper half.
    pub(crate) fn holds(&self, Posted { slot, address }: Posted) -> bool {
        let (low, high) = (address as u32, (address >> 32) as u32);
        let mut previous = None;
        self.words(slot).any(|word| {
            let pair = (previous.replace(word), word);
            (high, word) == (0, low) || pair == (Some(low), high) || pair == (Some(high), low)
        })
    }

    /// Newest first is the order in which a chip that writes back meanwhile cannot fake a gap.
    pub(crate) fn find_gap(&self, newest_first: impl Iterator<Item = Posted>) -> Option<Gap> {
        let mut lacking = None;
        for posted in newest_first {
            if !self.holds(posted) {
                lacking = Some(posted);
                fence(Ordering::Acquire);
            } else if let Some(lacking) = lacking {
                let intact = posted.slot;
                return Some(Gap { lacking, intact });
            }
        }
        None
    }

    pub(crate) fn explain(&self, queue: &str, gap: &Gap) -> Violation {
        let Posted { slot, address } = gap.lacking;
        let words: Vec<_> = self.words(slot).map(|word| format!("{word:08x}")).collect();
        let message = format!(
            "{queue}: slot {slot} lacks its buffer's address {address:#x} and reads [{}], \
             though the chip has not written back slot {} before it",
            words.join(" "),
            gap.intact
        );
        Violation::new("ring/corrupt", message)
    }
}

/// Comes before a second look. A model writes whole descriptors, and would only run on.
pub(crate) fn settle() {
    if !thread::is_seeded() {
        time::delay(SETTLING);
    }
}

/// The framework's own records of a queue are damaged.
pub(crate) fn bad_records(queue: &str, problem: &str) -> Violation {
    Violation::new("ring/bookkeeping", format!("{queue}: {problem}"))
}

#[cfg(test)]
pub(crate) mod tests {
    use std::sync::Arc;

    use abi::iflib::QueueSet;
    use busdma::testing::FakeDevice;
    use busdma::{Domain, Limits, Tag};
    use kern::Errno;
    use net::Ifnet;
    use rstest::rstest;

    use super::{Descriptors, Posted};
    use crate::rings::RingSet;

    /// Makes something from an interface, a ring of 8 descriptors and a tag.
    pub(crate) fn with_parts<T>(
        make: impl FnOnce(&Arc<Ifnet>, RingSet, &Tag) -> Result<T, Errno>,
    ) -> T {
        let ifnet = Ifnet::new("test0".into(), Arc::new(drop)).unwrap();
        let tag = Tag::new(&Domain::new(Arc::new(FakeDevice::default())), Limits::NONE).unwrap();
        make(
            &ifnet,
            RingSet::new(&QueueSet::plain(8, 16), &tag, "").unwrap(),
            &tag,
        )
        .unwrap()
    }

    /// The words are those of slots 0 and 1.
    #[rstest]
    #[case::low_half_first([0, 0, 0, 0, 7, 2, 0, 0], true)]
    #[case::high_half_first([0, 0, 0, 0, 0, 0, 2, 7], true)]
    #[case::apart([0, 0, 0, 0, 7, 0, 2, 0], false)]
    #[case::half_in_the_slot_before([0, 0, 0, 7, 2, 0, 0, 0], false)]
    fn an_address_is_two_neighbouring_words(#[case] words: [u32; 8], #[case] holds: bool) {
        let ring = with_parts(|_, rings, _| Ok(rings.all[0].ring.clone()));
        // SAFETY: the ring is longer than the words, and aligned.
        unsafe { ring.memory().cast().write(words) };
        let posted = Posted {
            slot: 1,
            address: 2 << 32 | 7,
        };
        assert_eq!(Descriptors::new(&ring, 16).holds(posted), holds);
    }

    #[test]
    fn an_address_of_32_bits_is_one_word() {
        let ring = with_parts(|_, rings, _| Ok(rings.all[0].ring.clone()));
        // SAFETY: the ring is longer than the words, and aligned.
        unsafe { ring.memory().cast().write([9_u32, 7, 9, 9]) };
        let holds = |address| Descriptors::new(&ring, 16).holds(Posted { slot: 0, address });
        assert_eq!([holds(7), holds(8)], [true, false]);
    }
}
