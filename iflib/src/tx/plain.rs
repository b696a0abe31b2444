//! The short path of a transmit queue: frames of one buffer and no offload, with no maps and no stay
//! in the backlog.

// Frames are lent to the device, and are moved out of their list in one go.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use abi::iflib::Method;
use abi::plain::PlainMethods;
use busdma::{Access, Segment, Translator};
use kern::DIAG;
use kern::check::Moment;
use net::{Cluster, ETHER_HEADER_SIZE, Mbuf};

use super::{Record, TxQueue};
use crate::driver::Driver;
use crate::{BATCH, advance, fill};

/// The lengths that need neither padding nor a refusal.
#[derive(Clone, Copy)]
struct Lengths {
    shortest: u32,
    spread: u32,
}

/// Gives a segment to each frame up to the first that is not plain or not mapped, and returns how many.
#[inline(never)]
fn describe(
    frames: &[Mbuf],
    segments: &mut [MaybeUninit<Segment>],
    lengths: Lengths,
    to: Translator<'_>,
) -> usize {
    let count = frames.len().min(segments.len());
    for ahead in 0..count {
        let frame = &frames[ahead];
        let Some(buffer) = frame.only_buffer() else {
            return ahead;
        };
        let len = buffer.len() as u32;
        if !frame.header().offload.work.is_empty()
            || len.wrapping_sub(lengths.shortest) > lengths.spread
        {
            return ahead;
        }
        // SAFETY: the buffer is not empty, and so starts within its cluster.
        let (address, 1..) = (unsafe { to.translate(buffer) }) else {
            return ahead;
        };
        segments[ahead].write(Segment { address, len });
    }
    count
}

/// Moves frames that have each filled one slot into records, of which there are enough.
///
/// # Safety
/// The caller forgets the frames.
#[inline(always)]
unsafe fn enter(frames: &[Mbuf], records: &mut [Record]) {
    for (frame, record) in frames.iter().zip(records) {
        // SAFETY: this is now the frame's only owner.
        fill(&mut record.frame, unsafe { std::ptr::read(frame) });
    }
}

impl TxQueue {
    /// Sends the frames up to the first that needs the general path. Returns whether that was all.
    #[inline(always)]
    pub(super) fn send_plain(&mut self, driver: &Driver, frames: &mut Vec<Mbuf>) -> bool {
        let shortest = self.shape.min_frame.max(ETHER_HEADER_SIZE) as u32;
        if let Some(table) = driver.plain()
            && self.backlog.is_empty()
            && self.ifnet.has_link()
            && let Some(rules) = &self.rules
            && let Some(spread) = (rules.longest() as u32).checked_sub(shortest)
        {
            self.make_room(driver);
            let lengths = Lengths { shortest, spread };
            while !frames.is_empty() && self.send_plain_batch(driver, table, frames, lengths) {}
        }
        frames.is_empty()
    }

    /// Returns whether it is worth another try.
    #[inline(always)]
    fn send_plain_batch(
        &mut self,
        driver: &Driver,
        table: &PlainMethods,
        frames: &mut Vec<Mbuf>,
        lengths: Lengths,
    ) -> bool {
        let Some((direct, translator)) =
            (self.direct.as_ref()).and_then(|it| Some((it, it.translator()?)))
        else {
            return false;
        };
        let mut segments = [MaybeUninit::uninit(); BATCH];
        let offered = describe(frames, &mut segments, lengths, translator);
        // SAFETY: so many were written.
        let segments = unsafe { segments[..offered].assume_init_ref() };
        direct.lend(
            frames[..offered].iter().flat_map(Mbuf::only_buffer),
            Access::Read,
        );
        let written = self.write_plain(driver, table, frames, segments);
        if written < offered {
            let buffers = frames[..offered - written]
                .iter()
                .flat_map(Mbuf::only_buffer);
            (self.direct.iter()).for_each(|it| it.take_back(buffers.clone(), Access::Read));
        }
        if written > 0 {
            self.note_addresses(&segments[..written]);
            self.check(driver, Moment::Operation, Method::TX_ENCAP);
            self.ring_doorbell(driver);
        }
        written == BATCH
    }

    /// Has the driver write the frames that have segments, while it takes them. Moves those
    /// from the list into the queue, and returns how many.
    #[inline(always)]
    fn write_plain(
        &mut self,
        driver: &Driver,
        table: &PlainMethods,
        frames: &mut Vec<Mbuf>,
        segments: &[Segment],
    ) -> usize {
        let (all, mut done) = (frames.len(), 0);
        // SAFETY: until the list is put right below, a panic only leaks frames.
        let list = unsafe {
            frames.set_len(0);
            std::slice::from_raw_parts(frames.as_ptr(), all)
        };
        // A call fills one slot for each frame, but for its last. A crowded ring is left to the general path.
        while done < segments.len()
            && segments.len() - done + self.shape.extra_descriptors <= self.free_slots()
        {
            let run = driver.tx_encap_plain(table, self.index, self.producer(), &segments[done..]);
            let (count, first) = (
                run.frames as usize,
                advance(self.oldest, self.frames, self.slots()),
            );
            let (wrapped, straight) = self.records.split_at_mut(first);
            let (early, late) = list[done..][..count].split_at(count.min(straight.len()));
            // SAFETY: the frames before `done` are dropped from the list.
            unsafe {
                enter(early, straight);
                enter(late, wrapped);
            }
            self.frames += count;
            self.in_flight += count;
            self.unflushed += count;
            done += count;
            if !run.has_another {
                break;
            }
            // SAFETY: likewise.
            self.spare_record(0).frame = Some(unsafe { std::ptr::read(&list[done]) });
            self.accept(driver, run.next_slot as usize, 1);
            done += 1;
        }
        if done < all {
            // SAFETY: the frames after those that were moved are still the list's.
            unsafe {
                let start = frames.as_mut_ptr();
                start.copy_from(start.add(done), all - done);
                frames.set_len(all - done);
            }
        }
        done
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
