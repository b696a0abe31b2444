//! The transmitter.
//!
//! After Linux's `ixgbe_configure_tx` and `ixgbe_set_rxpba_generic`, DPDK's `ixgbe_dev_tx_init` and
//! `ixgbe_dev_rxtx_start`, and `ixgbe_start_hw_gen2` in both.

use kpi::dma::Segment;
use kpi::iflib::{TxPacket, TxQueue, TxRing};
use kpi::{Errno, Result, Ring, error, kassert};
use regs::ixgbe::*;

use crate::chip::Chip;
use crate::context::{Contexts, MAX_L2_LEN, Options};
use crate::runs::Runs;

pub const MAX_SEGMENTS: usize = 32;
pub const MAX_SEGMENT_SIZE: u32 = 16 * 1024;
pub const MAX_TSO_SIZE: u32 = 64 * 1024;
/// A context, and padding.
pub const EXTRA_DESCRIPTORS: usize = 2;

/// Prefetching at 32 avoids a hang. The write-back threshold is 0, or the chip would ignore RS.
const THRESHOLDS: u32 = 32 | 1 << txdctl::HTHRESH_SHIFT;
/// The packet buffer in KiB, less room for the longest frame.
const BUFFER_THRESHOLD: u32 = txpbsize::MAX / 1024 - 10;
const DATA: u32 = txd_cmd::DTYP_DATA | txd_cmd::DEXT | txd_cmd::IFCS;

/// Starts the transmitter on empty rings.
pub fn start(chip: &Chip, queues: &mut [TxRing<Tx>]) -> Result<()> {
    chip.set(HLREG0, hlreg0::TXCRCEN | hlreg0::TXPADEN);
    for queue in 0..QUEUES as u32 {
        chip.write(RTTDQSEL, queue);
        chip.write(RTTBCNRC, 0);
    }
    chip.set(RTTDCS, rttdcs::ARBDIS);
    for class in 0..TRAFFIC_CLASSES {
        let share = |whole| if class == 0 { whole } else { 0 };
        chip.write(txpbsize(class), share(txpbsize::MAX));
        chip.write(txpbthresh(class), share(BUFFER_THRESHOLD));
    }
    chip.write(MTQC, mtqc::Q64_1PB);
    chip.clear(RTTDCS, rttdcs::ARBDIS);
    chip.set(DMATXCTL, dmatxctl::TE);

    for (index, queue) in queues.iter_mut().enumerate() {
        queue.state.runs.clear();
        queue.state.contexts = Contexts::default();
        chip.write(txdctl(index), 0);
        chip.flush();
        let registers = [tdbal, tdbah, tdlen, tdh, tdt].map(|register| register(index));
        chip.load_ring(queue.ring(), registers);
        // A previous owner's head write-back would replace the done bits, and hit its memory.
        chip.write(tdwbal(index), 0);
        chip.write(tdwbah(index), 0);
        chip.clear(dca_txctrl(index), dca_txctrl::DESC_WRO_EN);
        if !chip.enable_queue(txdctl(index), THRESHOLDS, txdctl::ENABLE) {
            return Err(error!(ETIMEDOUT, "TX queue {index} does not start"));
        }
    }
    Ok(())
}

pub struct Tx {
    chip: Chip,
    tail: u32,
    /// The bus address of some zeros.
    padding: u64,
    runs: Runs,
    contexts: Contexts,
}

impl Tx {
    pub fn new(chip: Chip, index: usize, slots: usize, padding: u64) -> Result<Self> {
        Ok(Self {
            chip,
            tail: tdt(index),
            padding,
            runs: Runs::new(slots)?,
            contexts: Contexts::default(),
        })
    }
}

/// Asks for a write-back of a descriptor that the chip has not been handed yet.
#[inline(always)]
fn request_status(ring: &Ring<TxData>, slot: usize) {
    let mut descriptor = ring.read(slot);
    kassert!(
        descriptor.cmd_type_len & txd_cmd::EOP != 0,
        "RS in the middle of a frame, at slot {slot}"
    );
    descriptor.cmd_type_len |= txd_cmd::RS;
    ring.write(slot, descriptor);
}

impl TxQueue for Tx {
    type Descriptor = TxData;

    #[inline]
    fn encap(
        &mut self,
        ring: &Ring<TxData>,
        mut slot: usize,
        packet: &TxPacket<'_>,
    ) -> Result<usize> {
        kassert!(slot == self.runs.end(), "TX slot {slot} is out of turn");
        kassert!(packet.segments.len() <= MAX_SEGMENTS);
        let (options, context) = if packet.offload.work.is_empty() {
            (Options::default(), None)
        } else if packet.offload.l2_len > MAX_L2_LEN {
            return Err(Errno::EINVAL);
        } else {
            self.contexts.select(&packet.offload)
        };
        let missing = TX_MIN_PAYLEN.saturating_sub(packet.len);
        let mut left = packet.segments.len() + usize::from(missing > 0);
        if let Some(last) = self.runs.add_frame(left + usize::from(context.is_some())) {
            request_status(ring, last);
        }
        if let Some(context) = context {
            ring.write(slot, context.into());
            slot = ring.next(slot);
        }
        let paylen = (packet.len + missing - options.unpaid) as u32;
        let olinfo_status = paylen << txd_olinfo::PAYLEN_SHIFT | options.info;
        let zeros = (missing > 0).then_some((self.padding, missing as u32));
        let pieces = packet.segments.iter().map(|it| (it.address, it.len));
        for (buffer_addr, len) in pieces.chain(zeros) {
            left -= 1;
            let end = if left == 0 { txd_cmd::EOP } else { 0 };
            let descriptor = TxData {
                buffer_addr,
                cmd_type_len: DATA | options.command | end | len,
                olinfo_status,
            };
            ring.write(slot, descriptor);
            slot = ring.next(slot);
        }
        Ok(slot)
    }

    #[inline(always)]
    fn encap_plain(&mut self, ring: &Ring<TxData>, slot: usize, frame: Segment) -> bool {
        if (frame.len as usize) < TX_MIN_PAYLEN {
            return false;
        }
        let descriptor = TxData {
            buffer_addr: frame.address,
            cmd_type_len: DATA | txd_cmd::EOP | frame.len,
            olinfo_status: frame.len << txd_olinfo::PAYLEN_SHIFT,
        };
        let has_room = self.runs.extend();
        if has_room {
            ring.write(slot, descriptor);
        }
        has_room
    }

    #[inline]
    fn flush(&mut self, ring: &Ring<TxData>, slot: usize) {
        kassert!(slot == self.runs.end(), "TX tail {slot} is out of turn");
        if let Some(last) = self.runs.close() {
            request_status(ring, last);
        }
        ring.write_barrier();
        self.chip.write(self.tail, slot as u32);
    }

    #[inline]
    fn completed(&mut self, ring: &Ring<TxData>, slot: usize, in_flight: usize) -> usize {
        let is_done = |last| ring.read(last).olinfo_status & txd_olinfo::DD != 0;
        let done = self.runs.retire(slot, is_done);
        kassert!(done <= in_flight, "{done} of {in_flight} descriptors done");
        ring.read_barrier();
        done
    }
}
