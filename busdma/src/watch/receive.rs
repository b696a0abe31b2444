//! A receive ring: the address in each refilled slot, and the read barrier after a done bit.
//!
//! Neither needs a descriptor's format. A slot that differs from what the CPU put there has been
//! written back, and where the address belongs is learnt from the ring's first fill.

use std::sync::atomic::{AtomicU64, Ordering};

use kern::{Backtrace, Violation};

use super::{MISSING_BARRIER, READ_BARRIERS, State, Watch, run};

static REGISTER_READS: AtomicU64 = AtomicU64::new(0);

/// A driver has read a register.
pub fn register_read() {
    REGISTER_READS.fetch_add(1, Ordering::Relaxed);
}

/// What the driver has seen of a slot since it was refilled.
#[derive(Clone, Copy, Default)]
pub(super) struct Arrival {
    /// The slot has a buffer, and its shadow is from this lap.
    is_posted: bool,
    /// The count of read barriers when this or a later slot was first seen written back.
    seen: u64,
    /// That count at the latest read since.
    read: u64,
    /// A bit for each word that the driver has got since, and that the chip has changed.
    news: u64,
}

#[derive(Default)]
pub(super) struct Receiver {
    /// The driver has looked at a slot before its write-back, so it goes by done bits. One that
    /// goes by a head register or another ring needs its barrier elsewhere.
    polls: bool,
    /// The count of register reads before the latest `receive`, and whether that call made any.
    register_reads: u64,
    has_read_registers: bool,
    /// The latest read that no barrier parted from the news of its slot.
    early_reader: Backtrace,
    lacks_read_barrier: bool,
    /// Where in a slot each refill so far has put the address, and how many those were.
    address_at: Option<usize>,
    refills: usize,
}

/// A refilled slot whose address is not the one that the driver was given.
pub(crate) struct Misposted {
    pub(crate) slot: usize,
    pub(crate) offset: usize,
    pub(crate) given: u64,
    /// What the driver put there instead. None if it did not write the slot.
    pub(crate) written: Option<u64>,
    /// Where in the ring the address is.
    pub(crate) address_offset: usize,
}

impl State {
    /// Chips write back in order, so a done slot vouches for all before it.
    fn see(&mut self, newest: usize, now: u64) {
        let slots = self.slots.len();
        for slot in run(newest + 1, slots, slots).rev() {
            let arrival = &mut self.slots[slot].arrival;
            if !arrival.is_posted || arrival.seen != 0 {
                break;
            }
            arrival.seen = now;
        }
    }

    /// A chip with 32 address bits may have no word for the upper half.
    fn address_in(&self, slot: usize, at: usize, given: u64) -> Option<u64> {
        let bytes = self.shadow[slot * self.stride..][..self.stride].get(at..)?;
        Some(match u32::try_from(given) {
            Ok(_) => u32::from_le_bytes(*bytes.first_chunk()?).into(),
            Err(_) => u64::from_le_bytes(*bytes.first_chunk()?),
        })
    }
}

impl Watch {
    /// The driver has got these bytes from the ring.
    pub(crate) fn read(&self, offset: usize, bytes: &[u8]) {
        let state = &mut *self.state.lock();
        let index = offset.checked_div(state.stride);
        let Some(slot) =
            index.filter(|&it| state.slots.get(it).is_some_and(|it| it.arrival.is_posted))
        else {
            return;
        };
        let words = bytes.chunks(4).zip(state.shadow[offset..].chunks(4));
        let news = (offset % state.stride / 4..u64::BITS as usize)
            .zip(words)
            .fold(0, |news, (word, (got, put))| {
                news | u64::from(got != put) << word
            });
        let now = READ_BARRIERS.load(Ordering::Relaxed);
        if news != 0 {
            state.see(slot, now);
        }
        let arrival = &mut state.slots[slot].arrival;
        if arrival.seen == 0 {
            state.receiver.polls = true;
            return;
        }
        (arrival.read, arrival.news) = (now, arrival.news | news);
        if arrival.seen == now {
            state.receiver.early_reader = Backtrace::capture();
        }
    }

    /// The driver has been given buffers for the slots from `first` on.
    pub(crate) fn refilled(&self, first: usize, addresses: &[u64]) -> Vec<Misposted> {
        let state = &mut *self.state.lock();
        let (slots, mut wrong) = (state.slots.len(), Vec::new());
        for (slot, &given) in run(first, addresses.len(), slots).zip(addresses) {
            let is_written = state.slots[slot].written != 0;
            state.slots[slot].arrival = Arrival {
                is_posted: is_written,
                ..Arrival::default()
            };
            let holds =
                |at: &usize| is_written && state.address_in(slot, *at, given) == Some(given);
            let Receiver {
                address_at,
                refills,
                ..
            } = state.receiver;
            state.receiver.address_at = match address_at {
                _ if refills == 0 => (0..state.stride).step_by(4).find(holds),
                _ if refills < slots - 1 => address_at.filter(holds),
                Some(at) if !holds(&at) => {
                    wrong.push(Misposted {
                        slot,
                        offset: slot * state.stride,
                        given,
                        written: state.address_in(slot, at, given).filter(|_| is_written),
                        address_offset: slot * state.stride + at,
                    });
                    address_at
                }
                _ => address_at,
            };
            state.receiver.refills += 1;
        }
        wrong
    }

    pub(crate) fn before_receive(&self) {
        self.state.lock().receiver.register_reads = REGISTER_READS.load(Ordering::Relaxed);
    }

    pub(crate) fn after_receive(&self) {
        let receiver = &mut self.state.lock().receiver;
        receiver.has_read_registers =
            receiver.register_reads != REGISTER_READS.load(Ordering::Relaxed);
    }

    /// The driver has reported a frame in `count` slots from `first` on. One that it drops needs
    /// nothing but its status.
    pub(crate) fn received(&self, first: usize, count: usize, is_used: bool) -> Option<Violation> {
        let state = &mut *self.state.lock();
        let (mut early, mut is_ordered) = (None, false);
        for slot in run(first, count, state.slots.len()) {
            let Arrival {
                seen, read, news, ..
            } = std::mem::take(&mut state.slots[slot].arrival);
            // Only a write from now on is this slot's refill.
            state.slots[slot].written = 0;
            // A chip describes a frame in its first or last slot, and a single word cannot be torn.
            is_ordered |= read > seen;
            early = Some(slot).filter(|_| news.count_ones() > 1).or(early);
        }
        let receiver = &mut state.receiver;
        let is_judged = is_used && receiver.polls && !receiver.has_read_registers;
        let slot = early.filter(|_| is_judged && !is_ordered)?;
        if std::mem::replace(&mut receiver.lacks_read_barrier, true) {
            return None;
        }
        let message = format!(
            "a frame is taken from slot {slot} of {} with no read barrier between its done bit and its other fields",
            self.name
        );
        let violation = Violation::new(MISSING_BARRIER, message)
            .at("last read here", receiver.early_reader)
            .note("where loads can pass each other, the length may be older than the done bit");
        Some(violation)
    }
}
