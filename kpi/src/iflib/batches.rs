//! The loops that turn a call for a batch into a driver's calls for each frame.

use abi::iflib as raw;

use super::{RxPacket, RxQueue, TxPacket, TxQueue};
use crate::Ring;
use crate::ring::Batch;

/// Saturates, so that a wild answer stays wild for the framework to report.
pub(super) fn narrow(value: usize) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}

/// By the shortcut, if that applies.
#[inline(always)]
pub(super) fn encap<Q: TxQueue>(
    state: &mut Q,
    ring: &Ring<Q::Descriptor>,
    slot: usize,
    packet: &TxPacket<'_>,
) -> crate::Result<usize> {
    match *packet.segments {
        [whole] if packet.offload.work.is_empty() && state.encap_plain(ring, slot, whole) => {
            Ok(ring.next(slot))
        }
        _ => state.encap(ring, slot, packet),
    }
}

/// Gives how many packets were written.
pub(super) struct Encap<'a, Q> {
    state: &'a mut Q,
    slot: usize,
    packets: &'a mut [raw::TxPacket],
}

impl<'a, Q> Encap<'a, Q> {
    /// # Safety
    /// Each packet has segments, which outlive the result.
    pub(super) unsafe fn new(
        state: &'a mut Q,
        slot: usize,
        packets: &'a mut [raw::TxPacket],
    ) -> Self {
        Self {
            state,
            slot,
            packets,
        }
    }
}

impl<Q: TxQueue> Batch<Q::Descriptor, usize> for Encap<'_, Q> {
    #[inline(always)]
    fn run(self, ring: &Ring<Q::Descriptor>) -> usize {
        let Self {
            state,
            mut slot,
            packets,
        } = self;
        let (count, mut rest) = (packets.len(), packets.iter_mut());
        while let Some(packet) = rest.next() {
            let (segments, segment_count) = packet.segments.parts();
            let frame = TxPacket {
                // SAFETY: as `new` was promised.
                segments: unsafe { core::slice::from_raw_parts(segments, segment_count) },
                len: packet.len as usize,
                offload: packet.offload,
            };
            let Ok(next) = encap(state, ring, slot, &frame) else {
                return count - rest.len() - 1;
            };
            // The framework reports a wild slot; going on from it would blame the wrong line.
            if next >= ring.slots() {
                packet.next_slot = narrow(next);
                return count - rest.len();
            }
            (slot, packet.next_slot) = (next, next as u32);
        }
        count
    }
}

/// Gives how many frames were described.
pub(super) struct Receive<'a, Q> {
    pub state: &'a mut Q,
    pub slot: usize,
    pub posted: usize,
    pub packets: &'a mut [raw::RxPacket],
}

impl<Q: RxQueue> Batch<Q::Descriptor, usize> for Receive<'_, Q> {
    #[inline(always)]
    fn run(self, ring: &Ring<Q::Descriptor>) -> usize {
        let Self {
            state,
            mut slot,
            mut posted,
            packets,
        } = self;
        let (count, mut rest) = (packets.len(), packets.iter_mut());
        while let Some(record) = rest.next() {
            // SAFETY: the packet does not outlive this turn.
            let mut packet = unsafe { RxPacket::begin(record) };
            if posted == 0 {
                return count - rest.len() - 1;
            } else if let Some(frame) = state.receive_plain(ring, slot) {
                frame.describe(slot, &mut packet);
            } else if !state.receive(ring, slot, posted, &mut packet) {
                return count - rest.len() - 1;
            }
            match packet.finish() {
                1 => (posted, slot) = (posted - 1, ring.next(slot)),
                fragments => {
                    posted = posted.saturating_sub(fragments);
                    slot = (slot + fragments) % ring.slots();
                }
            }
        }
        count
    }
}

pub(super) struct Refill<'a, Q> {
    pub state: &'a mut Q,
    pub slot: usize,
    pub buffers: &'a [u64],
}

impl<Q: RxQueue> Batch<Q::Descriptor, ()> for Refill<'_, Q> {
    #[inline(always)]
    fn run(self, ring: &Ring<Q::Descriptor>) {
        let Self {
            state,
            mut slot,
            mut buffers,
        } = self;
        // In runs that do not wrap, within which no slot needs a check.
        while !buffers.is_empty() {
            let (run, rest) =
                buffers.split_at(buffers.len().min(ring.slots().saturating_sub(slot)));
            for (ahead, &address) in run.iter().enumerate() {
                let slot = slot + ahead;
                // SAFETY: the run ends with the ring, at the latest.
                unsafe { core::hint::assert_unchecked(slot < ring.slots()) };
                state.refill(ring, slot, address);
            }
            (slot, buffers) = (0, rest);
        }
    }
}
