//! One receive queue.

// Buffers are lent to the device.
#![allow(unsafe_code)]

mod walk;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use abi::iflib::{MAX_RX_FRAGMENTS, Method, RxFragment, RxPacket};
use busdma::{Access, Map, Ring, Segment, SyncOp, Tag};
use kern::check::Moment;
use kern::malloc::KVec;
use kern::{Errno, Violation, ktr};
use net::lro::{self, Lro};
use net::{CLUSTER_SIZE, Capabilities, Cluster, Ifnet, Mbuf, PacketHeader, Settings};

use crate::driver::Driver;
use crate::{BATCH, M_IFLIB, advance};

/// The most batches in one pass, after which LRO is flushed and TX gets its turn.
const BUDGET: usize = 4;

pub(crate) struct RxQueue {
    index: usize,
    ifnet: Arc<Ifnet>,
    pub(crate) ring: Arc<Ring>,
    slots: KVec<Slot>,
    /// The first slot that holds a buffer, and how many do.
    consumer: usize,
    posted: usize,
    lro: Lro,
    /// Whether frames go through `lro`.
    merges: bool,
    /// Whether tags are to stay in their frames. Some chips cannot insert without stripping.
    keeps_tags: bool,
    /// Room for one batch.
    packets: KVec<RxPacket>,
    segments: Vec<Segment>,
    /// How many of `packets` are frames whose buffers are still in the ring.
    reported: usize,
    /// Until the ring is emptied, a slot is known to lack its address, and the walk has no more to say.
    corrupt: bool,
}

struct Slot {
    map: Map,
    buffer: Option<Cluster>,
    /// The buffer's bus address.
    address: u64,
}

impl RxQueue {
    pub(crate) fn new(
        index: usize,
        ifnet: &Arc<Ifnet>,
        ring: Ring,
        slots: usize,
        tag: &Tag,
    ) -> Result<Self, Errno> {
        ring.divide(slots);
        Ok(Self {
            index,
            ifnet: ifnet.clone(),
            ring: Arc::new(ring),
            slots: KVec::from_fn(M_IFLIB, slots, |_| {
                Ok(Slot {
                    map: Map::new(tag)?,
                    buffer: None,
                    address: 0,
                })
            })?,
            consumer: 0,
            posted: 0,
            lro: Lro::new(ifnet.clone(), slots.min(lro::MAX_SLOTS))?,
            merges: false,
            keeps_tags: false,
            packets: KVec::from_fn(M_IFLIB, BATCH, |_| Ok(RxPacket::EMPTY))?,
            segments: Vec::new(),
            reported: 0,
            corrupt: false,
        })
    }

    fn producer(&self) -> usize {
        advance(self.consumer, self.posted, self.slots.len())
    }

    /// Fills the ring of a chip that has just been started.
    pub(crate) fn start(&mut self, driver: &Driver, settings: &Settings) -> Result<(), Errno> {
        let on = |capability| settings.capabilities.contains(capability);
        // A merged packet has no FCS to keep.
        self.merges = on(Capabilities::LRO) && !on(Capabilities::KEEP_FCS);
        self.keeps_tags = !on(Capabilities::VLAN_STRIP);
        self.refill(driver)
    }

    /// Gives the chip a buffer in every slot but one. After a failure it has what could be had.
    pub(crate) fn refill(&mut self, driver: &Driver) -> Result<(), Errno> {
        let (before, mut result) = (self.posted, Ok(()));
        while result.is_ok() && self.posted < self.slots.len() - 1 {
            let (first, wanted) = (
                self.producer(),
                BATCH.min(self.slots.len() - 1 - self.posted),
            );
            self.segments.clear();
            result = (0..wanted).try_for_each(|_| self.post());
            if self.segments.is_empty() {
                break;
            }
            let mut addresses = [0; BATCH];
            addresses
                .iter_mut()
                .zip(&self.segments)
                .for_each(|(address, segment)| *address = segment.address);
            let addresses = &addresses[..self.segments.len()];
            driver.rx_refill(self.index, first, addresses);
            self.corrupt |= self.ring.refilled(first, addresses, CLUSTER_SIZE as u32);
            self.check(driver, Moment::Operation, Method::RX_REFILL);
        }
        if self.posted > before {
            let first = advance(self.consumer, before, self.slots.len());
            let flush = || driver.rx_flush(self.index, self.producer());
            self.ring.flush(first, self.posted - before, flush);
            self.check(driver, Moment::Batch, Method::RX_FLUSH);
        }
        result
    }

    fn post(&mut self) -> Result<(), Errno> {
        let producer = self.producer();
        let (slot, cluster) = (&mut self.slots[producer], Cluster::new()?);
        // SAFETY: the slot keeps the cluster, untouched, until its map is unloaded.
        unsafe {
            slot.map
                .load([cluster.buffer()], Access::ReadWrite, &mut self.segments)
        }?;
        slot.map.sync(SyncOp::PREREAD);
        slot.buffer = Some(cluster);
        slot.address = self.segments[self.segments.len() - 1].address;
        self.posted += 1;
        Ok(())
    }

    /// Takes the oldest buffer out of the ring.
    #[track_caller]
    fn take(&mut self, sync: bool) -> Cluster {
        let slot = &mut self.slots[self.consumer];
        if sync {
            slot.map.sync(SyncOp::POSTREAD);
        }
        slot.map.unload();
        let cluster = slot.buffer.take().expect("a posted slot holds a buffer");
        cluster.take_over();
        self.consumer = advance(self.consumer, 1, self.slots.len());
        self.posted -= 1;
        cluster
    }

    /// Frees every buffer and empties the ring. The chip is stopped.
    pub(crate) fn purge(&mut self) {
        if self.posted > 0 {
            self.ring.check_stopped();
        }
        while self.posted > 0 {
            self.take(false);
        }
        (self.consumer, self.corrupt) = (0, false);
        self.ring.zero();
    }

    /// Passes up what has arrived. Returns whether there may be more.
    pub(crate) fn service(&mut self, driver: &Driver) -> bool {
        let more = (0..BUDGET).all(|_| self.receive_batch(driver) > 0);
        self.lro.flush();
        more
    }

    fn receive_batch(&mut self, driver: &Driver) -> usize {
        let receive =
            || driver.rx_receive(self.index, self.consumer, self.posted, &mut self.packets);
        let count = self.ring.receive(receive);
        if count > BATCH {
            self.refuse(
                driver,
                format!("{count} frames are reported where {BATCH} were asked for"),
            );
        }
        self.reported = count;
        self.check(driver, Moment::Operation, Method::RX_RECEIVE);
        self.reported = 0;
        for index in 0..count {
            match self.assemble(driver, index) {
                Some(frame) if self.merges => self.lro.receive(frame),
                Some(frame) => self.ifnet.input(frame),
                None => drop(
                    self.ifnet
                        .counters
                        .input_errors
                        .fetch_add(1, Ordering::Relaxed),
                ),
            }
        }
        if count > 0 {
            ktr!(
                NET,
                "RX queue %d: %d frames, consumer %d",
                self.index,
                count,
                self.consumer
            );
        }
        // A shortage of buffers is made good at the next pass or tick.
        let _ = self.refill(driver);
        count
    }

    /// Takes a frame's buffers out of the ring. A damaged frame, or one with no mbufs, gives none.
    fn assemble(&mut self, driver: &Driver, index: usize) -> Option<Mbuf> {
        let RxPacket {
            checksums,
            hash,
            has_hash,
            vlan,
            has_vlan,
            mut damaged,
            fragment_count,
            ..
        } = self.packets[index];
        let count = usize::from(fragment_count);
        if !(1..=self.posted.min(MAX_RX_FRAGMENTS)).contains(&count) {
            self.refuse(
                driver,
                format!(
                    "a frame is said to fill {count} descriptors, and {} hold buffers",
                    self.posted
                ),
            );
        }
        self.ring.received(self.consumer, count, !damaged);
        let mut chain: Option<Mbuf> = None;
        for at in 0..count {
            let RxFragment { slot, len } = self.packets[index].fragments[at];
            if usize::from(slot) != self.consumer {
                self.refuse(
                    driver,
                    format!(
                        "slot {slot} is reported where slot {} is next",
                        self.consumer
                    ),
                );
            }
            if usize::from(len) > CLUSTER_SIZE {
                self.report_length(driver, slot, len);
                self.take(true);
                damaged = true;
                continue;
            }
            match (Mbuf::from_cluster(self.take(true), len.into()), &mut chain) {
                (Ok(part), Some(chain)) => chain.append(part),
                (Ok(part), None) => chain = Some(part),
                (Err(_), _) => damaged = true,
            }
        }
        let mut frame = chain.filter(|frame| !damaged && frame.size() >= net::ETHER_HEADER_SIZE)?;
        *frame.header_mut() = PacketHeader {
            checksums,
            hash,
            has_hash,
            queue: self.index as u16,
            vlan: if has_vlan { vlan } else { 0 },
            has_vlan,
            ..PacketHeader::default()
        };
        if has_vlan && self.keeps_tags {
            frame.restore_tag().ok()?;
        }
        Some(frame)
    }

    /// The length may be the chip's, so it costs only its frame.
    #[cold]
    fn report_length(&self, driver: &Driver, slot: u16, len: u16) {
        let message = format!(
            "{}: slot {slot} is said to hold {len} bytes in a buffer of {CLUSTER_SIZE}",
            self.name()
        );
        Violation::new("ring/rx-receive", message)
            .at(
                "this method gave the answer",
                driver.methods.locate(Method::RX_RECEIVE),
            )
            .report();
    }

    fn refuse(&self, driver: &Driver, what: String) -> ! {
        driver.broke_ring(
            "ring/rx-receive",
            Method::RX_RECEIVE,
            format!("{}: {what}", self.name()),
        )
    }

    fn name(&self) -> String {
        format!("{} RX queue {}", self.ifnet.name(), self.index)
    }
}
