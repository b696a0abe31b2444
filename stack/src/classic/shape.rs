//! The sizes of a driver's rings, which FreeBSD has no way to declare. Scenarios need them only to
//! know how many frames may arrive at once, and how many make a lap.

use std::ops::RangeInclusive;

use busdma::Limits;
use kern::{Errno, Violation};

const SLOTS: RangeInclusive<i64> = 4..=32_768;

/// Assumed of a driver whose maps tell nothing.
const FEW_SLOTS: u32 = 16;

/// A tag with fewer maps is not that of a ring's buffers.
const FEWEST_MAPS: u32 = 8;

/// Scenarios build chains of more buffers than the chip takes, and a frame has only so many bytes.
const MOST_SEGMENTS: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub tx_slots: u32,
    pub rx_slots: u32,
    pub tx_segments: u32,
    pub address_bits: u32,
}

impl Shape {
    /// Drivers make a map for each slot, and a few to spare. The tag for sending allows the most
    /// segments, and the one for receiving the fewest.
    pub fn from_tags(tags: &[(Limits, u32)]) -> Self {
        let of_rings = || tags.iter().filter(|(_, maps)| *maps >= FEWEST_MAPS);
        let rank = |(limits, maps): &&(Limits, u32)| (limits.max_segments, *maps);
        let (rx, tx) = (of_rings().min_by_key(rank), of_rings().max_by_key(rank));
        // One tag may serve both rings.
        let share = if of_rings().count() == 1 { 2 } else { 1 };
        let slots = |tag: Option<&(Limits, u32)>| {
            tag.map_or(FEW_SLOTS, |(_, maps)| 1 << (maps / share).ilog2())
        };
        let reach = tags.iter().map(|(limits, _)| limits.low_address).min();
        Self {
            tx_slots: slots(tx),
            rx_slots: slots(rx),
            tx_segments: tx.map_or(1, |(limits, _)| limits.max_segments.min(MOST_SEGMENTS)),
            address_bits: u64::BITS - reach.unwrap_or(u64::MAX).leading_zeros(),
        }
    }

    /// With the sizes that the user has given instead.
    pub fn corrected(mut self, sysctl_prefix: &str) -> Result<Self, Errno> {
        for (side, slots) in [("tx", &mut self.tx_slots), ("rx", &mut self.rx_slots)] {
            let name = format!("{sysctl_prefix}.classic.{side}_slots");
            match kern::sysctl::tunable(&name) {
                Some(told) if SLOTS.contains(&told) => *slots = told as u32,
                Some(told) => {
                    let (least, most) = SLOTS.into_inner();
                    Violation::usage(format!("{name} cannot be {told}: use {least} to {most}"))
                        .report();
                    return Err(Errno::EINVAL);
                }
                None => {}
            }
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::a_tag_for_each_ring(&[(1, 0), (32, 256), (1, 65)], (256, 64, 32))]
    #[case::a_small_ring_for_jumbo_frames(&[(1, 513), (1, 129), (35, 512)], (512, 128, 35))]
    #[case::one_tag_for_both(&[(16, 130)], (64, 64, 16))]
    #[case::frames_are_copied(&[(1, 0), (1, 4)], (16, 16, 1))]
    fn maps_give_the_sizes(#[case] tags: &[(u32, u32)], #[case] expected: (u32, u32, u32)) {
        let tag = |&(max_segments, maps)| {
            let low_address = u32::MAX.into();
            (
                Limits {
                    max_segments,
                    low_address,
                    ..Limits::NONE
                },
                maps,
            )
        };
        let shape = Shape::from_tags(&Vec::from_iter(tags.iter().map(tag)));
        assert_eq!(
            (shape.tx_slots, shape.rx_slots, shape.tx_segments),
            expected
        );
        assert_eq!(shape.address_bits, 32);
    }
}
