//! One receive queue.

mod list;
mod plain;
mod walk;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use abi::iflib::{MAX_RX_FRAGMENTS, Method, RxFragment, RxPacket};
use busdma::{Segment, Tag};
use kern::check::Moment;
use kern::malloc::KVec;
use kern::{Errno, Violation, ktr};
use net::lro::{self, Lro};
use net::{CLUSTER_SIZE, Capabilities, Cluster, Ifnet, Mbuf, PacketHeader, Settings};

use self::list::FreeList;
use crate::driver::Driver;
use crate::rings::RingSet;
use crate::{BATCH, M_IFLIB, advance};

/// The most batches in one pass, after which LRO is flushed and TX gets its turn.
const BUDGET: usize = 4;

pub(crate) struct RxQueue {
    index: usize,
    ifnet: Arc<Ifnet>,
    pub(crate) rings: RingSet,
    lists: Vec<FreeList>,
    /// Whether buffers must come back as they were posted. With more rings than one they need not.
    is_ordered: bool,
    lro: Lro,
    /// Whether frames go through `lro`.
    merges: bool,
    /// Whether tags are to stay in their frames. Some chips cannot insert without stripping.
    keeps_tags: bool,
    /// Room for one batch.
    packets: KVec<RxPacket>,
    segments: Vec<Segment>,
    arrived: Vec<Mbuf>,
    /// How many of `packets` are frames whose buffers are still in the ring.
    reported: usize,
    /// Whether the driver gives verdicts for IPv4 and IPv6 as soon as either is switched on.
    pub(crate) has_one_checksum_switch: bool,
    /// The switch that is off, if that leaves verdicts to be dropped.
    unwanted_verdicts: Capabilities,
    /// Until the ring is emptied, a slot is known to lack its address, and the walk has no more to say.
    corrupt: bool,
}

impl RxQueue {
    pub(crate) fn new(
        index: usize,
        ifnet: &Arc<Ifnet>,
        rings: RingSet,
        tag: &Tag,
    ) -> Result<Self, Errno> {
        let lists = rings.buffered().iter().map(|ring| FreeList::new(ring, tag));
        let slots = rings.buffered()[0].slots;
        Ok(Self {
            index,
            ifnet: ifnet.clone(),
            lists: lists.collect::<Result<_, _>>()?,
            is_ordered: rings.all.len() == 1,
            rings,
            lro: Lro::new(ifnet.clone(), slots.min(lro::MAX_SLOTS))?,
            merges: false,
            keeps_tags: false,
            packets: KVec::from_fn(M_IFLIB, BATCH, |_| Ok(RxPacket::EMPTY))?,
            segments: Vec::new(),
            reported: 0,
            arrived: Vec::new(),
            has_one_checksum_switch: false,
            unwanted_verdicts: Capabilities::empty(),
            corrupt: false,
        })
    }

    /// Fills the ring of a chip that has just been started.
    pub(crate) fn start(&mut self, driver: &Driver, settings: &Settings) -> Result<(), Errno> {
        let checksums = Capabilities::RX_CHECKSUM | Capabilities::RX_CHECKSUM_IPV6;
        if self.has_one_checksum_switch && settings.capabilities.intersects(checksums) {
            self.unwanted_verdicts = checksums - settings.capabilities;
        } else {
            self.unwanted_verdicts = Capabilities::empty();
        }
        let on = |capability| settings.capabilities.contains(capability);
        // A merged packet has no FCS to keep.
        self.merges = on(Capabilities::LRO) && !on(Capabilities::KEEP_FCS);
        self.keeps_tags = !on(Capabilities::VLAN_STRIP);
        self.lists.iter_mut().for_each(FreeList::open);
        self.refill(driver)
    }

    /// Gives the chip a buffer in every slot but one. After a failure it has what could be had.
    pub(crate) fn refill(&mut self, driver: &Driver) -> Result<(), Errno> {
        (0..self.lists.len()).try_for_each(|list| self.refill_list(driver, list))
    }

    fn refill_list(&mut self, driver: &Driver, number: usize) -> Result<(), Errno> {
        let before = self.lists[number].posted;
        let mut result = match self.refill_plain(driver) {
            // There may be fewer than a batch.
            Err(Errno::ENOBUFS) => Ok(()),
            other => other,
        };
        while result.is_ok() && self.lists[number].room() > 0 {
            let list = &mut self.lists[number];
            let (first, mut ids) = (list.producer(), [0; BATCH]);
            self.segments.clear();
            result = ids[..BATCH.min(list.room())].iter_mut().try_for_each(|id| {
                *id = list.post(Cluster::new()?, &mut self.segments)?;
                Ok(())
            });
            if self.segments.is_empty() {
                break;
            }
            let mut addresses = [0; BATCH];
            addresses
                .iter_mut()
                .zip(&self.segments)
                .for_each(|(address, segment)| *address = segment.address);
            let addresses = &addresses[..self.segments.len()];
            driver.rx_refill(
                self.index,
                number,
                first,
                addresses,
                &ids[..addresses.len()],
            );
            self.corrupt |= list.ring.refilled(first, addresses, CLUSTER_SIZE as u32);
            self.check(driver, Moment::Operation, Method::RX_REFILL);
        }
        let list = &self.lists[number];
        if list.posted > before {
            let first = advance(list.consumer, before, list.slots.len());
            let flush = || driver.rx_flush(self.index, number, list.producer());
            list.ring.flush(first, list.posted - before, flush);
            self.check(driver, Moment::Batch, Method::RX_FLUSH);
        }
        result
    }

    /// Frees every buffer and empties the rings. The chip is stopped.
    pub(crate) fn purge(&mut self) {
        self.lists.iter_mut().for_each(FreeList::purge);
        self.corrupt = false;
        self.rings.zero();
    }

    /// Passes up what has arrived. Returns whether there may be more.
    pub(crate) fn service(&mut self, driver: &Driver) -> bool {
        let more = (0..BUDGET).all(|_| self.receive_batch(driver) > 0);
        self.lro.flush();
        more
    }

    fn receive_batch(&mut self, driver: &Driver) -> usize {
        let mut arrived = std::mem::take(&mut self.arrived);
        let count = self.collect(driver, &mut arrived);
        if self.merges {
            arrived.drain(..).for_each(|frame| self.lro.receive(frame));
        }
        self.ifnet.input_all(&mut arrived);
        self.arrived = arrived;
        // A shortage of buffers is made good at the next pass or tick.
        let _ = self.refill(driver);
        count
    }

    /// Appends one batch to a list, in place of passing it up.
    #[inline]
    pub(crate) fn poll(&mut self, driver: &Driver, frames: &mut Vec<Mbuf>) {
        let before = frames.len();
        self.collect(driver, frames);
        let count = (frames.len() - before) as u64;
        (self.ifnet.counters.input_packets).fetch_add(count, Ordering::Relaxed);
        let _ = self.refill(driver);
    }

    /// Appends the sound frames of one batch, and returns how many the driver has reported.
    #[inline(always)]
    fn collect(&mut self, driver: &Driver, frames: &mut Vec<Mbuf>) -> usize {
        let mut count = self.collect_plain(driver, frames);
        if count < BATCH {
            count += self.collect_any(driver, BATCH - count, frames);
        }
        if count > 0 {
            ktr!(
                NET,
                "RX queue %d: %d frames, consumer %d",
                self.index,
                count,
                self.lists[0].consumer
            );
        }
        count
    }

    #[inline(never)]
    fn collect_any(&mut self, driver: &Driver, room: usize, frames: &mut Vec<Mbuf>) -> usize {
        let (list, packets) = (&self.lists[0], &mut self.packets[..room]);
        let receive = || driver.rx_receive(self.index, list.consumer, list.posted, packets);
        let count = list.ring.receive(receive);
        if count > room {
            self.refuse(
                driver,
                format!("{count} frames are reported where {room} were asked for"),
            );
        }
        self.reported = count;
        self.check(driver, Moment::Operation, Method::RX_RECEIVE);
        self.reported = 0;
        for index in 0..count {
            match self.assemble(driver, index) {
                Some(frame) => frames.push(frame),
                None => drop(
                    self.ifnet
                        .counters
                        .input_errors
                        .fetch_add(1, Ordering::Relaxed),
                ),
            }
        }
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
            padding,
            fragment_count,
            ..
        } = self.packets[index];
        let count = usize::from(fragment_count);
        let posted: usize = self.lists.iter().map(|list| list.posted).sum();
        if !(1..=posted.min(MAX_RX_FRAGMENTS)).contains(&count) {
            let bound = match count > MAX_RX_FRAGMENTS {
                true => format!("a packet has room for {MAX_RX_FRAGMENTS}"),
                false => format!("{posted} hold buffers"),
            };
            let problem = format!("a frame is said to fill {count} descriptors, and {bound}");
            self.refuse(driver, problem);
        }
        if self.is_ordered {
            let list = &self.lists[0];
            list.ring.received(list.consumer, count, !damaged);
        }
        let mut chain: Option<Mbuf> = None;
        for at in 0..count {
            let fragment @ RxFragment { slot, len, .. } = self.packets[index].fragments[at];
            let cluster = self.take(driver, fragment);
            if usize::from(len) > CLUSTER_SIZE {
                self.report_length(driver, slot, len);
                damaged = true;
                continue;
            }
            match (Mbuf::from_cluster(cluster, len.into()), &mut chain) {
                (Ok(part), Some(chain)) => chain.append(part),
                (Ok(part), None) => chain = Some(part),
                (Err(_), _) => damaged = true,
            }
        }
        if let Some(frame) = chain.as_mut().filter(|_| padding > 0) {
            frame.trim_front(padding.into());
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
        if !self.unwanted_verdicts.is_empty() {
            net::offload::drop_verdicts(&mut frame, self.unwanted_verdicts);
        }
        if has_vlan && self.keeps_tags {
            frame.restore_tag().ok()?;
        }
        Some(frame)
    }

    /// Takes back the buffer that the driver has named.
    #[track_caller]
    fn take(&mut self, driver: &Driver, RxFragment { slot, list, .. }: RxFragment) -> Cluster {
        let (id, next) = (usize::from(slot), self.lists[0].consumer);
        if self.is_ordered && id != next {
            self.refuse(
                driver,
                format!("slot {slot} is reported where slot {next} is next"),
            );
        }
        match self.lists.get_mut(usize::from(list)) {
            Some(list) if list.holds(id) => list.take(id, true),
            _ => self.refuse(
                driver,
                format!("buffer {slot} of free list {list} is reported, and is not posted"),
            ),
        }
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
