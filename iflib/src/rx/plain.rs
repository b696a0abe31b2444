//! The short path of a receive queue with one ring: whole batches, and no maps.

// Buffers are lent to the device, and a batch is written into a list's spare room.
#![allow(unsafe_code)]

use std::mem::MaybeUninit;

use abi::iflib::{Method, RxPacket};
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

/// Whether a frame is sound, untagged, and all in the buffer of this slot.
#[inline(always)]
fn is_plain(packet: &RxPacket, slot: u16) -> bool {
    let first = &packet.fragments[0];
    let oddities =
        u8::from(packet.has_vlan) | u8::from(packet.damaged) | packet.padding | first.list;
    oddities == 0
        && packet.fragment_count == 1
        && first.slot == slot
        && (ETHER_HEADER_SIZE..=CLUSTER_SIZE).contains(&first.len.into())
}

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
            let (mut addresses, mut are_mapped) = ([MaybeUninit::uninit(); BATCH], true);
            let targets = slots.iter_mut().zip(&mut addresses[..count]);
            Cluster::for_each(targets, |(slot, address), cluster| {
                // SAFETY: a cluster is an item of a zone.
                let (bus_address, is_mapped) = unsafe { translator.translate(cluster.buffer()) };
                address.write(bus_address);
                are_mapped &= is_mapped;
                fill(&mut slot.buffer, cluster);
            })?;
            if !are_mapped {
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

    /// Appends the reported frames up to the first that is not plain, and returns how many.
    #[inline(always)]
    pub(super) fn assemble_plain(&mut self, reported: usize, frames: &mut Vec<Mbuf>) -> usize {
        let list = &mut self.lists[0];
        let suits =
            !DIAG && self.is_ordered && list.loaded == 0 && self.unwanted_verdicts.is_empty();
        let Some(direct) = (list.direct.as_ref()).filter(|it| suits && it.translator().is_some())
        else {
            return 0;
        };
        let (reported, mut done) = (reported.min(list.posted), 0);
        frames.reserve(reported);
        // Twice, where the ring wraps.
        while done < reported {
            let first = list.consumer;
            let count = (reported - done).min(list.slots.len() - first);
            let packets = &self.packets[done..][..count];
            let slots = &mut list.slots[first..][..count];
            let room = &mut frames.spare_capacity_mut()[..count];
            // SAFETY: these are among the `posted` slots from the consumer on.
            let taken = unsafe { take(packets, slots, first as u16, self.index as u16, room) };
            let before = frames.len();
            // SAFETY: so many were written.
            unsafe { frames.set_len(before + taken) };
            let whole = |frame: &Mbuf| frame.whole_first_buffer();
            direct.take_back(frames[before..].iter().map(whole), Access::ReadWrite);
            list.consumer = advance(first, taken, list.slots.len());
            list.posted -= taken;
            done += taken;
            if taken < count {
                break;
            }
        }
        done
    }
}

/// Moves the buffers of plain frames from the slots numbered from `first` into `room`, and returns
/// how many. It is a function of its own, so that its loop has all registers to itself.
///
/// # Safety
/// Each slot holds a buffer.
#[inline(never)]
unsafe fn take(
    packets: &[RxPacket],
    slots: &mut [Slot],
    first: u16,
    queue: u16,
    room: &mut [MaybeUninit<Mbuf>],
) -> usize {
    let count = packets.len().min(slots.len()).min(room.len());
    for ahead in 0..count {
        let packet = &packets[ahead];
        if !is_plain(packet, first.wrapping_add(ahead as u16)) {
            return ahead;
        }
        let header = PacketHeader {
            checksums: packet.checksums,
            hash: packet.hash,
            has_hash: packet.has_hash,
            queue,
            ..PacketHeader::default()
        };
        // SAFETY: the caller vouches for the buffer.
        let cluster = unsafe { slots[ahead].buffer.take().unwrap_unchecked() };
        room[ahead].write(Mbuf::with_header(
            cluster,
            packet.fragments[0].len.into(),
            header,
        ));
    }
    count
}
