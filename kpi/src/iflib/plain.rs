//! The loops behind [`abi::plain`], over a driver's shortcuts.

use core::hint::assert_unchecked;
use core::mem::MaybeUninit;

use abi::plain::{RxBrief, TxRun};

use super::batches::{encap, narrow};
use super::{RxQueue, TxPacket, TxQueue};
use crate::Ring;
use crate::dma::Segment;
use crate::ring::Batch;

pub(super) struct Encap<'a, Q> {
    pub state: &'a mut Q,
    pub slot: usize,
    pub frames: &'a [Segment],
}

impl<Q: TxQueue> Batch<Q::Descriptor, TxRun> for Encap<'_, Q> {
    #[inline(always)]
    fn run(self, ring: &Ring<Q::Descriptor>) -> TxRun {
        let Self {
            state,
            slot,
            frames,
        } = self;
        let straight = frames.len().min(ring.slots().saturating_sub(slot));
        let mut done = 0;
        while done < straight {
            // SAFETY: these frames end with the ring, at the latest.
            unsafe { assert_unchecked(slot + done < ring.slots()) };
            if !state.encap_plain(ring, slot + done, frames[done]) {
                break;
            }
            done += 1;
        }
        let next = frames
            .get(done)
            .and_then(|it| encap_apart(state, ring, slot + done, it));
        TxRun {
            frames: done as u32,
            has_another: next.is_some(),
            next_slot: next.map_or(0, narrow),
        }
    }
}

/// Gives the slot after the frame. `slot` may be the ring's size.
#[inline(never)]
fn encap_apart<Q: TxQueue>(
    state: &mut Q,
    ring: &Ring<Q::Descriptor>,
    slot: usize,
    frame: &Segment,
) -> Option<usize> {
    let packet = TxPacket {
        segments: core::slice::from_ref(frame),
        len: frame.len as usize,
        offload: Default::default(),
    };
    encap(state, ring, slot % ring.slots(), &packet).ok()
}

/// Gives how many briefs were written.
pub(super) struct Receive<'a, Q> {
    pub state: &'a Q,
    pub slot: usize,
    pub briefs: &'a mut [MaybeUninit<RxBrief>],
}

impl<Q: RxQueue> Batch<Q::Descriptor, usize> for Receive<'_, Q> {
    #[inline(always)]
    fn run(self, ring: &Ring<Q::Descriptor>) -> usize {
        let Self {
            state,
            slot,
            briefs,
        } = self;
        let count = briefs.len().min(ring.slots().saturating_sub(slot));
        #[allow(
            clippy::needless_range_loop,
            reason = "an iterator costs a test for each frame"
        )]
        for done in 0..count {
            // SAFETY: the count ends with the ring, at the latest.
            unsafe { assert_unchecked(slot + done < ring.slots()) };
            let Some(frame) = state.receive_plain(ring, slot + done) else {
                return done;
            };
            if !(RxBrief::MIN_LEN..=RxBrief::MAX_LEN).contains(&frame.len.into()) {
                return done;
            }
            briefs[done].write(RxBrief {
                checksums: frame.checksums,
                hash: frame.hash,
                len: frame.len.into(),
                has_hash: frame.has_hash,
            });
        }
        count
    }
}
