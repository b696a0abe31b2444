//! The short path of a transmit queue: frames of one buffer and no offload, with no maps and no stay
//! in the backlog.

// Frames are lent to the device, and are moved out of their list in one go.
#![allow(unsafe_code)]

use std::ops::RangeInclusive;

use abi::Slice;
use abi::iflib::{Method, TxPacket};
use busdma::{Access, Segment, Translator};
use kern::DIAG;
use kern::check::Moment;
use net::{Cluster, ETHER_HEADER_SIZE, Mbuf, TxOffload};

use super::{Record, TxQueue};
use crate::driver::Driver;
use crate::{BATCH, advance, fill};

/// What the driver is told of plain frames. What is the same for all is written once.
pub(super) struct Batch {
    packets: [TxPacket; BATCH],
    segments: [Segment; BATCH],
}

// SAFETY: what the packets point to is read only during the call that is given them.
unsafe impl Send for Batch {}

impl Batch {
    pub(super) fn new() -> Box<Self> {
        let blank = TxPacket {
            segments: Slice::new(&[]),
            len: 0,
            offload: TxOffload::default(),
            head: Slice::new(&[]),
            next_slot: 0,
        };
        Box::new(Self {
            packets: [blank; BATCH],
            segments: [Segment { address: 0, len: 0 }; BATCH],
        })
    }

    /// Describes the frames up to the first that is not plain or not mapped, and returns how many.
    #[inline(never)]
    fn describe(
        &mut self,
        frames: &[Mbuf],
        lengths: RangeInclusive<u32>,
        to: Translator<'_>,
    ) -> usize {
        let (shortest, spread) = (*lengths.start(), lengths.end() - lengths.start());
        let count = frames.len().min(BATCH);
        for (ahead, frame) in frames[..count].iter().enumerate() {
            let Some(buffer) = frame.only_buffer() else {
                return ahead;
            };
            let len = buffer.len() as u32;
            if !frame.header().offload.work.is_empty() || len.wrapping_sub(shortest) > spread {
                return ahead;
            }
            // SAFETY: the buffer is not empty, and so starts within its cluster.
            let (address, true) = (unsafe { to.translate(buffer) }) else {
                return ahead;
            };
            self.segments[ahead] = Segment { address, len };
            self.packets[ahead].segments = Slice::new(std::slice::from_ref(&self.segments[ahead]));
            (self.packets[ahead].len, self.packets[ahead].head) = (len, Slice::new(frame.first()));
        }
        count
    }
}

/// Moves frames into records for as long as each has filled one slot, and returns how many.
///
/// # Safety
/// The caller forgets so many of the frames.
#[inline(never)]
unsafe fn enter(
    frames: &[Mbuf],
    packets: &[TxPacket],
    mut slot: u32,
    records: &mut [Record],
) -> usize {
    let count = frames.len().min(packets.len()).min(records.len());
    for ahead in 0..count {
        slot += 1;
        if packets[ahead].next_slot != slot {
            return ahead;
        }
        records[ahead].descriptors = 1;
        // SAFETY: this is now the frame's only owner.
        fill(&mut records[ahead].frame, unsafe {
            std::ptr::read(&frames[ahead])
        });
    }
    count
}

impl TxQueue {
    /// Sends the frames up to the first that needs the general path. Returns whether that was all.
    #[inline(always)]
    pub(super) fn send_plain(&mut self, driver: &Driver, frames: &mut Vec<Mbuf>) -> bool {
        let is_ready = !DIAG && self.backlog.is_empty() && self.ifnet.has_link();
        let Some(rules) = self.rules.filter(|_| is_ready && self.direct.is_some()) else {
            return false;
        };
        let lengths = self.shape.min_frame.max(ETHER_HEADER_SIZE) as u32..=rules.longest() as u32;
        if lengths.is_empty() {
            return false;
        }
        self.make_room(driver);
        while !frames.is_empty() {
            if !self.send_plain_batch(driver, frames, lengths.clone()) {
                return false;
            }
        }
        true
    }

    /// Returns whether it is worth another try.
    #[inline(always)]
    fn send_plain_batch(
        &mut self,
        driver: &Driver,
        frames: &mut Vec<Mbuf>,
        lengths: RangeInclusive<u32>,
    ) -> bool {
        let Some((direct, translator)) =
            (self.direct.as_ref()).and_then(|it| Some((it, it.translator()?)))
        else {
            return false;
        };
        let wanted = frames.len().min(BATCH);
        // The general path makes fuller batches of what a crowded ring still takes.
        if wanted * (1 + self.shape.extra_descriptors) > self.free_slots() {
            return false;
        }
        let offered = self.plain.describe(&frames[..wanted], lengths, translator);
        if offered == 0 {
            return false;
        }
        let buffers = |from| frames[from..offered].iter().flat_map(Mbuf::only_buffer);
        direct.lend(buffers(0), Access::Read);
        let slot = self.producer();
        let written = driver.tx_encap(self.index, slot, &mut self.plain.packets[..offered]);
        self.check_written(driver, written, offered);
        direct.take_back(buffers(written), Access::Read);
        self.accept_plain(driver, frames, written);
        if kern::check::Switch::Rings.is_due(Moment::Control) {
            self.note_addresses(&{ self.plain.segments }[..written]);
        } else {
            self.noted = 0;
        }
        self.check(driver, Moment::Operation, Method::TX_ENCAP);
        if written > 0 {
            self.ring_doorbell(driver);
        }
        written == wanted
    }

    /// Moves the first `written` frames into the queue.
    #[inline(always)]
    fn accept_plain(&mut self, driver: &Driver, frames: &mut Vec<Mbuf>, written: usize) {
        let (all, mut done) = (frames.len(), 0);
        // SAFETY: until the list is put right below, a panic only leaks frames.
        let list = unsafe {
            frames.set_len(0);
            std::slice::from_raw_parts(frames.as_ptr(), all)
        };
        while done < written {
            let (slot, slots) = (self.producer(), self.slots());
            let first = advance(self.oldest, self.frames, slots);
            // The ring's last slot is followed by its first, which `enter` does not know.
            let end = written.min(done + (slots - 1 - slot));
            let (packets, records) = (&self.plain.packets[done..], &mut self.records[first..]);
            // SAFETY: the frames before `done` are dropped from the list.
            let entered = unsafe { enter(&list[done..end], packets, slot as u32, records) };
            self.frames += entered;
            self.in_flight += entered;
            self.unflushed += entered;
            done += entered;
            if done < written {
                // SAFETY: likewise.
                self.spare_record(0).frame = Some(unsafe { std::ptr::read(&list[done]) });
                self.accept(driver, self.plain.packets[done].next_slot as usize, 1);
                done += 1;
            }
        }
        if written < all {
            // SAFETY: the frames after those that were moved are still the list's.
            unsafe {
                let start = frames.as_mut_ptr();
                start.copy_from(start.add(written), all - written);
                frames.set_len(all - written);
            }
        }
    }

    /// Frees a frame for each finished descriptor, if all in the queue are plain.
    #[inline(always)]
    pub(super) fn retire_plain(&mut self) {
        let Some(direct) = self
            .direct
            .as_ref()
            .filter(|_| !DIAG && self.elaborate == 0)
        else {
            return;
        };
        // Twice, where the queue wraps.
        while let count @ 1.. =
            (self.credits.min(self.frames)).min(self.records.len() - self.oldest)
        {
            let records = &mut self.records[self.oldest..][..count];
            let frames = records.iter().flat_map(|record| &record.frame);
            direct.take_back(frames.flat_map(Mbuf::only_buffer), Access::Read);
            Cluster::free_all(records.iter_mut().map(|record| {
                // SAFETY: the `frames` records from the oldest on each hold one.
                unsafe { record.frame.take().unwrap_unchecked() }.into_cluster()
            }));
            self.oldest = advance(self.oldest, count, self.records.len());
            self.frames -= count;
            self.credits -= count;
        }
    }
}
