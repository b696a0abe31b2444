//! The stack, as a monitor's host.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use busdma::{Domain, Segment};
use kern::{Backtrace, Violation, thread, time};
use monitors::{Buffer, Direction, Finding, Host, RingInUse, Severity, Site};
use parking_lot::Mutex;

use crate::faults::Injector;
use crate::nic::Nic;

const DESCRIPTOR_SIZE: u64 = 16;

pub struct Surroundings {
    domain: Arc<Domain>,
    faults: Arc<Injector>,
    is_model: bool,
    /// A driver that breaks such a rule does so again and again, so each is told once in a mount.
    told: Mutex<BTreeSet<(&'static str, &'static str, bool)>>,
}

pub fn trace(site: Site) -> Backtrace {
    site.0.into()
}

impl Surroundings {
    pub fn new(nic: &Nic) -> Self {
        Self {
            domain: nic.domain.clone(),
            faults: nic.faults.clone(),
            is_model: nic.is_model,
            told: Mutex::default(),
        }
    }

    pub fn is_gone(&self) -> bool {
        self.faults.is_gone()
    }

    fn tell(&self, subject: &'static str, violation: Violation) {
        if (self.told.lock()).insert((violation.check, subject, violation.is_warning)) {
            violation.report();
        }
    }
}

impl Host for Surroundings {
    fn now(&self) -> Duration {
        time::uptime()
    }

    fn descriptor(&self, address: u64) -> Option<[u8; 16]> {
        let mut bytes = [0; 16];
        self.domain.read_ring(address, &mut bytes).then_some(bytes)
    }

    fn descriptors(&self, address: u64, all: &mut [[u8; 16]]) -> bool {
        self.domain.read_ring(address, all.as_flattened_mut())
    }

    fn report(&self, finding: Finding) {
        let mut violation = Violation::new(finding.check, finding.message);
        violation.is_warning = finding.severity == Severity::Warning;
        let cite = |violation: Violation, (label, site)| violation.at(label, trace(site));
        self.tell(
            finding.subject,
            finding.places.into_iter().fold(violation, cite),
        );
    }

    fn site(&self) -> Site {
        Site(Backtrace::capture().into())
    }

    fn thread(&self) -> usize {
        thread::with_current(|thread| std::ptr::from_ref(thread).addr())
    }

    fn writer_of(&self, address: u64) -> Option<Site> {
        self.domain.writer_of(address).map(|it| Site(it.into()))
    }

    fn is_sick(&self) -> bool {
        self.faults.is_sick()
    }

    fn is_reliable(&self) -> bool {
        self.is_model
    }

    fn ring_taken(&self, ring: &RingInUse<'_>) {
        if let Some(mut violation) = self.domain.ring_enabled(ring.base, ring.len) {
            let place = match violation.check {
                "dma/ring-overrun" => ("its length is programmed here", ring.sized),
                "dma/truncated-address" => {
                    ("the high half is programmed here", ring.programmed_high)
                }
                _ => ("its address is programmed here", ring.programmed),
            };
            // A ring that has been freed may have been programmed rightly.
            let rank = usize::from(violation.check == "dma/freed-while-owned");
            violation
                .places
                .insert(rank, (place.0, trace(place.1).into()));
            self.tell("a ring", violation.note(ring.registers.to_string()));
        }
    }

    fn ring_released(&self, base: u64) {
        self.domain.ring_disabled(base);
    }

    fn judges_buffers(&self) -> bool {
        kern::DIAG
    }

    fn buffer_posted(&self, buffer: &Buffer<'_>) {
        let Buffer { address, len, .. } = *buffer;
        let own = buffer.descriptor..buffer.descriptor + DESCRIPTOR_SIZE;
        let writes = buffer.direction == Direction::Rx;
        if let Some(violation) = self
            .domain
            .check_posted(own, Segment { address, len }, writes)
        {
            let violation = violation.here("handed to the chip here");
            self.tell("a buffer", violation.note(buffer.handed_by.to_string()));
        }
    }
}
