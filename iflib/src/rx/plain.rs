//! The short path of a receive queue with one ring: whole batches, and no maps.

// Buffers are lent to the device, and a batch is written into a list's spare room.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use abi::iflib::Method;
use abi::plain::RxBrief;
use busdma::Access;
use kern::check::Moment;
use kern::{DIAG, Errno};
use net::{CLUSTER_SIZE, Cluster, ETHER_HEADER_SIZE, Mbuf, PacketHeader};

use super::RxQueue;
use super::list::Slot;
use crate::driver::Driver;
use crate::{BATCH, advance, fill};

fn buffers(slots: &[Slot]) -> impl Iterator<Item = std::ptr::NonNull<[u8]>> {
    slots.iter().flat_map(|it| &it.buffer).map(Cluster::buffer)
}

const _: () = assert!(RxBrief::MIN_LEN == ETHER_HEADER_SIZE && RxBrief::MAX_LEN == CLUSTER_SIZE);

impl RxQueue {
    /// Fills the ring, if it can do so by this path.
    #[inline(always)]
    pub(super) fn refill_plain(&mut self, driver: &Driver) -> Result<(), Errno> {
        while !DIAG
            && self.is_ordered
            && let list = &mut self.lists[0]
            && let room @ 1.. = list.room()
            && let Some(direct) = &list.direct
            && let Some(translator) = direct.translator()
        {
            let first = list.producer();
            let count = room.min(BATCH).min(list.slots.len() - first);
            let slots = &mut list.slots[first..][..count];
            let (mut addresses, mut are_mapped) = ([MaybeUninit::uninit(); BATCH], 1);
            let targets = slots.iter_mut().zip(&mut addresses[..count]);
            Cluster::for_each(targets, |(slot, address), cluster| {
                // SAFETY: a cluster is an item of a zone.
                let (bus_address, is_mapped) = unsafe { translator.translate(cluster.buffer()) };
                address.write(bus_address);
                are_mapped &= is_mapped;
                fill(&mut slot.buffer, cluster);
            })?;
            if are_mapped == 0 {
                let mapped = buffers(slots).try_for_each(|buffer| direct.map(buffer));
                mapped.inspect_err(|_| slots.iter_mut().for_each(|it| it.buffer = None))?;
            }
            direct.lend(buffers(slots), Access::ReadWrite);
            list.posted += count;
            list.next_id = list.producer();
            // SAFETY: each was written.
            let addresses = unsafe { addresses[..count].assume_init_ref() };
            let ids: [u16; BATCH] = std::array::from_fn(|ahead| first as u16 + ahead as u16);
            driver.rx_refill(self.index, 0, first, addresses, &ids[..count]);
            self.check(driver, Moment::Operation, Method::RX_REFILL);
        }
        Ok(())
    }

    /// Appends the frames of a batch up to the first that is not plain, and returns how many.
    #[inline(always)]
    pub(super) fn collect_plain(&mut self, driver: &Driver, frames: &mut Vec<Mbuf>) -> usize {
        let mut done = 0;
        // Twice, where the ring wraps.
        while let Some(table) = driver.plain()
            && self.is_ordered
            && self.unwanted_verdicts.is_empty()
            && let list = &mut self.lists[0]
            && list.loaded == 0
            && let Some(direct) = list.direct.as_ref().filter(|it| it.translator().is_some())
        {
            let (first, mut briefs) = (list.consumer, [MaybeUninit::uninit(); BATCH]);
            let slots = &mut list.slots[first..];
            let asked = (BATCH - done).min(list.posted).min(slots.len());
            let count = driver.rx_receive_plain(table, self.index, first, &mut briefs[..asked]);
            let before = frames.len();
            frames.reserve(count);
            // SAFETY: so many briefs were written, and their slots are among the posted ones. `take`
            // fills all of the room that it is given.
            unsafe {
                let (briefs, room) = (
                    briefs[..count].assume_init_ref(),
                    frames.spare_capacity_mut(),
                );
                take(
                    briefs,
                    &mut slots[..count],
                    self.index as u16,
                    &mut room[..count],
                );
                frames.set_len(before + count);
            }
            let buffers = frames[before..].iter().map(Mbuf::whole_first_buffer);
            direct.take_back(buffers, Access::ReadWrite);
            list.consumer = advance(first, count, list.slots.len());
            list.posted -= count;
            done += count;
            self.check(driver, Moment::Operation, Method::RX_RECEIVE);
            if done == BATCH || count == 0 || count < asked {
                break;
            }
        }
        done
    }
}

/// Makes a frame of each slot's buffer. It is a function of its own, so that its loop has all
/// registers to itself.
///
/// # Safety
/// Each slot holds a buffer, and the three lists are of one length.
#[inline(never)]
unsafe fn take(briefs: &[RxBrief], slots: &mut [Slot], queue: u16, room: &mut [MaybeUninit<Mbuf>]) {
    for ((brief, slot), place) in briefs.iter().zip(slots).zip(room) {
        let header = PacketHeader {
            checksums: brief.checksums,
            hash: brief.hash,
            has_hash: brief.has_hash,
            queue,
            ..PacketHeader::default()
        };
        // SAFETY: the caller vouches for the buffer, and the ABI for the length.
        let cluster = unsafe {
            std::hint::assert_unchecked(brief.len as usize <= CLUSTER_SIZE);
            slot.buffer.take().unwrap_unchecked()
        };
        place.write(Mbuf::with_header(cluster, brief.len as usize, header));
    }
}
