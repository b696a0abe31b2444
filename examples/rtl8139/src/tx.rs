//! Sending. The chip finds the headers for itself, so a descriptor only names the work.

use kpi::dma::{OwnedRing, Segment, Tag};
use kpi::iflib::{TxPacket, TxQueue};
use kpi::net::{TxOffload, TxWork};
use kpi::{Bar, Result, Ring};

use crate::regs::descriptor::{self as flag, CHIP_OWNS, Descriptor, FIRST, FLAGS, LAST, give};
use crate::regs::{POLL_TX_RING, TX_POLL};

/// Without its FCS.
const SHORTEST_FRAME: usize = 60;

pub struct Tx {
    bar: Bar,
    /// The chip's own padding can garble a frame whose checksums it fills in.
    zeros: OwnedRing<[u8; SHORTEST_FRAME]>,
}

impl Tx {
    pub fn new(bar: &Bar, tag: &Tag) -> Result<Self> {
        Ok(Self {
            bar: bar.clone(),
            zeros: tag.alloc_ring(1)?,
        })
    }
}

/// The flags and the tag that each of a frame's descriptors has.
fn encode(
    TxOffload {
        work, mss, vlan, ..
    }: TxOffload,
) -> (u32, u32) {
    let when = |wanted, bits| if work.contains(wanted) { bits } else { 0 };
    let flags = if work.contains(TxWork::SEGMENT) {
        flag::TX_SEGMENT | u32::from(mss) << flag::TX_MSS_SHIFT
    } else {
        when(TxWork::IP_CHECKSUM, flag::TX_IP_CHECKSUM)
            | when(TxWork::TCP_CHECKSUM, flag::TX_TCP_CHECKSUM)
            | when(TxWork::UDP_CHECKSUM, flag::TX_UDP_CHECKSUM)
    };
    let tag = flag::TX_INSERT_TAG | u32::from(vlan.swap_bytes());
    (flags, when(TxWork::INSERT_VLAN, tag))
}

impl TxQueue for Tx {
    type Descriptor = Descriptor;

    fn encap(
        &mut self,
        ring: &Ring<Descriptor>,
        slot: usize,
        packet: &TxPacket<'_>,
    ) -> Result<usize> {
        let padding = (packet.len < SHORTEST_FRAME).then(|| Segment {
            address: self.zeros.bus_address(),
            len: (SHORTEST_FRAME - packet.len) as u32,
        });
        let count = packet.segments.len() + usize::from(padding.is_some());
        let (work, tag) = encode(packet.offload);
        // Backwards, because a chip that is still at work starts on the first slot at once.
        let parts = packet.segments.iter().chain(&padding).rev();
        for (part, index) in parts.zip((0..count).rev()) {
            let first = if index == 0 { FIRST } else { 0 };
            let last = if index == count - 1 { LAST } else { 0 };
            let (at, flags) = ((slot + index) % ring.slots(), first | last | work);
            give(ring, at, flags | part.len, tag, part.address);
        }
        Ok((slot + count) % ring.slots())
    }

    fn flush(&mut self, ring: &Ring<Descriptor>, _: usize) {
        ring.write_barrier();
        self.bar.write8(TX_POLL, POLL_TX_RING);
    }

    fn completed(&mut self, ring: &Ring<Descriptor>, slot: usize, in_flight: usize) -> usize {
        (slot..slot + in_flight)
            .take_while(|at| ring.read_word(at % ring.slots(), FLAGS) & CHIP_OWNS == 0)
            .count()
    }
}
