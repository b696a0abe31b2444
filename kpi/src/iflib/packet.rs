//! Frames as the data path sees them.

use core::ptr::NonNull;

use abi::iflib::{MAX_RX_FRAGMENTS, RxFragment};

use crate::dma::Segment;
use crate::net::{Checksums, TxOffload};

/// A frame to send.
///
/// ```no_run
/// use kpi::iflib::TxPacket;
/// use kpi::net::TxWork;
/// # const SUM: u32 = 1 << 16; const TAG: u32 = 1 << 17;
///
/// fn options(packet: &TxPacket<'_>) -> u32 {
///     let work = packet.offload.work;
///     let mut word = 0;
///     if work.intersects(TxWork::TCP_CHECKSUM | TxWork::UDP_CHECKSUM) {
///         word |= SUM;
///     }
///     if work.contains(TxWork::INSERT_VLAN) {
///         word |= TAG | u32::from(packet.offload.vlan);
///     }
///     word
/// }
/// ```
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct TxPacket<'a> {
    /// Its bytes, in order. There is at least one segment, and none is empty.
    pub segments: &'a [Segment],
    /// Their total, at least an Ethernet header. The chip pads it and adds the FCS.
    pub len: usize,
    /// What the chip is to do to it. Only what is switched on is asked for.
    pub offload: TxOffload,
}

/// A received frame, which the driver describes.
///
/// ```no_run
/// use kpi::iflib::RxPacket;
/// use kpi::net::Checksums;
/// # const BAD_FCS: u32 = 1 << 16; const SUMS_GOOD: u32 = 1 << 17; const TAGGED: u32 = 1 << 18;
///
/// fn describe(packet: &mut RxPacket, slot: usize, len: usize, status: u32) {
///     packet.push(slot, len);
///     // This chip leaves the FCS in.
///     packet.trim(4);
///     if status & BAD_FCS != 0 {
///         packet.set_damaged();
///     }
///     if status & SUMS_GOOD != 0 {
///         packet.set_checksums(Checksums::IP_GOOD | Checksums::L4_GOOD);
///     }
///     if status & TAGGED != 0 {
///         packet.set_vlan(status as u16);
///     }
/// }
/// ```
pub struct RxPacket {
    /// Invariant: lent to this value alone.
    record: NonNull<abi::iflib::RxPacket>,
    /// Kept here, where a barrier does not make the compiler forget it.
    fragments: usize,
}

impl RxPacket {
    /// The most descriptors that one frame may fill.
    pub const MAX_FRAGMENTS: usize = MAX_RX_FRAGMENTS;

    /// Adds the frame's next descriptor, of whose buffer `len` bytes belong to the frame.
    ///
    /// # Panics
    /// Beyond [`RxPacket::MAX_FRAGMENTS`].
    #[inline]
    #[track_caller]
    pub fn push(&mut self, slot: usize, len: usize) {
        let count = self.fragments();
        if count >= Self::MAX_FRAGMENTS {
            too_many(count);
        }
        // Saturating keeps a wild value wild, for the framework to report.
        let narrow = |value| u16::try_from(value).unwrap_or(u16::MAX);
        self.record().fragments[count] = RxFragment {
            list: 0,
            slot: narrow(slot),
            len: narrow(len),
        };
        self.fragments += 1;
    }

    /// How many descriptors were added.
    #[inline]
    pub fn fragments(&self) -> usize {
        self.fragments
    }

    /// Cuts bytes, such as an FCS, off the end, across fragments if need be.
    #[inline]
    pub fn trim(&mut self, mut bytes: u16) {
        let count = self.fragments();
        for fragment in self.record().fragments[..count].iter_mut().rev() {
            let cut = fragment.len.min(bytes);
            fragment.len -= cut;
            bytes -= cut;
        }
    }

    /// Passes on the chip's verdicts. Without them, the framework checks in software.
    #[inline]
    pub fn set_checksums(&mut self, checksums: Checksums) {
        self.record().checksums = checksums;
    }

    /// Passes on the RSS hash.
    #[inline]
    pub fn set_hash(&mut self, hash: u32) {
        self.record().hash = hash;
        self.record().has_hash = true;
    }

    /// Passes on the tag that the chip took out of the frame.
    #[inline]
    pub fn set_vlan(&mut self, tag: u16) {
        self.record().vlan = tag;
        self.record().has_vlan = true;
    }

    /// Has the frame counted as an error and dropped.
    #[inline]
    pub fn set_damaged(&mut self) {
        self.record().damaged = true;
    }

    /// # Safety
    /// The record outlives the result, and is not otherwise used meanwhile.
    #[inline]
    pub(super) unsafe fn begin(record: &mut abi::iflib::RxPacket) -> Self {
        record.checksums = Checksums::empty();
        (record.has_hash, record.has_vlan, record.damaged) = (false, false, false);
        Self {
            record: record.into(),
            fragments: 0,
        }
    }

    /// Returns how many descriptors were added.
    #[inline]
    pub(super) fn finish(mut self) -> usize {
        self.record().fragment_count = self.fragments as u16;
        self.fragments
    }

    #[inline]
    fn record(&mut self) -> &mut abi::iflib::RxPacket {
        // SAFETY: by the invariant on `record`.
        unsafe { self.record.as_mut() }
    }
}

/// A received frame that fills one descriptor, as [`RxQueue::receive_plain`](super::RxQueue::receive_plain) gives it.
#[derive(Clone, Copy, Debug)]
pub struct PlainFrame {
    /// The bytes of its buffer that belong to it.
    pub len: u16,
    /// The chip's verdicts.
    pub checksums: Checksums,
    /// The RSS hash, if `has_hash`.
    pub hash: u32,
    /// Whether the chip computed a hash.
    pub has_hash: bool,
}

impl PlainFrame {
    #[inline]
    pub(super) fn describe(self, slot: usize, packet: &mut RxPacket) {
        packet.push(slot, self.len.into());
        packet.set_checksums(self.checksums);
        if self.has_hash {
            packet.set_hash(self.hash);
        }
    }
}

#[cold]
#[inline(never)]
#[track_caller]
fn too_many(count: usize) -> ! {
    panic!("a frame has more than {count} fragments")
}

#[cfg(test)]
mod tests {
    use super::RxPacket;

    #[test]
    fn trim_reaches_into_the_fragment_before() {
        let mut record = abi::iflib::RxPacket::EMPTY;
        // SAFETY: the record is left alone until the finish.
        let mut packet = unsafe { RxPacket::begin(&mut record) };
        packet.push(7, 2048);
        packet.push(0, 1);
        packet.trim(4);
        assert_eq!(packet.finish(), 2);
        assert_eq!(
            [record.fragments[0].len, record.fragments[1].len],
            [2045, 0]
        );
    }
}
