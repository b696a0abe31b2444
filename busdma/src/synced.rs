//! In diag, the syncs of a ring that a driver reaches through raw pointers.
//!
//! Each PREWRITE copies the ring. A descriptor that differs from the copy when it is handed over
//! was written too late, whatever wrote it.

use kern::{Backtrace, DIAG, Violation};

use crate::history::{Record, RingHistory};
use crate::{Domain, SyncOp};

/// Anything larger is a pool of buffers, and copying it for each frame would take too long.
const LARGEST: usize = 128 * 1024;

/// A ring as its last PREWRITE left it.
pub(crate) struct Synced {
    bytes: Vec<u8>,
    at: Option<Backtrace>,
}

impl RingHistory {
    pub(crate) fn expect_syncs(&mut self, iova: u64) {
        if let Some(ring) = self
            .containing(iova, 1)
            .filter(|it| DIAG && it.size <= LARGEST)
        {
            let bytes = vec![0; ring.size];
            ring.synced = Some(Synced { bytes, at: None });
        }
    }
}

impl Domain {
    /// A map that is loaded with part of a ring has been synced.
    pub(crate) fn ring_synced(&self, iova: u64, op: SyncOp) {
        if op.contains(SyncOp::PREWRITE)
            && let Some(ring) = self.rings.lock().containing(iova, 1)
            && let Some(mut synced) = ring.synced.take()
        {
            ring.read(0, &mut synced.bytes);
            synced.at = Some(Backtrace::capture());
            ring.synced = Some(synced);
        }
    }
}

impl Record {
    /// Judges a descriptor that a doorbell is handing over.
    pub(crate) fn judge_unsynced(&self, offset: usize, len: usize) -> Option<Violation> {
        let synced = self.synced.as_ref()?;
        let before = synced.bytes.get(offset..offset + len)?;
        let mut now = vec![0; len];
        self.read(offset, &mut now);
        if now == before {
            return None;
        }
        let message = format!(
            "the descriptor at byte {offset} of {} is given to the device with no PREWRITE since it was written",
            self.describe()
        );
        let mut violation =
            Violation::new("dma/missing-sync", message).here("the doorbell is rung here");
        if let Some(at) = synced.at {
            violation = violation.at("the ring's last PREWRITE was here", at);
        }
        Some(self.cite(violation))
    }
}
