//! The loops behind [`abi::plain`]. They call the driver's usual methods, of which the compiler then
//! keeps only what such frames need.

use core::hint::{assert_unchecked, cold_path};
use core::mem::MaybeUninit;

use abi::iflib as raw;
use abi::plain::{RxBrief, RxRun, TxRun};

use super::batches::narrow;
use super::{RxPacket, RxQueue, TxPacket, TxQueue};
use crate::dma::Segment;
use crate::ring::Batch;
use crate::{Result, Ring};

pub(super) struct Encap<'a, Q> {
    pub state: &'a mut Q,
    pub slot: usize,
    pub frames: &'a [Segment],
}

#[inline(always)]
fn encap<Q: TxQueue>(
    state: &mut Q,
    ring: &Ring<Q::Descriptor>,
    slot: usize,
    frame: Segment,
) -> Result<usize> {
    let packet = TxPacket {
        segments: &[frame],
        len: frame.len as usize,
        offload: Default::default(),
    };
    state.encap(ring, slot, &packet)
}

impl<Q: TxQueue> Batch<Q::Descriptor, TxRun> for Encap<'_, Q> {
    #[inline(always)]
    fn run(self, ring: &Ring<Q::Descriptor>) -> TxRun {
        let Self {
            state,
            slot: first,
            frames,
        } = self;
        let ended = |slot: usize, next: Option<usize>| TxRun {
            frames: (slot - first) as u32,
            has_another: next.is_some(),
            next_slot: next.map_or(0, narrow),
        };
        let straight = frames.len().min(ring.slots().saturating_sub(first + 1));
        let mut slot = first;
        for &frame in &frames[..straight] {
            // SAFETY: these frames end before the ring's last slot.
            unsafe { assert_unchecked(slot < ring.slots() && slot + 1 < ring.slots()) };
            match encap(state, ring, slot, frame) {
                Ok(next) if next == slot + 1 => slot = next,
                other => {
                    cold_path();
                    return ended(slot, other.ok());
                }
            }
        }
        let Some(&frame) = frames.get(straight) else {
            return ended(slot, None);
        };
        ended(slot, encap(state, ring, slot, frame).ok())
    }
}

pub(super) struct Receive<'a, Q> {
    pub state: &'a mut Q,
    pub slot: usize,
    pub posted: usize,
    pub briefs: &'a mut [MaybeUninit<RxBrief>],
    pub other: &'a mut raw::RxPacket,
}

impl<Q: RxQueue> Batch<Q::Descriptor, RxRun> for Receive<'_, Q> {
    #[inline(always)]
    fn run(self, ring: &Ring<Q::Descriptor>) -> RxRun {
        let Self {
            state,
            slot: first,
            posted,
            briefs,
            other,
        } = self;
        (other.has_vlan, other.damaged) = (false, false);
        let count = briefs.len().min(ring.slots().saturating_sub(first));
        let (mut slot, mut has_another) = (first, false);
        for brief in &mut briefs[..count] {
            // SAFETY: the count ends with the ring, at the latest.
            unsafe { assert_unchecked(slot < ring.slots()) };
            // SAFETY: the packet does not outlive this turn.
            let mut packet = unsafe { RxPacket::begin(other) };
            if !state.receive(ring, slot, posted - (slot - first), &mut packet) {
                break;
            }
            let Some(short) = packet.brief(slot) else {
                cold_path();
                packet.finish();
                has_another = true;
                break;
            };
            brief.write(short);
            slot += 1;
        }
        RxRun {
            frames: (slot - first) as u32,
            has_another,
        }
    }
}
