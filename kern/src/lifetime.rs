//! Work that outlives what it works on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::census::{self, Kind, Resource};
use crate::{Backtrace, DIAG, Violation};

/// A time in which something must not happen.
#[derive(Default)]
pub struct Curfew {
    is_on: AtomicBool,
    since: Mutex<Backtrace>,
}

impl Curfew {
    /// Starts it here.
    #[inline(always)]
    pub fn begin(&self) {
        *self.since.lock() = Backtrace::capture();
        self.is_on.store(true, Ordering::Release);
    }

    /// Lifts it.
    pub fn end(&self) {
        self.is_on.store(false, Ordering::Release);
    }

    /// Whether it is on.
    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Acquire)
    }

    /// Lifts it, since one breach tells all, and gives where it began.
    #[cold]
    pub fn broken(&self) -> Backtrace {
        self.end();
        *self.since.lock()
    }
}

/// By the address that each is to be called with, and a serial number.
static WAITING: Mutex<BTreeMap<(usize, u64), Waiting>> = Mutex::new(BTreeMap::new());

struct Waiting {
    kind: Kind,
    job: Arc<Resource>,
    set_up: Backtrace,
}

/// Stands for a task or callout that is waiting to run on some memory.
pub(crate) struct Claim((usize, u64));

impl Claim {
    /// Gives one only in diag, and only for an address.
    #[inline(always)]
    pub(crate) fn new(address: usize, kind: Kind, job: &Arc<Resource>) -> Option<Self> {
        (DIAG && address != 0).then(|| {
            let (key, job) = ((address, census::next_serial()), job.clone());
            let set_up = Backtrace::capture();
            WAITING.lock().insert(key, Waiting { kind, job, set_up });
            Self(key)
        })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        WAITING.lock().remove(&self.0);
    }
}

/// In diag, reports a task or callout that is waiting to run on memory that is being freed.
#[inline(always)]
pub(crate) fn check_freed(memory: Range<usize>, allocated: Backtrace) {
    if DIAG
        && let waiting = WAITING.lock()
        && let Some((_, Waiting { kind, job, set_up })) =
            waiting.range((memory.start, 0)..(memory.end, 0)).next()
    {
        let message = format!(
            "{} bytes are freed while {} {:?} is waiting to run on them",
            memory.len(),
            kind.name(),
            job.name()
        );
        Violation::new("lifetime/freed-while-armed", message)
            .here("freed here")
            .at("set to run here", *set_up)
            .at("allocated here", allocated)
            .report();
    }
}
