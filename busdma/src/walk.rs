//! The walk behind `debug.check.dma`.

use kern::Violation;

use crate::Domain;

impl Domain {
    /// Checks the domain's records, the bytes after each ring and, in diag, the ledger and the
    /// bounce buffers that are not lent. Damaged memory is restored, so that it is reported once.
    pub fn walk(&self) -> Vec<Violation> {
        let mut found = self.rings.lock().find_overruns();
        let late = self.bounce.lock().find_late_write();
        found.extend(late.map(|iova| {
            let (check, did) = ("dma/late-write", "the device wrote");
            let unused =
                || Violation::new(check, format!("{did} IOVA {iova:#x}, which is not lent"));
            self.ledger.judge(iova, did, check).unwrap_or_else(unused)
        }));
        let records = [
            ("bus addresses", self.iommu.addresses_are_disjoint()),
            ("bounce buffers", self.bounce.lock().counts_add_up()),
            ("lent buffers", self.ledger.is_disjoint()),
        ];
        for (what, _) in records.into_iter().filter(|(_, sound)| !sound) {
            let message = format!("the records of {what} contradict each other");
            found.push(Violation::new("dma/bookkeeping", message));
        }
        found
    }
}

/// Whether runs, given in the order of their starts, are neither empty nor overlap.
pub(crate) fn are_disjoint<T: Copy + Ord>(runs: impl Iterator<Item = (T, T)>) -> bool {
    let mut last_end = None;
    runs.into_iter()
        .all(|(start, end)| start < end && last_end.replace(end) <= Some(start))
}
