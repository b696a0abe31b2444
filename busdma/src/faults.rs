//! Explaining an address that the device must not use, from what that address is or used to be.

use std::collections::VecDeque;
use std::ops::Range;

use kern::{Backtrace, Origin, Violation};

use crate::Domain;

/// How many stretches of addresses are remembered as reported.
const REMEMBERED: usize = 256;

pub(crate) const FREED_WHILE_OWNED: &str = "dma/freed-while-owned";
pub(crate) const IOMMU_FAULT: &str = "dma/iommu-fault";
pub(crate) const WROTE_DESCRIPTOR: &str = "the descriptor was written here";

/// The driver's methods that a finding cites when it knows no line.
#[derive(Clone, Copy)]
pub struct Methods {
    /// It gives the device buffers to read.
    pub encap: Backtrace,
    /// It gives the device buffers to write.
    pub refill: Backtrace,
    /// It tells that the device has read a buffer.
    pub completed: Backtrace,
    /// It tells that the device has written a buffer.
    pub receive: Backtrace,
    /// It ends all DMA.
    pub stop: Backtrace,
}

/// What has been reported in this mount. The faults that follow from it add nothing.
#[derive(Default)]
pub(crate) struct Foretold {
    addresses: VecDeque<Range<u64>>,
    /// A running queue has lost its buffers, or has run wild.
    pub(crate) buffers: bool,
}

impl Foretold {
    /// Returns whether they are new.
    pub(crate) fn add(&mut self, addresses: Range<u64>) -> bool {
        let is_new = !self.covers(addresses.start);
        if is_new {
            self.addresses.truncate(REMEMBERED - 1);
            self.addresses.push_front(addresses);
        }
        is_new
    }

    fn covers(&self, iova: u64) -> bool {
        self.addresses.iter().any(|told| told.contains(&iova))
    }
}

/// What is wrong with an address.
pub(crate) struct Verdict {
    pub(crate) violation: Violation,
    /// Whether it has nothing to do with a ring, and so presumably came from a descriptor.
    pub(crate) is_buffer: bool,
}

impl Domain {
    /// Starts a mount, whose findings are to cite these methods.
    pub fn cite(&self, methods: Methods) {
        *self.methods.lock() = Some(methods);
        *self.foretold.lock() = Foretold::default();
    }

    /// Reports that the IOMMU refused the device at `iova`, unless the cause is reported already.
    pub fn report_fault(&self, iova: u64, write: Option<bool>) {
        let Verdict {
            violation,
            is_buffer,
        } = self.explain_fault(iova, write);
        let mut foretold = self.foretold.lock();
        if !(foretold.covers(iova) || foretold.buffers && is_buffer) {
            foretold.buffers |= is_buffer;
            violation.report();
        }
    }

    fn explain_fault(&self, iova: u64, write: Option<bool>) -> Verdict {
        let did = match write {
            Some(true) => "the device wrote",
            Some(false) => "the device read",
            None => "the device accessed",
        };
        let mut verdict = self.judge(iova, did);
        if verdict.is_buffer {
            verdict.violation = self.cite_descriptor(verdict.violation, iova, write);
        }
        verdict
    }

    /// Points at the descriptor that a buffer's address came from, as far as that can be told.
    fn cite_descriptor(
        &self,
        mut violation: Violation,
        iova: u64,
        write: Option<bool>,
    ) -> Violation {
        let start = self.ledger.start_of(iova).unwrap_or(iova);
        // A buffer that was taken away may have been posted rightly.
        let is_unloaded = self.ledger.start_of(iova).is_some() && !self.ledger.is_lent(start, 1);
        let is_among_buffers = self.is_buffer_space(iova);
        let rings = self.rings.lock();
        // Zeros are in every ring.
        let found = rings.find_address(start).filter(|_| start != 0);
        if let Some((ring, offset)) = found {
            if let Some(write) = write.filter(|_| is_unloaded) {
                violation = self.cite_release(violation, write);
            }
            violation =
                violation.note(format!("byte {offset} of {} holds that address", ring.name));
            if let Some(writer) = ring.writer_of(ring.iova + offset as u64) {
                let rank = if is_unloaded {
                    violation.places.len()
                } else {
                    0
                };
                violation
                    .places
                    .insert(rank, (WROTE_DESCRIPTOR, writer.into()));
                return violation;
            }
        }
        // A wild read may as well be the fetch of a descriptor.
        let is_known = found.is_some() || is_among_buffers || violation.check != IOMMU_FAULT;
        match write {
            Some(write) if write || is_known => self.cite_lender(violation, write),
            _ => violation,
        }
    }

    /// A framework unloads a buffer on its driver's word, so that comes before the framework's lines.
    fn cite_release(&self, mut violation: Violation, device_writes: bool) -> Violation {
        let is_drivers =
            |origin: &Origin| matches!(origin, Origin::Calls(it) if it.involves_module());
        if let Some(methods) = *self.methods.lock()
            && !violation.places.iter().any(|(_, it)| is_drivers(it))
        {
            let method = match device_writes {
                true => methods.receive,
                false => methods.completed,
            };
            let label = "this method said that the chip was done with it";
            violation.places.insert(0, (label, method.into()));
        }
        violation
    }

    pub(crate) fn cite_lender(&self, violation: Violation, device_writes: bool) -> Violation {
        match (*self.methods.lock(), device_writes) {
            (Some(it), true) => {
                violation.at("this method gives the chip buffers to write", it.refill)
            }
            (Some(it), false) => {
                violation.at("this method gives the chip buffers to read", it.encap)
            }
            (None, _) => violation,
        }
    }

    /// Says what is wrong with an address that is not lent. The message starts with `did`.
    pub(crate) fn judge(&self, iova: u64, did: &str) -> Verdict {
        if let Some(violation) = self.judge_as_ring(iova, did) {
            return Verdict {
                violation,
                is_buffer: false,
            };
        }
        let truncated = || {
            let meant = self.buffer_meant_by(iova)?;
            let how = mangling(meant, iova);
            let message = format!("{did} IOVA {iova:#x}: the buffer at {meant:#x} with {how}");
            Some(Violation::new("dma/truncated-address", message))
        };
        let wild = || {
            let message =
                format!("{did} IOVA {iova:#x}, which is in no ring and no buffer lent for that");
            Violation::new(IOMMU_FAULT, message)
        };
        let known = self.ledger.judge(iova, did, IOMMU_FAULT);
        Verdict {
            violation: known.or_else(truncated).unwrap_or_else(wild),
            is_buffer: true,
        }
    }

    fn judge_as_ring(&self, iova: u64, did: &str) -> Option<Violation> {
        let rings = self.rings.lock();
        if let Some(ring) = rings.live().find(|ring| ring.span().contains(&iova)) {
            let message = format!("{did} past the end of {}", ring.describe());
            return Some(ring.cite(Violation::new("dma/ring-overrun", message)));
        }
        if let Some((ring, freed)) = rings.lately_freed().find(|it| it.0.span().contains(&iova)) {
            let message = format!("{did} {} after it was freed", ring.describe());
            return Some(
                ring.cite(Violation::new(FREED_WHILE_OWNED, message).at("freed here", *freed)),
            );
        }
        let mut all = rings.live().chain(rings.lately_freed().map(|it| &it.0));
        let ring = all.find(|ring| ring.span().contains(&with_upper_half_of(ring.iova, iova)))?;
        let how = mangling(with_upper_half_of(ring.iova, iova), iova);
        let message = format!("{did} IOVA {iova:#x}: {} with {how}", ring.describe());
        Some(ring.cite(Violation::new("dma/truncated-address", message)))
    }

    /// The mapped address that differs from an unmapped one only in its upper half.
    fn buffer_meant_by(&self, iova: u64) -> Option<u64> {
        let mapped = self.mapped();
        let meant = |run: &Range<u64>| {
            Some(with_upper_half_of(run.start, iova)).filter(|it| run.contains(it))
        };
        let is_mapped = mapped.iter().any(|run| run.contains(&iova));
        mapped.iter().find_map(meant).filter(|_| !is_mapped)
    }
}

fn with_upper_half_of(other: u64, iova: u64) -> u64 {
    other >> 32 << 32 | iova & u64::from(u32::MAX)
}

/// How an address that was meant became the one that the device used.
fn mangling(meant: u64, used: u64) -> String {
    match (32..64).find(|bits| meant & ((1 << bits) - 1) == used) {
        Some(bits) => format!("its address cut to {bits} bits"),
        None => "the upper half of its address wrong".into(),
    }
}
