//! Frames as the data path sees them.

use core::ptr::NonNull;

use abi::iflib::{MAX_RX_FRAGMENTS, RxFragment};
use abi::plain::RxBrief;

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
    /// The rest is kept here, where it can stay in registers.
    fragments: usize,
    first_slot: usize,
    first_len: usize,
    checksums: Checksums,
    hash: Option<u32>,
    /// It has a tag, or is damaged.
    is_marked: bool,
}

/// Saturating keeps a wild value wild, for the framework to report.
#[inline(always)]
fn fragment(slot: usize, len: usize) -> RxFragment {
    let narrow = |value| u16::try_from(value).unwrap_or(u16::MAX);
    RxFragment {
        list: 0,
        slot: narrow(slot),
        len: narrow(len),
    }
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
        match count {
            0 => (self.first_slot, self.first_len) = (slot, len),
            1..Self::MAX_FRAGMENTS => self.record().fragments[count] = fragment(slot, len),
            _ => too_many(count),
        }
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
        for fragment in self.record().fragments[..count].iter_mut().skip(1).rev() {
            let cut = fragment.len.min(bytes);
            fragment.len -= cut;
            bytes -= cut;
        }
        self.first_len = self.first_len.saturating_sub(bytes.into());
    }

    /// Passes on the chip's verdicts. Without them, the framework checks in software.
    #[inline]
    pub fn set_checksums(&mut self, checksums: Checksums) {
        self.checksums = checksums;
    }

    /// Passes on the RSS hash.
    #[inline]
    pub fn set_hash(&mut self, hash: u32) {
        self.hash = Some(hash);
    }

    /// Passes on the tag that the chip took out of the frame.
    #[inline]
    pub fn set_vlan(&mut self, tag: u16) {
        self.record().vlan = tag;
        (self.record().has_vlan, self.is_marked) = (true, true);
    }

    /// Has the frame counted as an error and dropped.
    #[inline]
    pub fn set_damaged(&mut self) {
        (self.record().damaged, self.is_marked) = (true, true);
    }

    /// The record must show no tag and no damage.
    ///
    /// # Safety
    /// It outlives the result, and is not otherwise used meanwhile.
    #[inline(always)]
    pub(super) unsafe fn begin(record: &mut abi::iflib::RxPacket) -> Self {
        Self {
            record: record.into(),
            fragments: 0,
            first_slot: 0,
            first_len: 0,
            checksums: Checksums::empty(),
            hash: None,
            is_marked: false,
        }
    }

    /// Its short form, if it has one and is in this slot.
    #[inline(always)]
    pub(super) fn brief(&self, slot: usize) -> Option<RxBrief> {
        let is_plain = self.fragments == 1 && !self.is_marked && self.first_slot == slot;
        let fits = (RxBrief::MIN_LEN..=RxBrief::MAX_LEN).contains(&self.first_len);
        (is_plain && fits).then(|| RxBrief {
            checksums: self.checksums,
            hash: self.hash.unwrap_or(0),
            len: self.first_len as u32,
            has_hash: self.hash.is_some(),
        })
    }

    /// Completes the record, and returns how many descriptors were added.
    #[inline(always)]
    pub(super) fn finish(mut self) -> usize {
        self.record().fragments[0] = fragment(self.first_slot, self.first_len);
        self.record().fragment_count = self.fragments as u16;
        self.record().checksums = self.checksums;
        self.record().hash = self.hash.unwrap_or(0);
        self.record().has_hash = self.hash.is_some();
        self.fragments
    }

    #[inline]
    fn record(&mut self) -> &mut abi::iflib::RxPacket {
        // SAFETY: by the invariant on `record`.
        unsafe { self.record.as_mut() }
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
