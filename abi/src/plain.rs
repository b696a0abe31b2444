//! Shorter forms of [`iflib`](crate::iflib)'s data path, for frames that fill one descriptor and ask
//! for nothing. The framework may use either form at any time, under the same rules.

use crate::dma::Segment;
use crate::net::Checksums;
use crate::{Handle, Slice};

/// A received frame that is sound, untagged, and all in the buffer of the next slot.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct RxBrief {
    /// The chip's verdicts.
    pub checksums: Checksums,
    /// The RSS hash, if `has_hash`.
    pub hash: u32,
    /// From [`RxBrief::MIN_LEN`] to [`RxBrief::MAX_LEN`].
    pub len: u32,
    /// Whether the chip computed a hash.
    pub has_hash: bool,
}

impl RxBrief {
    /// An Ethernet header.
    pub const MIN_LEN: usize = 14;
    /// A whole buffer.
    pub const MAX_LEN: usize = 2048;
}

/// What became of some frames to send.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TxRun {
    /// So many have each filled one slot.
    pub frames: u32,
    /// Whether the frame after those was written too. If there is one and it was not, it is refused.
    pub has_another: bool,
    /// The slot after that frame's last.
    pub next_slot: u32,
}

/// More methods of a [`Driver`](crate::iflib::Driver).
#[repr(C)]
pub struct PlainMethods {
    /// As the table's, where each segment is a frame.
    pub tx_encap:
        unsafe extern "C" fn(softc: Handle, queue: u32, slot: u32, frames: Slice<Segment>) -> TxRun,
    /// Describes up to `count` frames from `slot` on, all of whose slots hold buffers, and returns how
    /// many. It may stop at any frame, which is then for the table's method.
    pub rx_receive: unsafe extern "C" fn(
        softc: Handle,
        queue: u32,
        slot: u32,
        briefs: *mut RxBrief,
        count: u32,
    ) -> u32,
}
