//! In diag, proof that a merged packet has the data that its segments came with.
//!
//! The peer sees wrong data too, but cannot tell LRO's fault from the driver's.

use kern::{Backtrace, DIAG, Violation};

use super::{Run, Segment};
use crate::Mbuf;

/// A CRC-32 of a run's data.
#[derive(Clone, Copy)]
pub(super) struct Audit(u32);

impl Audit {
    pub(super) fn of(frame: &Mbuf, segment: &Segment) -> Self {
        let mut audit = Self(0);
        audit.add(frame, segment);
        audit
    }

    pub(super) fn add(&mut self, frame: &Mbuf, segment: &Segment) {
        if !DIAG {
            return;
        }
        let mut crc = crc32fast::Hasher::new_with_initial(self.0);
        let (mut start, mut end) = (segment.payload().start, segment.payload().end);
        for part in frame.fragments() {
            crc.update(&part[start.min(part.len())..end.min(part.len())]);
            (start, end) = (
                start.saturating_sub(part.len()),
                end.saturating_sub(part.len()),
            );
        }
        self.0 = crc.finalize();
    }

    pub(super) fn check(self, packet: &Mbuf, joined: &Segment, segments: u16, interface: &str) {
        if DIAG && Self::of(packet, joined).0 != self.0 {
            let message = format!(
                "{interface}'s LRO merged {segments} segments into a packet with other data than they came with"
            );
            let join = Backtrace::of_code(Run::extend as *const () as usize);
            Violation::new("lro/changed", message)
                .at("the framework joins them here", join)
                .note("LRO is at fault, unless something wrote to a buffer after it was passed up")
                .report();
        }
    }
}
