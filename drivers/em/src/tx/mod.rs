//! The transmitter: legacy descriptors for plain frames, and contexts for offloads.

mod cuts;
mod offload;
mod padding;
mod setup;

use alloc::boxed::Box;

use kpi::dma::Segment;
use kpi::iflib::{Plan, TxPacket, TxQueue};
use kpi::memory::try_slice;
use kpi::net::TxWork;
use kpi::{Result, Ring, kassert, ktr};
use regs::em::{TxDescriptor, tdt, txd};

use crate::chip::{Chip, Kind};
use offload::{CONTEXT_WORK, Command};
pub use padding::Padding;
pub use setup::start;

/// With its extra descriptors, a packet of this many fits into the smallest ring.
pub const MAX_SEGMENTS: u32 = 40;
pub const MAX_SEGMENT_SIZE: u32 = 4096;

const LAST_DESCRIPTOR: u32 = txd::CMD_EOP | txd::CMD_RS;

/// The most plain frames that share one write-back.
const MAX_RUN: u8 = 32;

/// A context, then either padding or a sentinel, and the 82540's cuts.
pub fn extra_descriptors(kind: Kind) -> u32 {
    match kind {
        Kind::I82540 => 2 + cuts::MAX_CUTS,
        Kind::I82574 => 2,
    }
}

pub struct Tx {
    chip: Chip,
    tail: u32,
    padding: Padding,
    /// At the first slot of a run of frames, how many descriptors it has. Only its last one reports.
    run_lengths: Box<[u8]>,
    /// Where the newest descriptors start, of which none has been asked to report yet, and how many.
    run_start: usize,
    unreported: u8,
    /// The context that the chip is known to hold.
    context: Option<TxDescriptor>,
    /// The 82574 has one context for both queues, so the other queue may replace it at any time.
    shares_context: bool,
    after_tso: bool,
}

impl Tx {
    pub fn new(chip: &Chip, index: usize, plan: &Plan, padding: Padding) -> Result<Self> {
        Ok(Self {
            chip: chip.clone(),
            tail: tdt(index),
            padding,
            run_lengths: try_slice(plan.tx_slots as usize, |_| Ok(0))?,
            run_start: 0,
            unreported: 0,
            context: None,
            shares_context: plan.queues > 1,
            after_tso: false,
        })
    }

    /// Follows a reset of the chip.
    fn forget(&mut self) {
        (self.context, self.after_tso) = (None, false);
        (self.run_start, self.unreported) = (0, 0);
    }

    /// Returns the slot of the run's last descriptor, which must report.
    #[inline]
    fn end_run(&mut self) -> usize {
        let length = core::mem::take(&mut self.unreported);
        self.run_lengths[self.run_start] = length;
        let (end, slots) = (self.run_start + usize::from(length), self.run_lengths.len());
        self.run_start = end % slots;
        (end - 1) % slots
    }

    /// Writes any packet. Kept apart, so that the usual frame does not pay for its registers.
    #[inline(never)]
    fn encap_any(
        &mut self,
        ring: &Ring<TxDescriptor>,
        first: usize,
        packet: &TxPacket<'_>,
    ) -> usize {
        let TxPacket {
            segments,
            len,
            offload,
            ..
        } = packet;
        let tso = offload.work.contains(TxWork::SEGMENT);
        let after_tso = core::mem::replace(&mut self.after_tso, tso);
        let mut writer = Writer {
            ring,
            slot: first,
            count: 0,
        };
        if offload.work.intersects(CONTEXT_WORK) {
            let context = offload::context(offload, *len).into_slot();
            if self.context != Some(context) {
                writer.push(context);
                // Segmentation uses its context up.
                self.context = (!tso && !self.shares_context).then_some(context);
            }
        }

        let command = Command::new(offload);
        // Each piece waits for the next, as only then is it known not to be the last.
        let mut held = None;
        let emit = |piece| {
            if let Some(earlier) = held.replace(piece) {
                writer.push(data(earlier, command, 0));
            }
        };
        if let Some(zeros) = self.padding.after(*len) {
            segments.iter().copied().chain([zeros]).for_each(emit);
        } else if tso && self.chip.kind == Kind::I82540 {
            cuts::with_sentinel(segments, cuts::longest_piece(*len, offload.mss), emit);
        } else if tso || after_tso && segments.len() == 1 {
            cuts::with_sentinel(segments, MAX_SEGMENT_SIZE, emit);
        } else {
            segments.iter().copied().for_each(emit);
        }
        if let Some(last) = held {
            writer.push(data(last, command, LAST_DESCRIPTOR));
        }
        self.unreported += writer.count;
        self.end_run();
        writer.slot
    }
}

/// Fills consecutive slots.
struct Writer<'a> {
    ring: &'a Ring<TxDescriptor>,
    slot: usize,
    count: u8,
}

impl Writer<'_> {
    #[inline]
    fn push(&mut self, descriptor: TxDescriptor) {
        self.ring.write(self.slot, descriptor);
        self.slot = self.ring.next(self.slot);
        self.count += 1;
    }
}

#[inline]
fn data(segment: Segment, command: Command, ending: u32) -> TxDescriptor {
    kassert!((1..=MAX_SEGMENT_SIZE).contains(&segment.len));
    TxDescriptor {
        address: segment.address,
        lower: segment.len | command.lower | ending,
        upper: command.upper,
    }
}

impl TxQueue for Tx {
    type Descriptor = TxDescriptor;

    #[inline]
    fn encap(
        &mut self,
        ring: &Ring<TxDescriptor>,
        first: usize,
        packet: &TxPacket<'_>,
    ) -> Result<usize> {
        kassert!((1..=MAX_SEGMENTS as usize).contains(&packet.segments.len()));
        Ok(self.encap_any(ring, first, packet))
    }

    #[inline(always)]
    fn encap_plain(&mut self, ring: &Ring<TxDescriptor>, slot: usize, frame: Segment) -> bool {
        let is_padded = self.padding.after(frame.len as usize).is_some();
        if self.after_tso || is_padded || self.unreported == MAX_RUN {
            return false;
        }
        ring.write(slot, data(frame, Command::PLAIN, txd::CMD_EOP));
        self.unreported += 1;
        true
    }

    fn flush(&mut self, ring: &Ring<TxDescriptor>, slot: usize) {
        if self.unreported > 0 {
            let last = self.end_run();
            let mut descriptor = ring.read(last);
            descriptor.lower |= txd::CMD_RS;
            ring.write(last, descriptor);
        }
        ktr!("TX tail %x to %d", self.tail, slot);
        ring.write_barrier();
        self.chip.write(self.tail, slot as u32);
    }

    fn completed(&mut self, ring: &Ring<TxDescriptor>, slot: usize, in_flight: usize) -> usize {
        let wrap = |slot: usize| slot.checked_sub(ring.slots()).unwrap_or(slot);
        let mut done = 0;
        while done < in_flight {
            let length = usize::from(self.run_lengths[wrap(slot + done)]);
            kassert!(
                (1..=in_flight - done).contains(&length),
                "no run in flight starts {done} slots after {slot}"
            );
            if ring.read(wrap(slot + done + length - 1)).upper & txd::STAT_DD == 0 {
                break;
            }
            done += length;
        }
        ring.read_barrier();
        done
    }
}
