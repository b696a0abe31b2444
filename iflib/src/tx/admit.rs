//! Which packets a queue takes, and how they are made to fit its chip.

// Frames are lent to the device.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering;

use abi::iflib::TxFixes;
use busdma::{Access, Map, Segment};
use kern::Errno;
use net::{Counters, Mbuf, TxWork, offload};

/// What does not change while a queue exists.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    pub(crate) slots: usize,
    /// The most descriptors that a packet needs beyond one for each segment.
    pub(crate) extra_descriptors: usize,
    /// The most segments of memory in a frame, and in a TSO packet.
    pub(crate) segments: usize,
    pub(crate) tso_segments: usize,
    /// The most bytes in a TSO packet.
    pub(crate) tso_size: usize,
    pub(crate) tso_keeps_length: bool,
    pub(crate) fixes: TxFixes,
    /// Shorter frames are padded.
    pub(crate) min_frame: usize,
}

impl Shape {
    /// Gives a packet that was admitted the headers that the chip expects.
    #[inline]
    pub(super) fn adapt(&self, mut packet: Mbuf) -> Result<Mbuf, Errno> {
        let wanted = packet.header().offload;
        let is_ipv4 = wanted.work.contains(TxWork::IP_CHECKSUM);
        if !wanted.work.contains(TxWork::SEGMENT) {
            if is_ipv4 && self.fixes.contains(TxFixes::IP_CHECKSUM) {
                offload::fill_ip_checksum(&mut packet);
            }
        } else if self.tso_keeps_length {
            offload::restore_length(&mut packet);
        } else if is_ipv4 && self.fixes.contains(TxFixes::TSO_SEGMENT_LENGTH) {
            offload::claim_size(&mut packet, wanted.headers_len() + usize::from(wanted.mss));
        } else if self.fixes.contains(TxFixes::TSO_WHOLE_LENGTH) {
            let size = packet.size();
            offload::claim_size(&mut packet, size);
        }
        if packet.size() < self.min_frame {
            packet.append(Mbuf::from_bytes(&vec![0; self.min_frame - packet.size()])?);
        }
        Ok(packet)
    }

    /// Loads a packet and appends its segments. As in FreeBSD, one that has too many is collapsed,
    /// and then copied.
    ///
    /// # Safety
    /// After a success, the packet is kept untouched until the map is unloaded.
    pub(super) unsafe fn load(
        &self,
        map: &mut Map,
        packet: &mut Mbuf,
        segments: &mut Vec<Segment>,
        counters: &Counters,
    ) -> Result<(), Errno> {
        let is_tso = packet.header().offload.work.contains(TxWork::SEGMENT);
        let (before, most) = (
            segments.len(),
            if is_tso {
                self.tso_segments
            } else {
                self.segments
            },
        );
        let mut load = |packet: &Mbuf| {
            // SAFETY: the caller keeps the packet.
            unsafe { map.load(packet.buffers(), Access::Read, segments) }?;
            if segments.len() - before <= most {
                return Ok(());
            }
            segments.truncate(before);
            map.unload();
            Err(Errno::EFBIG)
        };
        let mut loaded = load(packet);
        if loaded == Err(Errno::EFBIG) {
            counters.collapsed.fetch_add(1, Ordering::Relaxed);
            packet.collapse();
            loaded = load(packet);
        }
        if loaded == Err(Errno::EFBIG) {
            *packet = defragment(packet, counters)?;
            loaded = load(packet);
        }
        loaded
    }
}

/// A copy in fewer buffers, if there can be one.
pub(super) fn defragment(packet: &Mbuf, counters: &Counters) -> Result<Mbuf, Errno> {
    if !packet.is_fragmented() {
        return Err(Errno::EFBIG);
    }
    counters.defragmented.fetch_add(1, Ordering::Relaxed);
    packet.defragment()
}
