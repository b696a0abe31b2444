//! The lent buffers of all devices, by where the CPU finds them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Loan;

static LENT: Mutex<Index> = Mutex::new(Index {
    buffers: BTreeMap::new(),
    longest: 0,
});

struct Index {
    /// The end and the loan of each buffer, by its start and its loan's serial number.
    buffers: BTreeMap<(usize, u64), (usize, Arc<Loan>)>,
    /// Bounds the search for a buffer that covers an address.
    longest: usize,
}

pub(super) fn enter(loan: &Arc<Loan>) {
    let mut index = LENT.lock();
    for memory in loan.buffers.iter().map(super::Lent::memory) {
        index.longest = index.longest.max(memory.len());
        let entry = (memory.end, loan.clone());
        index.buffers.insert((memory.start, loan.serial), entry);
    }
}

pub(super) fn remove(loan: &Loan) {
    let mut index = LENT.lock();
    for lent in &loan.buffers {
        index.buffers.remove(&(lent.memory().start, loan.serial));
    }
    if index.buffers.is_empty() {
        index.longest = 0;
    }
}

/// The loans that share some memory, except the one with this serial number.
pub(super) fn overlapping(memory: Range<usize>, except: u64) -> Vec<Arc<Loan>> {
    let index = LENT.lock();
    let nearby = (memory.start.saturating_sub(index.longest), 0)..(memory.end, 0);
    let others = index.buffers.range(nearby);
    others
        .filter(|&(&(_, serial), &(end, _))| serial != except && end > memory.start)
        .map(|(_, (_, loan))| loan.clone())
        .collect()
}

/// Memory is about to be freed.
pub(crate) fn memory_freed(memory: Range<usize>) {
    for loan in overlapping(memory, 0) {
        loan.free();
    }
}
