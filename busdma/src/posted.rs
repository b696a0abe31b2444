//! What a chip's monitor tells the domain, so that a fault is named before the device acts on it.
//!
//! None of these calls blocks or switches threads.

use std::ops::Range;

use kern::{Backtrace, DIAG, Violation};

use crate::faults::{FREED_WHILE_OWNED, WROTE_DESCRIPTOR};
use crate::history::Hold;
use crate::{Domain, Segment};

/// Gives the name of the register at an offset.
pub type RegisterNames = Box<dyn Fn(u32) -> Option<String> + Send + Sync>;

/// How many bytes of a descriptor are compared.
const COMPARED: usize = 16;

/// A descriptor as it was when a running queue got it.
#[derive(Clone, Copy)]
pub(crate) struct Posting {
    iova: u64,
    len: usize,
    bytes: [u8; COMPARED],
    hold: u64,
}

impl Domain {
    /// Has findings name registers.
    pub fn name_registers_with(&self, names: RegisterNames) {
        *self.register_names.lock() = Some(names);
    }

    pub(crate) fn register_name(&self, offset: u32) -> String {
        let names = self.register_names.lock();
        let name = names.as_ref().and_then(|names| names(offset));
        name.unwrap_or_else(|| format!("register {offset:#x}"))
    }

    /// A queue of the chip starts to run on `len` bytes at `base`. Says what is wrong if those are
    /// not within one ring. Otherwise the ring must last until [`Domain::ring_disabled`].
    pub fn ring_enabled(&self, base: u64, len: u64) -> Option<Violation> {
        let mut rings = self.rings.lock();
        if let Some(ring) = rings.containing(base, len) {
            ring.holds.entry(base).or_insert_with(Hold::new);
            return None;
        }
        drop(rings);
        // A driver may keep descriptors in a buffer that it has loaded.
        if self.ledger.is_lent(base, len) || !DIAG && self.is_buffer_space(base) {
            return None;
        }
        self.foretold.lock().add(base..base.saturating_add(len));
        let did = format!("a queue is started on {len} bytes, and would reach");
        Some(self.judge(base, &did).violation)
    }

    /// Whether an address is mapped, and not for a ring.
    pub(crate) fn is_buffer_space(&self, iova: u64) -> bool {
        let is_ring = self
            .rings
            .lock()
            .live()
            .any(|ring| ring.span().contains(&iova));
        !is_ring && self.mapped().iter().any(|run| run.contains(&iova))
    }

    /// The queue at `base` has stopped, if it ran.
    pub fn ring_disabled(&self, base: u64) {
        if let Some(ring) = self.rings.lock().containing(base, 1) {
            ring.holds.remove(&base);
        }
    }

    /// Copies bytes out of a live ring, and returns whether they are all in one.
    pub fn read_ring(&self, iova: u64, bytes: &mut [u8]) -> bool {
        self.rings.lock().read(iova, bytes)
    }

    /// In diag, the driver's calls that last wrote the descriptor at a bus address.
    pub fn writer_of(&self, descriptor: u64) -> Option<Backtrace> {
        self.rings
            .lock()
            .containing(descriptor, 1)?
            .writer_of(descriptor)
    }

    /// In diag, judges a descriptor that a doorbell is handing over, given by its own bus
    /// addresses, and the buffer that it points to.
    pub fn check_posted(
        &self,
        descriptor: Range<u64>,
        buffer: Segment,
        device_writes: bool,
    ) -> Option<Violation> {
        if !DIAG {
            return None;
        }
        let (address, len) = (buffer.address, u64::from(buffer.len));
        let mut rings = self.rings.lock();
        let needs_no_loan = len == 0 || rings.containing(address, len).is_some();
        let ring = rings.containing(descriptor.start, 1);
        let unfenced = ring.and_then(|ring| {
            let offset = (descriptor.start - ring.iova) as usize;
            let unsynced =
                ring.judge_unsynced(offset, (descriptor.end - descriptor.start) as usize);
            unsynced.or_else(|| ring.watch.as_ref()?.judge_doorbell(offset))
        });
        drop(rings);
        if needs_no_loan {
            return unfenced;
        }
        let posting = device_writes.then(|| self.posting(&descriptor)).flatten();
        match self.ledger.post(address, len, device_writes, posting) {
            Ok(()) => unfenced,
            Err(Some(unsynced)) => {
                Some(self.cite_writer(unsynced, descriptor.start, device_writes))
            }
            Err(None) => self.judge_posted(descriptor.start, buffer, device_writes),
        }
    }

    /// Says what is wrong with a buffer that is not all lent, unless that was said before.
    pub(crate) fn judge_posted(
        &self,
        descriptor: u64,
        Segment { address, len }: Segment,
        device_writes: bool,
    ) -> Option<Violation> {
        let verb = if device_writes { "write" } else { "read" };
        let did = format!("a descriptor for {len} bytes would have the device {verb}");
        let mut violation = self.judge(address, &did).violation;
        let others = std::mem::take(&mut violation.places);
        violation = self.cite_writer(violation, descriptor, device_writes);
        violation.places.extend(others);
        let addresses = address..address.saturating_add(len.into());
        self.foretold.lock().add(addresses).then_some(violation)
    }

    fn cite_writer(&self, violation: Violation, descriptor: u64, device_writes: bool) -> Violation {
        match self.writer_of(descriptor) {
            Some(writer) => violation.at(WROTE_DESCRIPTOR, writer),
            None => self.cite_lender(violation, device_writes),
        }
    }

    fn posting(&self, descriptor: &Range<u64>) -> Option<Posting> {
        let (iova, mut bytes) = (descriptor.start, [0; COMPARED]);
        let len = COMPARED.min(descriptor.end.checked_sub(iova)? as usize);
        let mut rings = self.rings.lock();
        let holds = &rings.containing(iova, 1)?.holds;
        let hold = holds.range(..=iova).next_back()?.1.serial;
        rings.read(iova, &mut bytes[..len]).then_some(Posting {
            iova,
            len,
            bytes,
            hold,
        })
    }

    /// If a descriptor is as it was posted, and its queue has run ever since, says that its buffer
    /// must not be `given_up`.
    pub(crate) fn judge_release(&self, posting: &Posting, given_up: &str) -> Option<Violation> {
        let (mut rings, mut now) = (self.rings.lock(), [0; COMPARED]);
        if !rings.read(posting.iova, &mut now[..posting.len]) || now != posting.bytes {
            return None;
        }
        let ring = rings.containing(posting.iova, 1)?;
        let hold = ring
            .holds
            .values()
            .find(|hold| hold.serial == posting.hold)?;
        let message = format!(
            "a buffer is {given_up} while it is still posted at byte {} of {}, whose queue is running",
            posting.iova - ring.iova,
            ring.name
        );
        let mut violation = Violation::new(FREED_WHILE_OWNED, message).here("given up here");
        if let Some(writer) = ring.writer_of(posting.iova) {
            violation = violation.at(WROTE_DESCRIPTOR, writer);
        }
        self.foretold.lock().buffers = true;
        Some(violation.at("the queue was started here", hold.enabled))
    }

    /// Reports it if a queue still runs on a ring that is about to be freed, or to lose its buffers.
    pub(crate) fn check_stopped(&self, iova: u64, loses_buffers: bool) {
        let mut rings = self.rings.lock();
        let Some(ring) = rings.containing(iova, 1) else {
            return;
        };
        let Some((_, hold)) = std::mem::take(&mut ring.holds).pop_first() else {
            return;
        };
        let mut foretold = self.foretold.lock();
        foretold.buffers |= loses_buffers;
        if !foretold.add(ring.span()) {
            return;
        }
        let what = if loses_buffers {
            "loses its buffers"
        } else {
            "is freed"
        };
        let message = format!("{} {what} while the device still owns it", ring.describe());
        let mut violation = Violation::new(FREED_WHILE_OWNED, message)
            .note("its queue is enabled and bus mastering is on, so the next DMA hits freed memory")
            .here("freed here");
        if let Some(methods) = *self.methods.lock() {
            violation = violation.at("this method must end all DMA", methods.stop);
        }
        ring.cite(violation.at("the queue was started here", hold.enabled))
            .report();
    }
}
